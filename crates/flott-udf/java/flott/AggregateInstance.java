package flott;

import java.util.ArrayList;
import java.util.List;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.functions.AggregateFunction;

/** An aggregate function, which takes the steps that {@code aggregate.rs} sends. */
final class AggregateInstance extends Instance {
    private static final int ADD = 0;
    private static final int RETRACT = 1;
    private static final int READ = 2;
    private static final int CLEAR = 3;

    private final AggregateFunction<Object, Object> aggregate;
    private final Accumulators accumulators;
    private Invoker accumulate;
    private Invoker retract;
    private Invoker merge;

    @SuppressWarnings("unchecked")
    AggregateInstance(Call call, FieldReader message, Configuration settings) {
        super(call, message, settings);
        aggregate = (AggregateFunction<Object, Object>) function;
        accumulators = new Accumulators(call.accumulatorType(), aggregate::createAccumulator, isOnStream);
    }

    @Override
    void prepare() throws ReflectiveOperationException {
        accumulate = invoker("accumulate", accumulatorClass(), void.class);
    }

    @Override
    void run(FieldReader request, FieldWriter answer, Channel channel) throws Throwable {
        Arguments arguments = arguments(request, request.number(), 1);
        List<Accumulators.Group> groups = new ArrayList<>();
        for (int count = request.number(); groups.size() < count; ) {
            groups.add(accumulators.read(request, channel, groups.size()));
        }
        for (int steps = request.number(); steps > 0; steps--) {
            int action = request.number();
            int row = request.number();
            Accumulators.Group group = groups.get(request.number());
            switch (action) {
                case ADD, RETRACT -> {
                    Object[] values = arguments.of(row);
                    values[0] = group.toChange();
                    (action == ADD ? accumulate : retract()).invoke(function, values);
                }
                case READ -> results.add(internal(aggregate.getValue(group.toRead())));
                case CLEAR -> group.clear();
                default -> merge().invoke(function, new Object[] {group.toChange(), List.of(groups.get(row).toRead())});
            }
            channel.progress();
        }
        results.finish(answer);
        for (Accumulators.Group group : groups) {
            group.writeChanges(answer);
        }
    }

    private Class<?> accumulatorClass() {
        return call.accumulatorType().getConversionClass();
    }

    /** These two need not fit a call that does not use them. */
    private Invoker retract() throws ReflectiveOperationException {
        if (retract == null) {
            retract = invoker("retract", accumulatorClass(), void.class);
        }
        return retract;
    }

    private Invoker merge() throws ReflectiveOperationException {
        if (merge == null) {
            List<Class<?>> parameters = List.of(accumulatorClass(), Iterable.class);
            merge = Invoker.of(call.getName(), function, "merge", parameters, void.class);
        }
        return merge;
    }
}
