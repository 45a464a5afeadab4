package flott;

import java.io.IOException;
import java.net.URL;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.jar.JarFile;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.catalog.DataTypeFactory;
import org.apache.flink.table.functions.TableFunction;
import org.apache.flink.table.functions.UserDefinedFunction;
import org.apache.flink.table.functions.UserDefinedFunctionHelper;
import org.apache.flink.table.types.extraction.ExtractionUtils;
import org.apache.flink.table.types.inference.StaticArgument;
import org.apache.flink.table.types.inference.TypeInference;
import org.apache.flink.table.types.inference.TypeInferenceUtil;
import org.apache.flink.util.FlinkUserCodeClassLoaders;

/** A new object of a function's class, and what Flink's API says of it. */
record Function(String name, UserDefinedFunction object, DataTypeFactory types, TypeInference inference) {
    /** Functions from the same jars share their static fields, as they do in Flink. */
    private static final Map<List<String>, ClassLoader> LOADERS = new ConcurrentHashMap<>();

    /** Leaves the function's class loader as the thread's. */
    static Function read(FieldReader message, Configuration settings) throws IOException, ReflectiveOperationException {
        String name = message.text();
        String className = message.text();
        List<String> jars = message.texts();
        ClassLoader loader = loader(jars, settings);
        Thread.currentThread().setContextClassLoader(loader);
        Class<?> functionClass;
        try {
            functionClass = loader.loadClass(className);
        } catch (ClassNotFoundException missing) {
            String where =
                    jars.isEmpty() ? "; name its jar with USING JAR or ADD JAR" : " in " + String.join(", ", jars);
            throw new ValidationException("there is no class " + className + where);
        }
        UserDefinedFunction object = UserDefinedFunctionHelper.instantiateFunction(functionClass);
        if (object instanceof TableFunction
                && functionClass.getMethod("finish").getDeclaringClass() != TableFunction.class) {
            throw new ValidationException("a table function's finish() is not supported; free resources in close()");
        }
        DataTypeFactory types = Types.factory(loader, settings);
        return new Function(name, object, types, object.getTypeInference(types));
    }

    void describe(FieldWriter answer) {
        answer.text(object.getKind().name()).text(TypeInferenceUtil.generateSignature(inference, name, object));
        answer.flag(object.isDeterministic()).flag(object.supportsConstantFolding());
        answer.flag(true).flag(has("retract")).flag(has("merge"));
        answer.flag(inference.getStaticArguments().isPresent());
        inference.getStaticArguments().ifPresent(parameters -> {
            answer.number(parameters.size());
            for (StaticArgument parameter : parameters) {
                answer.text(parameter.getName()).flag(parameter.isOptional());
            }
        });
    }

    private boolean has(String method) {
        return !ExtractionUtils.collectMethods(object.getClass(), method).isEmpty();
    }

    private static ClassLoader loader(List<String> jars, Configuration settings) throws IOException {
        List<URL> urls = new ArrayList<>();
        for (String jar : jars) {
            // A class loader passes over a damaged jar in silence.
            if (!LOADERS.containsKey(jars) && Path.of(jar).toFile().isFile()) {
                try {
                    new JarFile(jar).close();
                } catch (IOException damage) {
                    throw new ValidationException("cannot read the jar " + jar, damage);
                }
            }
            urls.add(Path.of(jar).toUri().toURL());
        }
        ClassLoader parent = Function.class.getClassLoader();
        return LOADERS.computeIfAbsent(
                jars, key -> FlinkUserCodeClassLoaders.create(urls.toArray(URL[]::new), parent, settings));
    }
}
