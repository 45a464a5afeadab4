package flott;

import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.Arrays;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.ValidationException;

/** Answers the requests of one connection, which has its own instances of the functions. */
final class Conversation implements Runnable {
    private static final int CONFIGURE = 1;
    private static final int DESCRIBE = 2;
    private static final int FIT = 3;
    private static final int OPEN = 4;
    private static final int CLOSE = 7;

    private final Channel channel;
    private final Configuration settings = new Configuration();
    private final Map<Integer, Instance> instances = new LinkedHashMap<>();

    Conversation(Channel channel) {
        this.channel = channel;
    }

    @Override
    public void run() {
        try (channel) {
            int tag;
            do {
                FieldReader request = channel.receive();
                tag = request.tag();
                FieldWriter answer = FieldWriter.message(Channel.DONE);
                try {
                    answer(tag, request, answer);
                } catch (Throwable failure) {
                    answer = FieldWriter.message(Channel.FAILED).text(explain(failure));
                }
                channel.send(answer);
            } while (tag != CLOSE);
        } catch (IOException gone) {
            // Flott has dropped the connection, and says why itself.
        }
    }

    private void answer(int tag, FieldReader request, FieldWriter answer) throws Throwable {
        switch (tag) {
            case CONFIGURE -> {
                for (int count = request.number(); count > 0; count--) {
                    settings.setString(request.text(), request.text());
                }
            }
            case DESCRIBE -> Function.read(request, settings).describe(answer);
            case FIT -> new Call(Function.read(request, settings), request).fit(answer);
            case OPEN -> open(request.number(), new Call(Function.read(request, settings), request), request);
            case CLOSE -> close();
            default -> {
                Instance instance = instances.get(request.number());
                Thread.currentThread().setContextClassLoader(instance.loader);
                instance.run(request, answer, channel);
            }
        }
    }

    private void open(int id, Call call, FieldReader request) throws Exception {
        Instance instance = switch (call.function.object().getKind()) {
            case AGGREGATE -> new AggregateInstance(call, request, settings);
            case ASYNC_SCALAR, ASYNC_TABLE -> new AsyncInstance(call, request, settings);
            default -> new Instance(call, request, settings);
        };
        instance.prepare();
        instances.put(id, instance);
        instance.function.open(new TaskContext(call.getName(), settings, request.number(), request.number()));
    }

    /** Closes all, even if one fails. */
    private void close() throws Exception {
        Exception first = null;
        for (Instance instance : instances.values()) {
            try {
                Thread.currentThread().setContextClassLoader(instance.loader);
                instance.function.close();
            } catch (Exception failure) {
                first = first == null ? failure : first;
            }
        }
        if (first != null) {
            throw first;
        }
    }

    /** The messages of Flink's checks, and the stack trace of anything else, without this program's frames. */
    private static String explain(Throwable failure) {
        StringWriter text = new StringWriter();
        Throwable cause = failure;
        for (; cause instanceof ValidationException; cause = cause.getCause()) {
            text.append(cause.getMessage()).append('\n');
        }
        Set<Throwable> seen = Collections.newSetFromMap(new IdentityHashMap<>());
        for (Throwable each = cause; each != null && seen.add(each); each = each.getCause()) {
            each.setStackTrace(Arrays.stream(each.getStackTrace())
                    .takeWhile(frame -> !frame.getClassName().matches("flott\\.\\w+(\\$.*)?|Compiled"))
                    .toArray(StackTraceElement[]::new));
        }
        if (cause != null) {
            cause.printStackTrace(new PrintWriter(text));
        }
        return text.toString();
    }
}
