package flott;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.flink.table.api.dataview.DataView;
import org.apache.flink.table.api.dataview.ListView;
import org.apache.flink.table.types.DataType;

/** A list whose stored elements are fetched only if it is read. Their keys are their positions. */
final class StoredListView extends ListView<Object> implements StoredView {
    private final Codec elements;
    private final Entries entries;
    /** Those that have been added, and before them the stored ones once they have been fetched. */
    private final List<Object> present = new ArrayList<>();

    private List<Entry> fetched;

    private StoredListView(Codec elements, Entries entries) {
        this.elements = elements;
        this.entries = entries;
    }

    static Factory factory(DataType elementType) {
        Codec elements = Codec.of(elementType);
        return entries -> new StoredListView(elements, entries);
    }

    @Override
    public List<Object> getList() {
        if (fetched == null) {
            fetched = entries.all();
            present.addAll(0, fetched.stream().map(entry -> elements.decode(entry.value())).toList());
        }
        return present;
    }

    @Override
    public void setList(List<Object> list) {
        List<Object> copy = new ArrayList<>(list);
        clear();
        addAll(copy);
    }

    @Override
    public Iterable<Object> get() {
        return getList();
    }

    @Override
    public void add(Object value) {
        present.add(value);
    }

    @Override
    public void addAll(List<Object> list) {
        present.addAll(list);
    }

    @Override
    public boolean remove(Object value) {
        return getList().remove(value);
    }

    @Override
    public void clear() {
        entries.clear();
        present.clear();
        fetched = List.of();
    }

    @Override
    @SuppressWarnings("unchecked")
    public void replaceWith(DataView other) {
        setList(((ListView<Object>) other).getList());
    }

    @Override
    public void writeChanges(FieldWriter answer) {
        List<Entry> changes = new ArrayList<>();
        List<Entry> old = fetched == null ? List.of() : fetched;
        int first = fetched == null ? entries.size() : 0;
        for (int position = 0; position < Math.max(present.size(), old.size()); position++) {
            byte[] bytes = position < present.size() ? elements.encode(present.get(position)) : null;
            if (position >= old.size() || !Arrays.equals(bytes, old.get(position).value())) {
                changes.add(new Entry(ByteBuffer.allocate(Integer.BYTES).putInt(first + position).array(), bytes));
            }
        }
        entries.write(changes, answer);
    }
}
