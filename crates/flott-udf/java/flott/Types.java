package flott;

import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.flink.api.common.serialization.SerializerConfigImpl;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.catalog.DataTypeFactory;
import org.apache.flink.table.data.conversion.DataStructureConverter;
import org.apache.flink.table.data.conversion.DataStructureConverters;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.RawType;
import org.apache.flink.table.types.logical.StructuredType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;
import org.apache.flink.table.types.logical.utils.LogicalTypeParser;
import org.apache.flink.table.utils.EncodingUtils;

/** Flink's types as flott writes and reads them, and the conversion of their values. */
final class Types {
    private Types() {}

    /** Flink's own factory, whose class is not public. */
    static DataTypeFactory factory(ClassLoader loader, Configuration settings) throws ReflectiveOperationException {
        var constructor =
                Class.forName("org.apache.flink.table.catalog.DataTypeFactoryImpl").getDeclaredConstructors()[0];
        constructor.setAccessible(true);
        SerializerConfigImpl serializers = new SerializerConfigImpl();
        serializers.configure(settings, loader);
        return (DataTypeFactory) constructor.newInstance(loader, settings, serializers);
    }

    static LogicalType parse(String text) {
        return LogicalTypeParser.parse(text, Thread.currentThread().getContextClassLoader());
    }

    /** A structured type is the {@code ROW} of its fields. */
    static String text(LogicalType type) {
        return text(type, false);
    }

    /** The text that keeps the classes of structured types, if it has any. */
    static Optional<String> structuredText(LogicalType type) {
        return Optional.of(text(type, true)).filter(text -> !text.equals(text(type)));
    }

    static String row(List<String> names, List<LogicalType> types) {
        return "ROW<" + fields(names, types, false) + ">";
    }

    private static String text(LogicalType type, boolean keepsClasses) {
        String kind = switch (type.getTypeRoot()) {
            case ARRAY, MULTISET, MAP -> type.getTypeRoot() + type.getChildren().stream()
                    .map(part -> text(part, keepsClasses))
                    .collect(Collectors.joining(", ", "<", ">"));
            case ROW, STRUCTURED_TYPE -> {
                Optional<String> className =
                        keepsClasses && type instanceof StructuredType own ? own.getClassName() : Optional.empty();
                yield className.map(name -> "STRUCTURED<'" + name + "', ").orElse("ROW<")
                        + fields(LogicalTypeChecks.getFieldNames(type), LogicalTypeChecks.getFieldTypes(type),
                                keepsClasses)
                        + ">";
            }
            case RAW -> "RAW('" + ((RawType<?>) type).getOriginatingClass().getName() + "')";
            default -> type.copy(true).asSerializableString();
        };
        return type.isNullable() ? kind : kind + " NOT NULL";
    }

    private static String fields(List<String> names, List<LogicalType> types, boolean keepsClasses) {
        return IntStream.range(0, names.size())
                .mapToObj(field -> "`" + EncodingUtils.escapeBackticks(names.get(field)) + "` "
                        + text(types.get(field), keepsClasses))
                .collect(Collectors.joining(", "));
    }

    static boolean isTimestamp(LogicalType type) {
        return type.isAnyOf(
                LogicalTypeRoot.TIMESTAMP_WITHOUT_TIME_ZONE, LogicalTypeRoot.TIMESTAMP_WITH_LOCAL_TIME_ZONE);
    }

    /** How many of the values of a timestamp's column make a millisecond. */
    static int ticksPerMilli(LogicalType timestamp) {
        int precision = LogicalTypeChecks.getPrecision(timestamp);
        return precision <= 3 ? 1 : precision <= 6 ? 1_000 : 1_000_000;
    }

    static DataStructureConverter<Object, Object> converter(DataType type) {
        DataStructureConverter<Object, Object> converter = DataStructureConverters.getConverter(type);
        converter.open(Thread.currentThread().getContextClassLoader());
        return converter;
    }
}
