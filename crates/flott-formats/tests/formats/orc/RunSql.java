import java.nio.file.Files;
import java.nio.file.Path;
import java.util.TimeZone;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;

/** Runs a script on an embedded Flink, and prints the rows of its queries. A statement ends a line. */
public final class RunSql {
    private static final String ZONE = "MACHINE ZONE ";

    public static void main(String[] arguments) {
        try {
            run(Files.readString(Path.of(arguments[0])).replaceAll("(?m)^--.*", ""));
        } catch (Exception failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    private static void run(String script) throws Exception {
        TimeZone.setDefault(TimeZone.getTimeZone("UTC"));
        Configuration settings = new Configuration();
        settings.setString("execution.runtime-mode", "batch");
        settings.setString("parallelism.default", "1");
        settings.setString("restart-strategy.type", "none");
        for (String key : "rest.bind-address jobmanager.bind-host taskmanager.bind-host taskmanager.host".split(" ")) {
            settings.setString(key, "127.0.0.1");
        }
        TableEnvironment tables = TableEnvironment.create(settings);
        for (String text : script.split(";\n")) {
            String statement = text.strip();
            if (statement.startsWith(ZONE)) {
                TimeZone.setDefault(TimeZone.getTimeZone(statement.substring(ZONE.length())));
            } else if (statement.startsWith("SELECT")) {
                tables.executeSql(statement).collect().forEachRemaining(System.out::println);
            } else if (!statement.isEmpty()) {
                TableResult result = tables.executeSql(statement);
                if (result.getJobClient().isPresent()) {
                    result.await();
                }
            }
        }
    }
}
