import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.internal.TableEnvironmentImpl;
import org.apache.flink.table.catalog.CatalogManager;
import org.apache.flink.table.catalog.CatalogPropertiesUtil;
import org.apache.flink.table.catalog.CatalogView;
import org.apache.flink.table.catalog.ObjectIdentifier;
import org.apache.flink.table.catalog.ResolvedCatalogTable;
import org.apache.flink.table.catalog.ResolvedCatalogView;
import org.apache.flink.table.expressions.DefaultSqlFactory;

/**
 * Flink's side of a catalog's properties. Takes the catalog's and the database's names in flott, a CREATE TABLE t, a
 * CREATE VIEW v, the query that flott has stored for that view, and then the properties that it has stored for t.
 */
public final class FlinkPeer {
    public static void main(String[] arguments) {
        var settings = EnvironmentSettings.newInstance().withBuiltInCatalogName(arguments[0]).withBuiltInDatabaseName(arguments[1]);
        TableEnvironment flink = TableEnvironment.create(settings.build());
        CatalogManager catalogs = ((TableEnvironmentImpl) flink).getCatalogManager();
        flink.executeSql(arguments[2]);
        flink.executeSql(arguments[3]);
        ResolvedCatalogTable table = catalogs.getTableOrError(ObjectIdentifier.of(arguments[0], arguments[1], "t")).getResolvedTable();
        ResolvedCatalogView view = catalogs.getTableOrError(ObjectIdentifier.of(arguments[0], arguments[1], "v")).getResolvedTable();
        print("table", CatalogPropertiesUtil.serializeCatalogTable(table, DefaultSqlFactory.INSTANCE));
        print("view", CatalogPropertiesUtil.serializeCatalogView(view, DefaultSqlFactory.INSTANCE));
        print("query", Map.of("expanded", ((CatalogView) view).getExpandedQuery().replace('\n', ' ')));

        Map<String, String> stored = new HashMap<>();
        for (int at = 5; at < arguments.length; at += 2) {
            stored.put(arguments[at], arguments[at + 1]);
        }
        ResolvedCatalogTable read = catalogs.resolveCatalogTable(CatalogPropertiesUtil.deserializeCatalogTable(stored));
        print("read", CatalogPropertiesUtil.serializeCatalogTable(read, DefaultSqlFactory.INSTANCE));
        flink.executeSql("CREATE DATABASE elsewhere");
        flink.useDatabase("elsewhere");
        print("types", Map.of(
            "flink", view.getResolvedSchema().getColumnDataTypes().toString(),
            "flott", flink.sqlQuery(arguments[4]).getResolvedSchema().getColumnDataTypes().toString()));
    }

    private static void print(String group, Map<String, String> properties) {
        new TreeMap<>(properties).forEach((key, value) -> System.out.println(group + "\t" + key + "\t" + value));
    }
}
