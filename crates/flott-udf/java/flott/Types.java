package flott;

import java.util.List;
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
        return LogicalTypeParser.parse(text, Types.class.getClassLoader());
    }

    /** A structured type is the {@code ROW} of its fields. */
    static String text(LogicalType type) {
        List<LogicalType> parts = type.getChildren();
        String kind = switch (type.getTypeRoot()) {
            case ARRAY, MULTISET, MAP ->
                type.getTypeRoot() + parts.stream().map(Types::text).collect(Collectors.joining(", ", "<", ">"));
            case ROW, STRUCTURED_TYPE ->
                    row(LogicalTypeChecks.getFieldNames(type), LogicalTypeChecks.getFieldTypes(type));
            case RAW -> "RAW('" + ((RawType<?>) type).getOriginatingClass().getName() + "')";
            default -> type.copy(true).asSerializableString();
        };
        return type.isNullable() ? kind : kind + " NOT NULL";
    }

    static String row(List<String> names, List<LogicalType> types) {
        return IntStream.range(0, names.size())
                .mapToObj(field ->
                        "`" + EncodingUtils.escapeBackticks(names.get(field)) + "` " + text(types.get(field)))
                .collect(Collectors.joining(", ", "ROW<", ">"));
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
