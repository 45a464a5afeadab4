package flott;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;

/** Bytes that grow: the fields of a message to flott, or one of a column's buffers. */
final class FieldWriter {
    private static final int MAX_BYTES = Integer.MAX_VALUE - 16;

    private ByteBuffer bytes = ByteBuffer.allocate(256).order(ByteOrder.LITTLE_ENDIAN);

    static FieldWriter message(int tag) {
        return new FieldWriter().number(0).tag(tag);
    }

    /** The buffer, with room for {@code more} bytes. */
    ByteBuffer room(int more) {
        if (bytes.remaining() < more) {
            long needed = (long) bytes.position() + more;
            if (needed > MAX_BYTES) {
                throw new IllegalStateException("its results for one batch of rows are over 2 GB");
            }
            int capacity = (int) Math.min(2 * needed, MAX_BYTES);
            bytes = ByteBuffer.allocate(capacity).order(ByteOrder.LITTLE_ENDIAN).put(bytes.flip());
        }
        return bytes;
    }

    int size() {
        return bytes.position();
    }

    void clear() {
        bytes.clear();
    }

    FieldWriter tag(int tag) {
        room(1).put((byte) tag);
        return this;
    }

    FieldWriter flag(boolean flag) {
        return tag(flag ? 1 : 0);
    }

    FieldWriter number(int number) {
        room(Integer.BYTES).putInt(number);
        return this;
    }

    FieldWriter bytes(byte[] value) {
        number(value.length).room(value.length).put(value);
        return this;
    }

    FieldWriter text(String text) {
        return bytes(text.getBytes(StandardCharsets.UTF_8));
    }

    /** What {@code other} holds, after its length. */
    FieldWriter buffer(FieldWriter other) {
        return number(other.size()).append(other);
    }

    FieldWriter append(FieldWriter other) {
        room(other.size()).put(other.bytes.array(), 0, other.size());
        return this;
    }

    /** A message with its length filled in. */
    ByteBuffer sealed() {
        return ByteBuffer.wrap(bytes.putInt(0, size() - Integer.BYTES).array(), 0, size());
    }
}
