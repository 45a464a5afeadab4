package example;

import java.math.BigDecimal;
import java.sql.Timestamp;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.apache.flink.table.annotation.ArgumentHint;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.annotation.FunctionHint;
import org.apache.flink.table.annotation.InputGroup;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.catalog.DataTypeFactory;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.functions.AsyncScalarFunction;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.flink.table.functions.SpecializedFunction;
import org.apache.flink.table.functions.UserDefinedFunction;
import org.apache.flink.table.types.inference.InputTypeStrategies;
import org.apache.flink.table.types.inference.TypeInference;
import org.apache.flink.types.Row;

/** Scalar functions, written against Flink's API alone. */
public final class Scalars {
    private Scalars() {}

    public static class Shout extends ScalarFunction {
        public String eval(String text) {
            return text == null ? null : text.toUpperCase() + "!";
        }
    }

    /** Says which overload was chosen. */
    public static class Overloaded extends ScalarFunction {
        public String eval(Integer value) {
            return "int " + value;
        }

        public String eval(Long value) {
            return "long " + value;
        }

        public String eval(Double value) {
            return "double " + value;
        }

        public String eval(String value) {
            return "string " + value;
        }

        public String eval(String first, Integer... rest) {
            return first + Arrays.toString(rest);
        }
    }

    public static class Primitives extends ScalarFunction {
        public long eval(int a, long b, double c, boolean d) {
            return d ? a + b + (long) c : -1;
        }
    }

    public static class Anything extends ScalarFunction {
        public String eval(@DataTypeHint(inputGroup = InputGroup.ANY) Object... values) {
            return Arrays.deepToString(values);
        }
    }

    public static class Named extends ScalarFunction {
        public String eval(
                @ArgumentHint(name = "text", type = @DataTypeHint("STRING")) String text,
                @ArgumentHint(name = "before", isOptional = true, type = @DataTypeHint("STRING")) String before,
                @ArgumentHint(name = "after", isOptional = true, type = @DataTypeHint("STRING")) String after) {
            return before + "|" + text + "|" + after;
        }
    }

    /** Gives its first argument, in that argument's type. */
    public static class Same extends ScalarFunction {
        public Object eval(Object value) {
            return value;
        }

        @Override
        public TypeInference getTypeInference(DataTypeFactory types) {
            return TypeInference.newBuilder()
                    .outputTypeStrategy(call -> Optional.of(call.getArgumentDataTypes().get(0)))
                    .build();
        }
    }

    /** The type of its result is named by a literal. */
    public static class Parse extends ScalarFunction {
        public Object eval(String text, String type) {
            return type.equals("INT") ? (Object) Integer.valueOf(text) : (Object) Double.valueOf(text);
        }

        @Override
        public TypeInference getTypeInference(DataTypeFactory types) {
            return TypeInference.newBuilder()
                    .inputTypeStrategy(InputTypeStrategies.explicitSequence(DataTypes.STRING(), DataTypes.STRING()))
                    .outputTypeStrategy(call -> call.getArgumentValue(1, String.class).map(types::createDataType))
                    .build();
        }
    }

    public static class Times extends ScalarFunction {
        public String eval(
                LocalDate day,
                @DataTypeHint("TIME(3)") LocalTime time,
                LocalDateTime moment,
                Timestamp old,
                Instant instant) {
            return day + " " + time + " " + moment + " " + old + " " + instant;
        }
    }

    public static class Share extends ScalarFunction {
        public @DataTypeHint("DECIMAL(5, 2)") BigDecimal eval(@DataTypeHint("DECIMAL(30, 4)") BigDecimal amount) {
            return amount == null ? null : amount.divide(BigDecimal.valueOf(8));
        }
    }

    public static class Collections extends ScalarFunction {
        @FunctionHint(output = @DataTypeHint("ROW<total INT, sorted MAP<STRING, INT>, words ARRAY<STRING>>"))
        public Row eval(int[] numbers, Map<String, Integer> counts, List<String> words) {
            return Row.of(Arrays.stream(numbers).sum(), new TreeMap<>(counts), words.toArray(new String[0]));
        }
    }

    public static class Visit {
        public String page;
        public Integer dwell;
    }

    public static class ToVisit extends ScalarFunction {
        public Visit eval(String page, Integer dwell) {
            Visit visit = new Visit();
            visit.page = page;
            visit.dwell = dwell;
            return visit;
        }
    }

    public static class Journey {
        public Visit first;
        public int visits;
    }

    public static class ToJourney extends ScalarFunction {
        public Journey eval(Visit first) {
            Journey journey = new Journey();
            journey.first = first;
            journey.visits = 1;
            return journey;
        }
    }

    public static class ClassOf extends ScalarFunction {
        public String eval(@DataTypeHint(inputGroup = InputGroup.ANY) Object value) {
            if (value instanceof Journey journey) {
                return "Journey from " + journey.first.page;
            }
            return value instanceof Visit visit ? "Visit of " + visit.page : value.getClass().getSimpleName();
        }
    }

    public static class Moment extends ScalarFunction {
        public LocalDateTime eval(String text) {
            return LocalDateTime.parse(text);
        }
    }

    /** Whether this instance sees the value for the first time. */
    public static class IsNew extends ScalarFunction {
        private final Set<String> seen = new HashSet<>();

        public boolean eval(String value) {
            return seen.add(value);
        }

        @Override
        public boolean isDeterministic() {
            return false;
        }
    }

    public static class Evaluating extends Shout implements SpecializedFunction {
        @Override
        public UserDefinedFunction specialize(SpecializedContext context) {
            context.createEvaluator("1 + 1", DataTypes.INT());
            return this;
        }
    }

    public static class OfVisit extends ScalarFunction {
        public String eval(Visit visit) {
            return visit.page + " for " + visit.dwell;
        }
    }

    public static class Internal extends ScalarFunction {
        public @DataTypeHint(value = "STRING", bridgedTo = StringData.class) StringData eval(
                @DataTypeHint(value = "STRING", bridgedTo = StringData.class) StringData text) {
            return StringData.fromString(text.toBytes().length + " bytes");
        }
    }

    public static class Greet extends ScalarFunction {
        private transient String greeting;

        @Override
        public void open(FunctionContext context) {
            greeting = context.getJobParameter("greeting", "none") + context.getJobParameter("mark", "?");
            context.getMetricGroup().addGroup("greetings").counter("opened").inc();
        }

        public String eval(String name) {
            return greeting + " " + name;
        }
    }

    public static class Devices extends ScalarFunction {
        private transient int devices;

        @Override
        public void open(FunctionContext context) {
            devices = context.getExternalResourceInfos("gpu").size();
        }

        public int eval(String page) {
            return devices;
        }
    }

    public static class Unique extends ScalarFunction {
        public String eval() {
            return UUID.randomUUID().toString();
        }

        @Override
        public boolean isDeterministic() {
            return false;
        }
    }

    /** Later rows are answered first, and the first try for a dwell over 6 fails. */
    public static class Later extends AsyncScalarFunction {
        private final Map<String, Boolean> tried = new ConcurrentHashMap<>();

        public void eval(CompletableFuture<String> result, String page, Integer dwell) {
            if (dwell > 6 && tried.put(page + dwell, true) == null) {
                result.completeExceptionally(new IllegalStateException("not yet"));
            } else {
                CompletableFuture.delayedExecutor(Math.max(0, 20 - dwell), TimeUnit.MILLISECONDS)
                        .execute(() -> result.complete(page + "+" + dwell));
            }
        }
    }
}
