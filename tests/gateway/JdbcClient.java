import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.StringJoiner;

/** Runs each argument after the URL through Flink's JDBC driver, and prints the rows or the error. */
public class JdbcClient {
    public static void main(String[] args) throws SQLException {
        try (Connection connection = DriverManager.getConnection(args[0])) {
            print(connection.getMetaData().getCatalogs());
            for (int i = 1; i < args.length; i++) {
                try (Statement statement = connection.createStatement()) {
                    if (statement.execute(args[i])) {
                        print(statement.getResultSet());
                    }
                } catch (RuntimeException error) {
                    System.out.println("failed: " + error.getCause().getMessage());
                }
            }
        }
    }

    private static void print(ResultSet rows) throws SQLException {
        while (rows.next()) {
            StringJoiner line = new StringJoiner("|");
            for (int column = 1; column <= rows.getMetaData().getColumnCount(); column++) {
                line.add(String.valueOf(rows.getObject(column)));
            }
            System.out.println(line);
        }
    }
}
