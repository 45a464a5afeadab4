package flott;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import org.apache.flink.table.api.dataview.DataView;
import org.apache.flink.table.api.dataview.MapView;
import org.apache.flink.table.types.DataType;

/** A map that fetches the entries that are asked for. It iterates in the order of Flink's, which is a hash map's. */
final class StoredMapView extends MapView<Object, Object> implements StoredView {
    private final Codec keys;
    private final Codec values;
    private final Entries entries;
    private final Map<Object, Object> present = new HashMap<>();
    /** For each key that has been looked for, its stored entry or null. */
    private final Map<Object, Entry> known = new HashMap<>();

    private boolean isWhole;

    private StoredMapView(Codec keys, Codec values, Entries entries) {
        this.keys = keys;
        this.values = values;
        this.entries = entries;
    }

    static Factory factory(DataType keyType, DataType valueType) {
        Codec keys = Codec.of(keyType);
        Codec values = Codec.of(valueType);
        return entries -> new StoredMapView(keys, values, entries);
    }

    @Override
    public Map<Object, Object> getMap() {
        if (!isWhole) {
            for (Entry entry : entries.all()) {
                Object key = keys.decode(entry.key());
                if (!known.containsKey(key)) {
                    adopt(key, entry);
                }
            }
            isWhole = true;
        }
        return present;
    }

    /** The entries at hand, which have that of {@code key} if there is one. */
    private Map<Object, Object> with(Object key) {
        if (isWhole || entries.areAtHand()) {
            return getMap();
        }
        if (!known.containsKey(key)) {
            known.put(key, null);
            entries.fetch(keys.encode(key)).forEach(entry -> adopt(key, entry));
        }
        return present;
    }

    private void adopt(Object key, Entry entry) {
        known.put(key, entry);
        present.put(key, values.decode(entry.value()));
    }

    @Override
    public void setMap(Map<Object, Object> map) {
        Map<Object, Object> copy = new HashMap<>(map);
        clear();
        putAll(copy);
    }

    @Override
    public Object get(Object key) {
        return with(key).get(key);
    }

    @Override
    public void put(Object key, Object value) {
        with(key).put(key, value);
    }

    @Override
    public void putAll(Map<Object, Object> map) {
        map.forEach(this::put);
    }

    @Override
    public void remove(Object key) {
        with(key).remove(key);
    }

    @Override
    public boolean contains(Object key) {
        return with(key).containsKey(key);
    }

    @Override
    public Iterable<Map.Entry<Object, Object>> entries() {
        return getMap().entrySet();
    }

    @Override
    public Iterable<Object> keys() {
        return getMap().keySet();
    }

    @Override
    public Iterable<Object> values() {
        return getMap().values();
    }

    @Override
    public Iterator<Map.Entry<Object, Object>> iterator() {
        return entries().iterator();
    }

    @Override
    public boolean isEmpty() {
        return present.isEmpty() && entries.size() <= known.size() && getMap().isEmpty();
    }

    @Override
    public void clear() {
        entries.clear();
        present.clear();
        known.clear();
    }

    @Override
    @SuppressWarnings("unchecked")
    public void replaceWith(DataView other) {
        setMap(((MapView<Object, Object>) other).getMap());
    }

    /** A value is compared, since the function may have changed it in place. */
    @Override
    public void writeChanges(FieldWriter answer) {
        List<Entry> changes = new ArrayList<>();
        known.forEach((key, stored) -> {
            if (stored != null && !present.containsKey(key)) {
                changes.add(new Entry(stored.key(), null));
            }
        });
        present.forEach((key, value) -> {
            Entry stored = known.get(key);
            byte[] bytes = values.encode(value);
            if (stored == null || !Arrays.equals(bytes, stored.value())) {
                changes.add(new Entry(stored == null ? keys.encode(key) : stored.key(), bytes));
            }
        });
        entries.write(changes, answer);
    }
}
