package flott;

import static org.apache.flink.table.api.config.ExecutionConfigOptions.TABLE_EXEC_ASYNC_SCALAR_MAX_ATTEMPTS;
import static org.apache.flink.table.api.config.ExecutionConfigOptions.TABLE_EXEC_ASYNC_SCALAR_MAX_CONCURRENT_OPERATIONS;
import static org.apache.flink.table.api.config.ExecutionConfigOptions.TABLE_EXEC_ASYNC_SCALAR_RETRY_DELAY;
import static org.apache.flink.table.api.config.ExecutionConfigOptions.TABLE_EXEC_ASYNC_SCALAR_RETRY_STRATEGY;
import static org.apache.flink.table.api.config.ExecutionConfigOptions.TABLE_EXEC_ASYNC_SCALAR_TIMEOUT;
import static org.apache.flink.table.api.config.ExecutionConfigOptions.TABLE_EXEC_ASYNC_TABLE_MAX_CONCURRENT_OPERATIONS;
import static org.apache.flink.table.api.config.ExecutionConfigOptions.TABLE_EXEC_ASYNC_TABLE_MAX_RETRIES;
import static org.apache.flink.table.api.config.ExecutionConfigOptions.TABLE_EXEC_ASYNC_TABLE_RETRY_DELAY;
import static org.apache.flink.table.api.config.ExecutionConfigOptions.TABLE_EXEC_ASYNC_TABLE_RETRY_STRATEGY;
import static org.apache.flink.table.api.config.ExecutionConfigOptions.TABLE_EXEC_ASYNC_TABLE_TIMEOUT;

import java.time.Duration;
import java.util.Arrays;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.config.ExecutionConfigOptions.RetryStrategy;

/** An asynchronous function, with several of a batch's rows under way. Only the connection's thread calls it. */
final class AsyncInstance extends Instance {
    private final boolean isTable;
    private final int capacity;
    private final int retries;
    private final Duration timeout;
    private final Duration retryDelay;
    private Invoker eval;

    AsyncInstance(Call call, FieldReader message, Configuration settings) {
        super(call, message, settings);
        isTable = call.isTable();
        capacity = Math.max(1, settings.get(
                isTable ? TABLE_EXEC_ASYNC_TABLE_MAX_CONCURRENT_OPERATIONS
                        : TABLE_EXEC_ASYNC_SCALAR_MAX_CONCURRENT_OPERATIONS));
        RetryStrategy strategy =
                settings.get(isTable ? TABLE_EXEC_ASYNC_TABLE_RETRY_STRATEGY : TABLE_EXEC_ASYNC_SCALAR_RETRY_STRATEGY);
        retries = strategy == RetryStrategy.NO_RETRY
                ? 0
                : settings.get(isTable ? TABLE_EXEC_ASYNC_TABLE_MAX_RETRIES : TABLE_EXEC_ASYNC_SCALAR_MAX_ATTEMPTS);
        timeout = settings.get(isTable ? TABLE_EXEC_ASYNC_TABLE_TIMEOUT : TABLE_EXEC_ASYNC_SCALAR_TIMEOUT);
        retryDelay = settings.get(isTable ? TABLE_EXEC_ASYNC_TABLE_RETRY_DELAY : TABLE_EXEC_ASYNC_SCALAR_RETRY_DELAY);
    }

    @Override
    void prepare() throws ReflectiveOperationException {
        eval = invoker("eval", CompletableFuture.class, void.class);
    }

    @Override
    void run(FieldReader request, FieldWriter answer, Channel channel) throws Throwable {
        Object[] outcomes = new Object[request.number()];
        Arguments arguments = arguments(request, outcomes.length, 1);
        BlockingQueue<Attempt> events = new LinkedBlockingQueue<>();
        // The oldest comes first.
        Set<Pending> pending = new LinkedHashSet<>();
        for (int next = 0; next < outcomes.length || !pending.isEmpty(); channel.progress()) {
            if (next < outcomes.length && pending.size() < capacity) {
                Pending row = new Pending(next, arguments.of(next++), System.nanoTime());
                // Flink gives NULL for a NULL argument of a scalar function, without a call.
                if (isTable || !Arrays.asList(row.arguments()).subList(1, row.arguments().length).contains(null)) {
                    pending.add(row);
                    attempt(row, 0, events);
                }
                continue;
            }
            Attempt event = events.poll(Channel.BEAT_MILLIS, TimeUnit.MILLISECONDS);
            if (event == null) {
                checkTime(pending.iterator().next());
            } else if (event.outcome() == null) {
                attempt(event.row(), event.number(), events);
            } else if (event.number() < retries && isWorthRetrying(event.outcome())) {
                CompletableFuture.delayedExecutor(retryDelay.toMillis(), TimeUnit.MILLISECONDS)
                        .execute(() -> events.add(new Attempt(event.row(), event.number() + 1, null)));
            } else {
                checkTime(pending.iterator().next());
                outcomes[event.row().position()] = result(event.outcome());
                pending.remove(event.row());
            }
        }
        for (Object outcome : outcomes) {
            if (isTable) {
                (outcome == null ? List.of() : (Collection<?>) outcome).forEach(this::addRow);
                results.endList();
            } else {
                results.add(internal(outcome));
            }
        }
        results.finish(answer);
    }

    private void attempt(Pending row, int number, BlockingQueue<Attempt> events) {
        CompletableFuture<Object> outcome = new CompletableFuture<>();
        outcome.whenComplete((value, failure) -> events.add(new Attempt(row, number, outcome)));
        row.arguments()[0] = outcome;
        try {
            eval.invoke(function, row.arguments());
        } catch (Throwable failure) {
            outcome.completeExceptionally(failure);
        }
    }

    /** As in Flink, so is a table function that has found no row. */
    private boolean isWorthRetrying(CompletableFuture<Object> outcome) {
        return outcome.isCompletedExceptionally()
                || isTable && (outcome.join() == null || ((Collection<?>) outcome.join()).isEmpty());
    }

    private static Object result(CompletableFuture<Object> outcome) throws Throwable {
        Throwable failure = outcome.handle((value, thrown) -> thrown).join();
        if (failure != null) {
            throw failure;
        }
        return outcome.join();
    }

    private void checkTime(Pending oldest) throws TimeoutException {
        if (!timeout.isZero() && System.nanoTime() - oldest.started() > timeout.toNanos()) {
            String key = (isTable ? TABLE_EXEC_ASYNC_TABLE_TIMEOUT : TABLE_EXEC_ASYNC_SCALAR_TIMEOUT).key();
            throw new TimeoutException("a row had no result after " + timeout.toMillis() + " ms ('" + key + "')");
        }
    }

    private record Pending(int position, Object[] arguments, long started) {}

    /** One that has ended, or with no outcome one that is due. */
    private record Attempt(Pending row, int number, CompletableFuture<Object> outcome) {}
}
