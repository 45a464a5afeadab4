package flott;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.flink.table.api.dataview.DataView;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RawValueData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.conversion.DataStructureConverter;
import org.apache.flink.table.runtime.dataview.DataViewSpec;
import org.apache.flink.table.runtime.dataview.DataViewUtils;
import org.apache.flink.table.runtime.dataview.ListViewSpec;
import org.apache.flink.table.runtime.dataview.MapViewSpec;
import org.apache.flink.table.runtime.typeutils.InternalSerializers;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** Turns a function's accumulators into the bytes and the views that flott keeps, and back. */
final class Accumulators {
    private static final int UNCHANGED = 0;
    private static final int EMPTY = 1;
    private static final int CHANGED = 2;

    private final Supplier<Object> create;
    private final List<DataViewSpec> specs;
    private final List<StoredView.Factory> factories = new ArrayList<>();
    private final DataStructureConverter<Object, Object> converter;
    private final StoredView.Codec codec;
    private final List<RowData.FieldGetter> fields;
    /** On a stream Flink stores an accumulator after each row, which rounds its decimals. */
    private final boolean roundsEachRow;

    Accumulators(DataType declared, Supplier<Object> create, boolean isOnStream) {
        this.create = create;
        specs = DataViewUtils.extractDataViews(0, declared);
        for (DataViewSpec spec : specs) {
            factories.add(spec instanceof MapViewSpec map
                    ? StoredMapView.factory(map.getKeyDataType(), map.getValueDataType())
                    : StoredListView.factory(((ListViewSpec) spec).getElementDataType()));
        }
        List<LogicalType> declaredFields = declared.getLogicalType().getChildren();
        // A view that lies deeper would be taken for a stored one, and lost.
        IntStream.range(0, specs.isEmpty() ? 0 : declaredFields.size())
                .filter(field -> specs.stream().noneMatch(spec -> spec.getFieldIndex() == field))
                .forEach(field -> DataViewUtils.checkForInvalidDataViews(declaredFields.get(field)));
        DataType stored = specs.isEmpty() ? declared : DataViewUtils.adjustDataViews(declared, true);
        converter = Types.converter(stored);
        roundsEachRow = isOnStream
                && LogicalTypeChecks.hasNested(stored.getLogicalType(), type -> type.is(LogicalTypeRoot.DECIMAL));
        codec = new StoredView.Codec(InternalSerializers.create(stored.getLogicalType()));
        List<LogicalType> types = stored.getLogicalType().getChildren();
        fields = IntStream.range(0, specs.isEmpty() ? 0 : types.size())
                .mapToObj(field -> RowData.createFieldGetter(types.get(field).copy(true), field))
                .toList();
    }

    /** Reads the group at {@code position} of a request. */
    Group read(FieldReader request, Channel channel, int position) {
        Group group = new Group();
        if (request.flag()) {
            group.stored = request.bytes();
            for (int count = request.number(); group.views.size() < count; ) {
                int view = group.views.size();
                group.views.add(factories.get(view).over(new StoredView.Entries(request, channel, position, view)));
            }
        }
        return group;
    }

    private GenericRowData copy(Object row) {
        return GenericRowData.of(fields.stream().map(field -> field.getFieldOrNull((RowData) row)).toArray());
    }

    /** One accumulator, which is made only when a step needs it. */
    final class Group {
        private final List<StoredView> views = new ArrayList<>();
        private byte[] stored;
        private Object accumulator;
        private int status = UNCHANGED;

        Object toChange() throws Exception {
            if (roundsEachRow && status == CHANGED) {
                accumulator = withViews(withoutViews(accumulator));
            }
            status = CHANGED;
            return toRead();
        }

        Object toRead() throws Exception {
            if (accumulator != null) {
                return accumulator;
            }
            if (stored == null) {
                factories.forEach(factory -> views.add(factory.over(new StoredView.Entries())));
            }
            accumulator = withViews(stored == null ? withoutViews(create.get()) : codec.decode(stored));
            return accumulator;
        }

        void clear() {
            views.clear();
            stored = null;
            accumulator = null;
            status = EMPTY;
        }

        void writeChanges(FieldWriter answer) throws Exception {
            answer.tag(status);
            if (status == CHANGED) {
                answer.bytes(codec.encode(withoutViews(accumulator))).number(views.size());
                for (StoredView view : views) {
                    view.writeChanges(answer);
                }
            }
        }

        /** The function's own form. */
        private Object withViews(Object internal) {
            if (specs.isEmpty()) {
                return converter.toExternalOrNull(internal);
            }
            GenericRowData row = copy(internal);
            for (int view = 0; view < specs.size(); view++) {
                row.setField(specs.get(view).getFieldIndex(), RawValueData.fromObject(views.get(view)));
            }
            return converter.toExternalOrNull(row);
        }

        /** The internal form. A view that the function has made itself gives its entries to the stored one. */
        private Object withoutViews(Object external) throws Exception {
            Object internal = converter.toInternalOrNull(external);
            if (specs.isEmpty()) {
                return internal;
            }
            GenericRowData row = copy(internal);
            for (int view = 0; view < specs.size(); view++) {
                int field = specs.get(view).getFieldIndex();
                Object own = row.isNullAt(field) ? null : row.getRawValue(field).toObject(null);
                if (own != null && own != views.get(view)) {
                    views.get(view).replaceWith((DataView) own);
                }
                row.setField(field, null);
            }
            return row;
        }
    }
}
