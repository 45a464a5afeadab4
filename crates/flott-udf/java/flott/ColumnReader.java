package flott;

import java.lang.reflect.Array;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.GenericArrayData;
import org.apache.flink.table.data.GenericMapData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.IntType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeUtils;
import org.apache.flink.types.bitmap.Bitmap;
import org.apache.flink.types.variant.BinaryVariant;

/** Reads a column of Arrow's buffers, as {@code columns.rs} sends it, as Flink's internal values. */
final class ColumnReader {
    private static final int DECIMAL_BYTES = 16;

    private ColumnReader() {}

    static IntFunction<Object> read(LogicalType type, FieldReader message) {
        message.number();
        return withNulls(message.buffer(), values(type, message));
    }

    /** A column of text as Java's strings, which spares the usual argument a second copy. */
    static IntFunction<Object> readStrings(FieldReader message) {
        message.number();
        return withNulls(message.buffer(), slices(message, ColumnReader::string));
    }

    /** The entries of a map or a multiset, which are laid out as an array of rows. */
    static RowType entryType(LogicalType map) {
        List<LogicalType> parts = map.getChildren();
        return RowType.of(parts.get(0), map.is(LogicalTypeRoot.MAP) ? parts.get(1) : new IntType());
    }

    private static IntFunction<Object> withNulls(ByteBuffer validity, IntFunction<Object> values) {
        return validity.hasRemaining() ? row -> isSet(validity, row) ? values.apply(row) : null : values;
    }

    private static boolean isSet(ByteBuffer bitmap, int row) {
        return (bitmap.get(row >> 3) >> (row & 7) & 1) != 0;
    }

    private static IntFunction<Object> values(LogicalType type, FieldReader message) {
        return switch (type.getTypeRoot()) {
            case NULL -> row -> null;
            case CHAR, VARCHAR ->
                    slices(message, (bytes, start, end) -> StringData.fromString(string(bytes, start, end)));
            case BINARY, VARBINARY -> slices(message, Arrays::copyOfRange);
            case BITMAP ->
                    slices(message, (bytes, start, end) -> Bitmap.fromBytes(Arrays.copyOfRange(bytes, start, end)));
            case VARIANT -> slices(message, ColumnReader::variant);
            case ARRAY -> arrays(message.buffer(), type.getChildren().get(0), message);
            case MAP, MULTISET -> maps(message.buffer(), read(entryType(type), message));
            case ROW -> rows(type.getChildren().stream().map(field -> read(field, message)).toList());
            default -> fixedWidth(type, message.buffer());
        };
    }

    private static IntFunction<Object> fixedWidth(LogicalType type, ByteBuffer values) {
        return switch (type.getTypeRoot()) {
            case BOOLEAN -> row -> isSet(values, row);
            case TINYINT -> values::get;
            case SMALLINT -> row -> values.getShort(row * Short.BYTES);
            case INTEGER, DATE, TIME_WITHOUT_TIME_ZONE, INTERVAL_YEAR_MONTH ->
                    row -> values.getInt(row * Integer.BYTES);
            case BIGINT, INTERVAL_DAY_TIME -> row -> values.getLong(row * Long.BYTES);
            case FLOAT -> row -> values.getFloat(row * Float.BYTES);
            case DOUBLE -> row -> values.getDouble(row * Double.BYTES);
            case DECIMAL -> row -> decimal(values, row * DECIMAL_BYTES, (DecimalType) type);
            default -> {
                int perMilli = Types.ticksPerMilli(type);
                yield row -> {
                    long ticks = values.getLong(row * Long.BYTES);
                    int nanos = Math.floorMod(ticks, perMilli) * (1_000_000 / perMilli);
                    return TimestampData.fromEpochMillis(Math.floorDiv(ticks, perMilli), nanos);
                };
            }
        };
    }

    private static DecimalData decimal(ByteBuffer values, int start, DecimalType type) {
        if (DecimalData.isCompact(type.getPrecision())) {
            return DecimalData.fromUnscaledLong(values.getLong(start), type.getPrecision(), type.getScale());
        }
        ByteBuffer bigEndian = ByteBuffer.allocate(DECIMAL_BYTES);
        bigEndian.putLong(values.getLong(start + Long.BYTES)).putLong(values.getLong(start));
        BigDecimal value = new BigDecimal(new BigInteger(bigEndian.array()), type.getScale());
        return DecimalData.fromBigDecimal(value, type.getPrecision(), type.getScale());
    }

    private static String string(byte[] bytes, int start, int end) {
        return new String(bytes, start, end - start, StandardCharsets.UTF_8);
    }

    /** The metadata comes first. Its header gives the width of its offsets, and the last of those its length. */
    private static Object variant(byte[] bytes, int start, int end) {
        int width = (bytes[start] >> 6 & 3) + 1;
        int lastOffset = start + 1 + width * (1 + unsigned(bytes, start + 1, width));
        int value = lastOffset + width + unsigned(bytes, lastOffset, width);
        return new BinaryVariant(Arrays.copyOfRange(bytes, value, end), Arrays.copyOfRange(bytes, start, value));
    }

    private static int unsigned(byte[] bytes, int start, int width) {
        return width == 0 ? 0 : bytes[start] & 0xff | unsigned(bytes, start + 1, width - 1) << 8;
    }

    private static IntFunction<Object> slices(FieldReader message, Slice slice) {
        ByteBuffer offsets = message.buffer();
        ByteBuffer data = message.buffer();
        int base = data.arrayOffset();
        return row -> slice.of(data.array(), base + offset(offsets, row), base + offset(offsets, row + 1));
    }

    private static int offset(ByteBuffer offsets, int row) {
        return offsets.getInt(row * Integer.BYTES);
    }

    private static IntFunction<Object> arrays(ByteBuffer offsets, LogicalType type, FieldReader message) {
        IntFunction<Object> elements = read(type, message);
        // Flink's converters pass such an array on as it is, so it must have the elements' own class.
        Class<?> elementClass = LogicalTypeUtils.toInternalConversionClass(type);
        return row -> {
            int first = offset(offsets, row);
            Object[] array = (Object[]) Array.newInstance(elementClass, offset(offsets, row + 1) - first);
            Arrays.setAll(array, position -> elements.apply(first + position));
            return new GenericArrayData(array);
        };
    }

    private static IntFunction<Object> maps(ByteBuffer offsets, IntFunction<Object> entries) {
        return row -> {
            Map<Object, Object> map = new LinkedHashMap<>();
            for (int position = offset(offsets, row); position < offset(offsets, row + 1); position++) {
                GenericRowData entry = (GenericRowData) entries.apply(position);
                map.put(entry.getField(0), entry.getField(1));
            }
            return new GenericMapData(map);
        };
    }

    private static IntFunction<Object> rows(List<IntFunction<Object>> fields) {
        return row -> GenericRowData.of(fields.stream().map(field -> field.apply(row)).toArray());
    }

    private interface Slice {
        Object of(byte[] bytes, int start, int end);
    }
}
