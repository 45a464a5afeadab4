package flott;

import java.util.ArrayList;
import java.util.List;
import java.util.function.IntFunction;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.DataTypes.Field;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.conversion.DataStructureConverter;
import org.apache.flink.table.expressions.Expression;
import org.apache.flink.table.functions.BuiltInFunctionDefinition;
import org.apache.flink.table.functions.SpecializedFunction.ExpressionEvaluator;
import org.apache.flink.table.functions.SpecializedFunction.ExpressionEvaluatorFactory;
import org.apache.flink.table.functions.TableFunction;
import org.apache.flink.table.functions.UserDefinedFunction;
import org.apache.flink.table.functions.UserDefinedFunctionHelper;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.util.Collector;

/** An open function, with what converts its arguments and its results. By itself it runs scalar and table functions. */
class Instance {
    final Call call;
    final UserDefinedFunction function;
    final ColumnWriter results;
    final boolean isOnStream;
    final ClassLoader loader = Thread.currentThread().getContextClassLoader();

    private final List<LogicalType> columnTypes;
    private final List<DataType> parameters;
    private final List<DataStructureConverter<Object, Object>> converters;
    private final DataStructureConverter<Object, Object> resultConverter;
    private final boolean givesAtoms;
    private final boolean givesStrings;
    private Invoker eval;

    Instance(Call call, FieldReader message, Configuration settings) {
        this.call = call;
        function = UserDefinedFunctionHelper.createSpecializedFunction(
                call.getName(), call.function.object(), call, loader, settings, new NoEvaluators());
        columnTypes = message.texts().stream().map(Types::parse).toList();
        results = new ColumnWriter(Types.parse(message.text()));
        isOnStream = message.flag();
        parameters = call.inferred.getExpectedArgumentTypes();
        converters = parameters.stream().map(Types::converter).toList();
        resultConverter = Types.converter(call.inferred.getOutputDataType());
        givesAtoms = call.givesAtoms();
        givesStrings = isString(call.inferred.getOutputDataType());
    }

    /** Compiles the calls of its methods. */
    @SuppressWarnings("unchecked")
    void prepare() throws ReflectiveOperationException {
        if (function instanceof TableFunction) {
            eval = invoker("eval", null, void.class);
            ((TableFunction<Object>) function).setCollector(new Collector<>() {
                @Override
                public void collect(Object row) {
                    addRow(row);
                }

                @Override
                public void close() {}
            });
        } else {
            eval = invoker("eval", null, call.inferred.getOutputDataType().getConversionClass());
        }
    }

    /** Answers a request with rows. */
    void run(FieldReader request, FieldWriter answer, Channel channel) throws Throwable {
        int rows = request.number();
        Arguments arguments = arguments(request, rows, 0);
        boolean isTable = call.isTable();
        for (int row = 0; row < rows; row++) {
            Object result = eval.invoke(function, arguments.of(row));
            if (isTable) {
                results.endList();
            } else {
                results.add(internal(result));
            }
            channel.progress();
        }
        results.finish(answer);
    }

    /** {@code first} is the class of what a method takes before the call's arguments, if anything. */
    final Invoker invoker(String method, Class<?> first, Class<?> result) throws ReflectiveOperationException {
        List<Class<?>> classes = new ArrayList<>(first == null ? List.of() : List.of(first));
        parameters.forEach(parameter -> classes.add(parameter.getConversionClass()));
        return Invoker.of(call.getName(), function, method, classes, result);
    }

    /** Reads a request's columns. The arrays that they give have {@code skipped} places before the arguments. */
    final Arguments arguments(FieldReader request, int rows, int skipped) {
        List<IntFunction<Object>> columns = new ArrayList<>();
        for (int position = 0, column = 0; rows > 0 && position < parameters.size(); position++) {
            if (!call.isGiven(position)) {
                columns.add(row -> null);
            } else if (isString(parameters.get(position))) {
                columns.add(ColumnReader.readStrings(request));
                column++;
            } else {
                IntFunction<Object> values = ColumnReader.read(columnTypes.get(column++), request);
                DataStructureConverter<Object, Object> converter = converters.get(position);
                columns.add(converter.isIdentityConversion()
                        ? values : row -> converter.toExternalOrNull(values.apply(row)));
            }
        }
        return row -> {
            Object[] values = new Object[skipped + columns.size()];
            for (int position = 0; position < columns.size(); position++) {
                values[skipped + position] = columns.get(position).apply(row);
            }
            return values;
        };
    }

    /** A result as the column takes it. */
    final Object internal(Object result) {
        return givesStrings ? (String) result : resultConverter.toInternalOrNull(result);
    }

    /**
     * Adds one of a table function's rows.
     * As in Flink, a row that is null is left out, and a value that is null is not.
     */
    final void addRow(Object row) {
        if (givesAtoms) {
            results.elements().add(GenericRowData.of(resultConverter.toInternalOrNull(row)));
        } else if (row != null) {
            results.elements().add(resultConverter.toInternal(row));
        }
    }

    private static boolean isString(DataType type) {
        return type.getConversionClass() == String.class
                && type.getLogicalType().is(LogicalTypeFamily.CHARACTER_STRING);
    }

    /** Only Flink's planner can compile an expression. */
    private static final class NoEvaluators implements ExpressionEvaluatorFactory {
        @Override
        public ExpressionEvaluator createEvaluator(Expression expression, DataType result, Field... arguments) {
            throw refusal();
        }

        @Override
        public ExpressionEvaluator createEvaluator(String sql, DataType result, Field... arguments) {
            throw refusal();
        }

        @Override
        public ExpressionEvaluator createEvaluator(
                BuiltInFunctionDefinition function, DataType result, DataType... arguments) {
            throw refusal();
        }

        private static ValidationException refusal() {
            return new ValidationException("createEvaluator is not supported; pass the value as an argument");
        }
    }

    interface Arguments {
        Object[] of(int row);
    }
}
