package example;

import java.util.Collection;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.annotation.FunctionHint;
import org.apache.flink.table.functions.AsyncTableFunction;
import org.apache.flink.table.functions.TableFunction;
import org.apache.flink.types.Row;

/** Table functions, written against Flink's API alone. */
public final class Tables {
    private Tables() {}

    /** Gives one row object again and again. */
    @FunctionHint(output = @DataTypeHint("ROW<part STRING, size INT>"))
    public static class Parts extends TableFunction<Row> {
        private final Row row = new Row(2);

        public void eval(String text, String separator) {
            for (String part : text.split(separator)) {
                row.setField(0, part);
                row.setField(1, part.length());
                collect(part.isEmpty() ? null : row);
            }
        }
    }

    /** The multiples of four up to a number, and NULL for eight. */
    public static class Fours extends TableFunction<Integer> {
        public void eval(Integer top) {
            for (int n = 4; top != null && n <= top; n += 4) {
                collect(n == 8 ? null : n);
            }
        }
    }

    public static class Visits extends TableFunction<Scalars.Visit> {
        public void eval(String page) {
            collect(new Scalars.ToVisit().eval(page, page.length()));
        }
    }

    public static class Neighbours extends AsyncTableFunction<Integer> {
        public void eval(CompletableFuture<Collection<Integer>> result, Integer n) {
            CompletableFuture.runAsync(() -> result.complete(n == null || n < 3 ? List.of() : List.of(n - 1, n + 1)));
        }
    }
}
