package example;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.api.dataview.ListView;
import org.apache.flink.table.api.dataview.MapView;
import org.apache.flink.table.functions.AggregateFunction;

/** Aggregate functions, written against Flink's API alone. */
public final class Aggregates {
    private Aggregates() {}

    public static class Sums {
        public long weighted;
        public int weights;
    }

    /** It can neither retract nor merge. */
    public static class Mean extends AggregateFunction<Double, Sums> {
        @Override
        public Sums createAccumulator() {
            return new Sums();
        }

        public void accumulate(Sums sums, Long value, Integer weight) {
            if (value != null) {
                sums.weighted += value * weight;
                sums.weights += weight;
            }
        }

        @Override
        public Double getValue(Sums sums) {
            return sums.weights == 0 ? null : (double) sums.weighted / sums.weights;
        }
    }

    public static class FullMean extends Mean {
        public void retract(Sums sums, Long value, Integer weight) {
            accumulate(sums, value, -weight);
        }

        public void merge(Sums sums, Iterable<Sums> others) {
            for (Sums other : others) {
                sums.weighted += other.weighted;
                sums.weights += other.weights;
            }
        }
    }

    public static class Counts {
        public MapView<String, Integer> counts = new MapView<>();
        public long distinct;
    }

    /** The number of distinct values. It never reads its whole map but to merge. */
    public static class Distinct extends AggregateFunction<Long, Counts> {
        @Override
        public Counts createAccumulator() {
            return new Counts();
        }

        public void accumulate(Counts state, String value) throws Exception {
            add(state, value, 1);
        }

        public void retract(Counts state, String value) throws Exception {
            add(state, value, -1);
        }

        public void merge(Counts state, Iterable<Counts> others) throws Exception {
            for (Counts other : others) {
                for (Map.Entry<String, Integer> entry : other.counts.entries()) {
                    add(state, entry.getKey(), entry.getValue());
                }
            }
        }

        @Override
        public Long getValue(Counts state) {
            return state.distinct;
        }

        private static void add(Counts state, String value, int change) throws Exception {
            if (value == null) {
                return;
            }
            int before = state.counts.contains(value) ? state.counts.get(value) : 0;
            state.distinct += Integer.signum(before + change) - Integer.signum(before);
            if (before + change == 0) {
                state.counts.remove(value);
            } else {
                state.counts.put(value, before + change);
            }
        }
    }

    public static class Values {
        public ListView<Long> values = new ListView<>();
    }

    public static class Median extends AggregateFunction<Long, Values> {
        @Override
        public Values createAccumulator() {
            return new Values();
        }

        public void accumulate(Values state, Long value) throws Exception {
            if (value != null) {
                state.values.add(value);
            }
        }

        public void retract(Values state, Long value) throws Exception {
            if (value != null) {
                state.values.remove(value);
            }
        }

        public void merge(Values state, Iterable<Values> others) throws Exception {
            for (Values other : others) {
                for (Long value : other.values.get()) {
                    state.values.add(value);
                }
            }
        }

        @Override
        public Long getValue(Values state) {
            List<Long> sorted = new ArrayList<>();
            try {
                state.values.get().forEach(sorted::add);
            } catch (Exception failure) {
                throw new IllegalStateException(failure);
            }
            sorted.sort(null);
            return sorted.isEmpty() ? null : sorted.get(sorted.size() / 2);
        }
    }

    public static class Total {
        public @DataTypeHint("DECIMAL(10, 0)") BigDecimal whole = BigDecimal.ZERO;
    }

    /** Its accumulator's type cannot hold the sum. */
    public static class Tenths extends AggregateFunction<Double, Total> {
        @Override
        public Total createAccumulator() {
            return new Total();
        }

        public void accumulate(Total total, Integer value) {
            total.whole = total.whole.add(BigDecimal.valueOf(value == null ? 0 : value, 1));
        }

        @Override
        public Double getValue(Total total) {
            return total.whole.doubleValue();
        }
    }

    public static class Bits {
        public @DataTypeHint("RAW") BitSet bits = new BitSet();
    }

    /** Its accumulator has a field that only Kryo can write. */
    public static class Seen extends AggregateFunction<String, Bits> {
        @Override
        public Bits createAccumulator() {
            return new Bits();
        }

        public void accumulate(Bits state, Integer value) {
            if (value != null) {
                state.bits.set(Math.abs(value));
            }
        }

        @Override
        public String getValue(Bits state) {
            return state.bits.toString();
        }
    }
}
