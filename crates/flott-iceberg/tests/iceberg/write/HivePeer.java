import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.hive.HiveCatalog;
import org.apache.iceberg.types.Types;

/** Iceberg's own HiveCatalog beside flott. Takes the metastore's URI and a database that has the table `t`. */
public final class HivePeer {
    public static void main(String[] arguments) throws Exception {
        HiveCatalog catalog = new HiveCatalog();
        catalog.setConf(new Configuration());
        catalog.initialize("peer", Map.of("uri", arguments[0]));
        catalog.createTable(
            TableIdentifier.of(arguments[1], "from_java"),
            new Schema(Types.NestedField.optional(1, "at", Types.TimestampType.withZone())));
        Table table = catalog.loadTable(TableIdentifier.of(arguments[1], "t"));
        table.updateProperties().set("commit.retry.num-retries", "100").set("commit.retry.max-wait-ms", "200").commit();
        System.out.println("rows " + table.currentSnapshot().summary().get("total-records"));
        for (int number = 0; number < 5; number++) {
            table.updateProperties().set("java." + number, "yes").commit();
        }
        System.exit(0);
    }
}
