package flott;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.catalog.DataTypeFactory;
import org.apache.flink.table.functions.FunctionDefinition;
import org.apache.flink.table.functions.FunctionKind;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.inference.CallContext;
import org.apache.flink.table.types.inference.TypeInferenceUtil;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.utils.LogicalTypeCasts;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;
import org.apache.flink.table.types.utils.TypeConversions;

/** A function with the arguments of one call, whose types Flink's own inference works out. */
final class Call implements CallContext {
    final Function function;
    final TypeInferenceUtil.Result inferred;

    private final List<Argument> arguments = new ArrayList<>();

    Call(Function function, FieldReader message) {
        this.function = function;
        for (int count = message.number(); count > 0; count--) {
            if (message.flag()) {
                LogicalType type = Types.parse(message.text());
                boolean isLiteral = message.flag();
                Object value = isLiteral ? ColumnReader.read(type, message).apply(0) : null;
                arguments.add(new Argument(true, TypeConversions.fromLogicalToDataType(type), isLiteral, value));
            } else {
                arguments.add(new Argument(false, DataTypes.NULL(), true, null));
            }
        }
        inferred = TypeInferenceUtil.runTypeInference(function.inference(), this, null);
    }

    boolean isGiven(int position) {
        return arguments.get(position).isGiven();
    }

    boolean isTable() {
        return function.object().getKind() == FunctionKind.TABLE
                || function.object().getKind() == FunctionKind.ASYNC_TABLE;
    }

    /** Whether a table function gives values that are not rows, and so have one column. */
    boolean givesAtoms() {
        return !LogicalTypeChecks.isCompositeType(inferred.getOutputDataType().getLogicalType());
    }

    DataType accumulatorType() {
        return inferred.getStateInfos().values().iterator().next().getDataType();
    }

    void fit(FieldWriter answer) {
        for (int position = 0; position < arguments.size(); position++) {
            LogicalType expected = inferred.getExpectedArgumentTypes().get(position).getLogicalType();
            boolean isCast = isGiven(position) && !fits(arguments.get(position).type().getLogicalType(), expected);
            answer.flag(isCast);
            if (isCast) {
                answer.text(Types.text(expected));
            }
        }
        LogicalType result = inferred.getOutputDataType().getLogicalType();
        if (isTable()) {
            String row = givesAtoms() ? Types.row(List.of("EXPR$0"), List.of(result)) : Types.text(result.copy(true));
            answer.text("ARRAY<" + row + " NOT NULL>");
        } else {
            answer.text(Types.text(result));
        }
        boolean hasState = function.object().getKind() == FunctionKind.AGGREGATE;
        String className = function.object().getClass().getName();
        answer.text(hasState ? Types.text(accumulatorType().getLogicalType()) + " of " + className : "");
        Optional<String> structured = isTable() ? Optional.empty() : Types.structuredText(result);
        answer.flag(structured.isPresent());
        structured.ifPresent(answer::text);
    }

    /** A {@code LocalDateTime} has nine digits by default, and a column of those reaches only the year 2262. */
    private static boolean fits(LogicalType given, LogicalType expected) {
        if (Types.isTimestamp(given) && given.is(expected.getTypeRoot())) {
            return LogicalTypeChecks.getPrecision(given) <= LogicalTypeChecks.getPrecision(expected);
        }
        return LogicalTypeCasts.supportsAvoidingCast(given, expected);
    }

    @Override
    public DataTypeFactory getDataTypeFactory() {
        return function.types();
    }

    @Override
    public FunctionDefinition getFunctionDefinition() {
        return function.object();
    }

    @Override
    public boolean isArgumentLiteral(int position) {
        return arguments.get(position).isLiteral();
    }

    @Override
    public boolean isArgumentNull(int position) {
        return isArgumentLiteral(position) && arguments.get(position).value() == null;
    }

    @Override
    public <T> Optional<T> getArgumentValue(int position, Class<T> wanted) {
        Argument argument = arguments.get(position);
        DataType type = argument.type();
        if (wanted != Object.class && type.getLogicalType().supportsOutputConversion(wanted)) {
            type = type.bridgedTo(wanted);
        }
        Object value = argument.value() == null ? null : Types.converter(type).toExternal(argument.value());
        if (value instanceof Number number && !wanted.isInstance(value)) {
            BigDecimal exact = new BigDecimal(number.toString());
            List<Object> forms = List.of(
                    exact, exact.byteValue(), exact.shortValue(), exact.intValue(), exact.longValue(),
                    exact.floatValue(), exact.doubleValue());
            return forms.stream().filter(wanted::isInstance).map(wanted::cast).findFirst();
        }
        return Optional.ofNullable(value).filter(wanted::isInstance).map(wanted::cast);
    }

    @Override
    public String getName() {
        return function.name();
    }

    @Override
    public List<DataType> getArgumentDataTypes() {
        return arguments.stream().map(Argument::type).toList();
    }

    @Override
    public Optional<DataType> getOutputDataType() {
        return Optional.empty();
    }

    @Override
    public boolean isGroupedAggregation() {
        return false;
    }

    private record Argument(boolean isGiven, DataType type, boolean isLiteral, Object value) {}
}
