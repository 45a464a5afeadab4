package flott;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.core.memory.DataInputDeserializer;
import org.apache.flink.core.memory.DataOutputSerializer;
import org.apache.flink.table.api.dataview.DataView;
import org.apache.flink.table.runtime.typeutils.ExternalSerializer;
import org.apache.flink.table.types.DataType;

/** A view whose entries flott keeps. It lives for one request, and holds those that the function has touched. */
interface StoredView {
    /** Takes the entries of a view that is not stored. */
    void replaceWith(DataView other) throws Exception;

    void writeChanges(FieldWriter answer);

    interface Factory {
        StoredView over(Entries entries);
    }

    /** A key and its value. In a change, no value removes the key. */
    record Entry(byte[] key, byte[] value) {}

    /** What flott had of a view when the request began. */
    final class Entries {
        private final List<Entry> sent;
        private final Channel channel;
        private final int group;
        private final int view;
        private int size;
        private boolean isCleared;

        /** Those of a new accumulator, which may follow a cleared one. */
        Entries() {
            sent = List.of();
            channel = null;
            group = 0;
            view = 0;
            isCleared = true;
        }

        Entries(FieldReader request, Channel channel, int group, int view) {
            size = request.number();
            sent = request.flag() ? read(request) : null;
            this.channel = channel;
            this.group = group;
            this.view = view;
        }

        int size() {
            return size;
        }

        /** Whether {@link #all} needs nothing of flott. */
        boolean areAtHand() {
            return sent != null || isCleared;
        }

        List<Entry> all() {
            return isCleared ? List.of() : sent != null ? sent : fetch(null);
        }

        /** The entry of one key, if there is one, or with no key all. */
        List<Entry> fetch(byte[] key) {
            FieldWriter question = FieldWriter.message(Channel.FETCH).number(group).number(view).flag(key != null);
            try {
                channel.send(key == null ? question : question.bytes(key));
                FieldReader answer = channel.receive();
                answer.tag();
                return read(answer);
            } catch (IOException lost) {
                throw new UncheckedIOException(lost);
            }
        }

        void clear() {
            size = 0;
            isCleared = true;
        }

        void write(List<Entry> changes, FieldWriter answer) {
            answer.flag(isCleared).number(changes.size());
            for (Entry change : changes) {
                answer.bytes(change.key()).flag(change.value() != null);
                if (change.value() != null) {
                    answer.bytes(change.value());
                }
            }
        }

        private static List<Entry> read(FieldReader message) {
            List<Entry> entries = new ArrayList<>();
            for (int count = message.number(); count > 0; count--) {
                entries.add(new Entry(message.bytes(), message.bytes()));
            }
            return entries;
        }
    }

    /** Values as a flag that says whether there is one, and then the bytes of Flink's serializer. */
    final class Codec {
        private final TypeSerializer<Object> serializer;
        private final DataOutputSerializer output = new DataOutputSerializer(256);

        Codec(TypeSerializer<Object> serializer) {
            this.serializer = serializer;
        }

        static Codec of(DataType type) {
            return new Codec(ExternalSerializer.of(type));
        }

        byte[] encode(Object value) {
            try {
                output.clear();
                output.writeBoolean(value != null);
                if (value != null) {
                    serializer.serialize(value, output);
                }
                return output.getCopyOfBuffer();
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }

        Object decode(byte[] bytes) {
            try {
                DataInputDeserializer input = new DataInputDeserializer(bytes);
                return input.readBoolean() ? serializer.deserialize(input) : null;
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }
    }
}
