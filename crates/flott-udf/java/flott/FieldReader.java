package flott;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/** The fields of a message from flott. */
final class FieldReader {
    private final ByteBuffer bytes;

    FieldReader(ByteBuffer bytes) {
        this.bytes = bytes;
    }

    int tag() {
        return bytes.get();
    }

    boolean flag() {
        return bytes.get() != 0;
    }

    int number() {
        return bytes.getInt();
    }

    /** Bytes that are not copied. */
    ByteBuffer buffer() {
        int length = number();
        ByteBuffer buffer = bytes.slice(bytes.position(), length).order(ByteOrder.LITTLE_ENDIAN);
        bytes.position(bytes.position() + length);
        return buffer;
    }

    byte[] bytes() {
        byte[] copy = new byte[number()];
        bytes.get(copy);
        return copy;
    }

    String text() {
        return new String(bytes(), StandardCharsets.UTF_8);
    }

    List<String> texts() {
        List<String> texts = new ArrayList<>();
        for (int count = number(); count > 0; count--) {
            texts.add(text());
        }
        return texts;
    }
}
