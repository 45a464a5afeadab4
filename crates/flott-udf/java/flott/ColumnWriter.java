package flott;

import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.table.data.ArrayData;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.MapData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.types.bitmap.Bitmap;
import org.apache.flink.types.variant.BinaryVariant;

/** Writes Flink's internal values as a column of Arrow's buffers, as {@code columns.rs} reads it. */
final class ColumnWriter {
    private final LogicalType type;
    private final LogicalTypeRoot root;
    private final List<ColumnWriter> children;
    private final List<RowData.FieldGetter> fieldGetters;
    private final List<ArrayData.ElementGetter> elementGetters;
    private final BitSet nulls = new BitSet();
    private final BitSet truths = new BitSet();
    private final FieldWriter offsets = new FieldWriter().number(0);
    private final FieldWriter values = new FieldWriter();
    private int rows;

    ColumnWriter(LogicalType type) {
        this.type = type;
        root = type.getTypeRoot();
        boolean isMap = type.isAnyOf(LogicalTypeRoot.MAP, LogicalTypeRoot.MULTISET);
        List<LogicalType> parts = (isMap ? ColumnReader.entryType(type) : type).getChildren();
        children = (isMap ? List.<LogicalType>of(ColumnReader.entryType(type)) : parts)
                .stream().map(ColumnWriter::new).toList();
        fieldGetters = IntStream.range(0, parts.size())
                .mapToObj(field -> RowData.createFieldGetter(parts.get(field).copy(true), field))
                .toList();
        elementGetters = parts.stream().map(part -> ArrayData.createElementGetter(part.copy(true))).toList();
    }

    /** The column of a list's elements. After those of one list, call {@link #endList}. */
    ColumnWriter elements() {
        return children.get(0);
    }

    void endList() {
        offsets.number(elements().rows);
        rows++;
    }

    /** Text may also be a Java string. */
    void add(Object value) {
        boolean isNull = value == null;
        if (isNull) {
            nulls.set(rows);
        }
        switch (root) {
            case BOOLEAN -> truths.set(rows, !isNull && (Boolean) value);
            case TINYINT -> values.room(Byte.BYTES).put(isNull ? 0 : (Byte) value);
            case SMALLINT -> values.room(Short.BYTES).putShort(isNull ? 0 : (Short) value);
            case INTEGER, DATE, TIME_WITHOUT_TIME_ZONE, INTERVAL_YEAR_MONTH ->
                    values.number(isNull ? 0 : (Integer) value);
            case BIGINT, INTERVAL_DAY_TIME -> values.room(Long.BYTES).putLong(isNull ? 0 : (Long) value);
            case FLOAT -> values.room(Float.BYTES).putFloat(isNull ? 0 : (Float) value);
            case DOUBLE -> values.room(Double.BYTES).putDouble(isNull ? 0 : (Double) value);
            case DECIMAL -> addDecimal((DecimalData) value);
            case TIMESTAMP_WITHOUT_TIME_ZONE, TIMESTAMP_WITH_LOCAL_TIME_ZONE ->
                values.room(Long.BYTES).putLong(isNull ? 0 : ticks((TimestampData) value));
            case ARRAY -> addArray((ArrayData) value);
            case MAP, MULTISET -> addMap((MapData) value);
            case ROW -> addRow((RowData) value);
            default -> addBytes(value);
        }
        rows++;
    }

    /** Adds the column to a message, and starts a new one. */
    void finish(FieldWriter message) {
        message.number(rows);
        if (nulls.isEmpty()) {
            message.number(0);
        } else {
            nulls.flip(0, rows);
            message.bytes(bitmap(nulls));
        }
        switch (root) {
            case BOOLEAN -> message.bytes(bitmap(truths));
            case CHAR, VARCHAR, BINARY, VARBINARY, VARIANT, BITMAP -> message.buffer(offsets).buffer(values);
            case ARRAY, MAP, MULTISET -> message.buffer(offsets);
            case ROW -> {}
            default -> message.buffer(values);
        }
        children.forEach(child -> child.finish(message));
        rows = 0;
        nulls.clear();
        truths.clear();
        values.clear();
        offsets.clear();
        offsets.number(0);
    }

    private byte[] bitmap(BitSet bits) {
        return Arrays.copyOf(bits.toByteArray(), (rows + 7) / 8);
    }

    private void addDecimal(DecimalData value) {
        DecimalType decimal = (DecimalType) type;
        DecimalData fitted =
                value == null || value.scale() == decimal.getScale() && value.precision() <= decimal.getPrecision()
                ? value
                : DecimalData.fromBigDecimal(value.toBigDecimal(), decimal.getPrecision(), decimal.getScale());
        if (fitted == null) {
            nulls.set(rows);
        }
        BigInteger digits = fitted == null ? BigInteger.ZERO : fitted.toBigDecimal().unscaledValue();
        values.room(2 * Long.BYTES).putLong(digits.longValue()).putLong(digits.shiftRight(Long.SIZE).longValue());
    }

    private long ticks(TimestampData time) {
        int perMilli = Types.ticksPerMilli(type);
        try {
            long whole = Math.multiplyExact(time.getMillisecond(), perMilli);
            return Math.addExact(whole, time.getNanoOfMillisecond() / (1_000_000 / perMilli));
        } catch (ArithmeticException overflow) {
            throw new ArithmeticException(time + " is out of the range of " + type
                    + "; cast the call to a precision of at most 6, or declare one with @DataTypeHint");
        }
    }

    private void addBytes(Object value) {
        if (value instanceof String text) {
            put(text.getBytes(StandardCharsets.UTF_8));
        } else if (value instanceof StringData text) {
            put(text.toBytes());
        } else if (value instanceof BinaryVariant variant) {
            put(variant.getMetadata());
            put(variant.getValue());
        } else if (value instanceof Bitmap bitmap) {
            put(bitmap.toBytes());
        } else if (value != null) {
            put((byte[]) value);
        }
        offsets.number(values.size());
    }

    private void put(byte[] bytes) {
        values.room(bytes.length).put(bytes);
    }

    private void addArray(ArrayData array) {
        for (int position = 0; array != null && position < array.size(); position++) {
            elements().add(elementGetters.get(0).getElementOrNull(array, position));
        }
        offsets.number(elements().rows);
    }

    private void addMap(MapData map) {
        if (map != null) {
            ArrayData keys = map.keyArray();
            ArrayData entries = map.valueArray();
            for (int position = 0; position < map.size(); position++) {
                Object key = elementGetters.get(0).getElementOrNull(keys, position);
                elements().add(GenericRowData.of(key, elementGetters.get(1).getElementOrNull(entries, position)));
            }
        }
        offsets.number(elements().rows);
    }

    private void addRow(RowData row) {
        for (int field = 0; field < children.size(); field++) {
            children.get(field).add(row == null ? null : fieldGetters.get(field).getFieldOrNull(row));
        }
    }
}
