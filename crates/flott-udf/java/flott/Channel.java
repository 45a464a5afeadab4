package flott;

import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.SocketChannel;
import java.util.concurrent.locks.LockSupport;

/** Whole messages to and from flott. Their form is given in {@code protocol.rs}. */
final class Channel implements AutoCloseable {
    static final int DONE = 1;
    static final int FAILED = 2;
    static final int FETCH = 4;
    static final long BEAT_MILLIS = 200;

    private static final int PROGRESS = 3;
    /** A write copies all that it is given to native memory, however little the socket takes. */
    private static final int MOST_BYTES_AT_ONCE = 1 << 18;

    /** Reading this costs a row less than reading the clock would. */
    private static volatile int beats;

    static {
        Host.daemon("beat", () -> {
            while (true) {
                LockSupport.parkNanos(BEAT_MILLIS * 1_000_000);
                beats++;
            }
        });
    }

    private final SocketChannel socket;
    private int lastBeat;

    Channel(SocketChannel socket) {
        this.socket = socket;
    }

    /** The next message, from its tag on. */
    FieldReader receive() throws IOException {
        return new FieldReader(read(read(Integer.BYTES).getInt()));
    }

    void send(FieldWriter message) throws IOException {
        ByteBuffer bytes = message.sealed();
        for (int end = bytes.limit(); bytes.position() < end; ) {
            write(bytes.limit(bytes.position() + Math.min(end - bytes.position(), MOST_BYTES_AT_ONCE)));
        }
    }

    /** Tells flott now and then that rows are being finished, so that only a call that hangs times out. */
    void progress() throws IOException {
        if (lastBeat != beats) {
            lastBeat = beats;
            send(FieldWriter.message(PROGRESS));
        }
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }

    /** An interrupt that a function has left behind would close the socket. */
    private void write(ByteBuffer bytes) throws IOException {
        Thread.interrupted();
        socket.write(bytes);
    }

    private ByteBuffer read(int length) throws IOException {
        ByteBuffer bytes = ByteBuffer.allocate(length).order(ByteOrder.LITTLE_ENDIAN);
        while (bytes.position() < length) {
            bytes.limit(bytes.position() + Math.min(length - bytes.position(), MOST_BYTES_AT_ONCE));
            if (socket.read(bytes) < 0) {
                throw new EOFException();
            }
        }
        return bytes.flip();
    }
}
