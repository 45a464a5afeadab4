package flott;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.locks.LockSupport;

/** Runs Flink's functions for flott. Each line of the input names a socket, which a thread of its own then serves. */
public final class Host {
    /** How long the users' shutdown hooks may take once flott is gone. */
    private static final long GRACE_MILLIS = 1000;

    private Host() {}

    public static void main(String[] args) throws IOException, ReflectiveOperationException {
        ignoreTermination();
        BufferedReader lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        System.setIn(InputStream.nullInputStream());
        try {
            for (String path = lines.readLine(); path != null; path = lines.readLine()) {
                Channel channel = new Channel(SocketChannel.open(UnixDomainSocketAddress.of(path)));
                daemon("function", new Conversation(channel));
            }
        } finally {
            daemon("halt", Host::haltSoon);
        }
        System.exit(0);
    }

    static void daemon(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.setDaemon(true);
        thread.start();
    }

    /** A service manager signals all of a job's processes, and flott needs this one for its last checkpoint. */
    private static void ignoreTermination() throws ReflectiveOperationException {
        Class<?> signal = Class.forName("sun.misc.Signal");
        Class<?> handler = Class.forName("sun.misc.SignalHandler");
        Object term = signal.getConstructor(String.class).newInstance("TERM");
        signal.getMethod("handle", signal, handler).invoke(null, term, handler.getField("SIG_IGN").get(null));
    }

    private static void haltSoon() {
        LockSupport.parkNanos(GRACE_MILLIS * 1_000_000);
        Runtime.getRuntime().halt(0);
    }
}
