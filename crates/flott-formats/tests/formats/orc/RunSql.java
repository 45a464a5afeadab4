import java.nio.file.Files;
import java.nio.file.Path;
import java.util.TimeZone;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.orc.ColumnStatistics;
import org.apache.orc.OrcFile;
import org.apache.orc.Reader;

/** Runs a script on an embedded Flink, and prints the rows of its queries. A statement ends a line. */
public final class RunSql {
    private static final String ZONE = "MACHINE ZONE ";
    private static final String COUNTS = "COUNTS OF ";

    public static void main(String[] arguments) {
        try {
            run(Files.readString(Path.of(arguments[0])).replaceAll("(?m)^--.*", ""));
        } catch (Exception failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    /** What Hive asks of a file to plan its splits. */
    private static void printCounts(String file) throws Exception {
        Reader reader = OrcFile.createReader(
                new org.apache.hadoop.fs.Path(file), OrcFile.readerOptions(new org.apache.hadoop.conf.Configuration()));
        StringBuilder line = new StringBuilder("counts " + reader.getRawDataSize());
        for (ColumnStatistics column : reader.getStatistics()) {
            line.append(" " + column.getNumberOfValues() + (column.hasNull() ? "?" : ""));
        }
        System.out.println(line);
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
            } else if (statement.startsWith(COUNTS)) {
                printCounts(statement.substring(COUNTS.length()));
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
