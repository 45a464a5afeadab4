package example;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.ScalarFunction;

/** Gives its number, after doing what it is told at the number 500. */
public class Faults extends ScalarFunction {
    @Override
    public void open(FunctionContext context) {
        System.out.println("opened");
    }

    public Long eval(String fault, Long n) throws IOException, InterruptedException {
        if (fault.equals("slow")) {
            Thread.sleep(400);
        } else if (n == 500 && Path.of("struck").toFile().createNewFile()) {
            Files.writeString(Path.of("pid"), ProcessHandle.current().pid() + "\n");
            switch (fault) {
                case "throw" -> throw new IllegalArgumentException("no such number");
                case "die" -> Runtime.getRuntime().halt(7);
                case "hang" -> Thread.sleep(Long.MAX_VALUE);
                default -> System.err.println("halfway");
            }
        }
        return n;
    }

    @Override
    public void close() {
        System.out.println("closed");
    }
}
