package flott;

import java.util.List;
import java.util.StringJoiner;
import org.apache.flink.table.functions.UserDefinedFunction;
import org.apache.flink.table.functions.UserDefinedFunctionHelper;
import org.apache.flink.table.runtime.generated.CompileUtils;
import org.apache.flink.table.types.extraction.ExtractionUtils;

/** Calls one of a function's methods. The call is compiled, as in Flink, so that the same overload is chosen. */
public interface Invoker {
    /** Gives null for a method that returns nothing. */
    Object invoke(Object function, Object[] arguments) throws Throwable;

    /** {@code result} is {@code void.class} for a method that returns nothing. */
    static Invoker of(
            String name, UserDefinedFunction function, String method, List<Class<?>> parameters, Class<?> result)
            throws ReflectiveOperationException {
        UserDefinedFunctionHelper.validateClassForRuntime(
                function.getClass(), method, parameters.toArray(Class<?>[]::new), result, name);
        StringJoiner arguments = new StringJoiner(", ");
        for (int position = 0; position < parameters.size(); position++) {
            Class<?> parameter = parameters.get(position);
            String boxed = ExtractionUtils.primitiveToWrapper(parameter).getCanonicalName();
            String unboxing = parameter.isPrimitive() ? "." + parameter.getName() + "Value()" : "";
            arguments.add("((" + boxed + ") arguments[" + position + "])" + unboxing);
        }
        String call = "((" + function.getClass().getCanonicalName() + ") function)." + method + "(" + arguments + ");";
        String source = "public class Compiled implements flott.Invoker {"
                + " public Object invoke(Object function, Object[] arguments) throws Throwable { "
                + (result == void.class ? call + " return null;" : "return " + call)
                + " } }";
        ClassLoader loader = Thread.currentThread().getContextClassLoader();
        return CompileUtils.<Invoker>compile(loader, "Compiled", source).getConstructor().newInstance();
    }
}
