import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.HiveAlterHandler;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.IHMSHandler;
import org.apache.hadoop.hive.metastore.RawStore;
import org.apache.hadoop.hive.metastore.RetryingHMSHandler;
import org.apache.hadoop.hive.metastore.TUGIBasedProcessor;
import org.apache.hadoop.hive.metastore.Warehouse;
import org.apache.hadoop.hive.metastore.api.Database;
import org.apache.hadoop.hive.metastore.api.EnvironmentContext;
import org.apache.hadoop.hive.metastore.api.InvalidOperationException;
import org.apache.hadoop.hive.metastore.api.MetaException;
import org.apache.hadoop.hive.metastore.api.Table;
import org.apache.hadoop.hive.metastore.client.builder.PartitionBuilder;
import org.apache.hadoop.hive.metastore.client.builder.TableBuilder;
import org.apache.hadoop.hive.metastore.conf.MetastoreConf;
import org.apache.hadoop.hive.metastore.security.TUGIContainingTransport;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/** Hive's metastore on loopback, over Derby in memory. Hive's own main class listens on every interface. */
public final class Metastore {
    /** Takes the port and the warehouse. */
    public static void main(String[] arguments) throws Exception {
        Configuration conf = MetastoreConf.newMetastoreConf();
        Map.of(
                "javax.jdo.option.ConnectionURL", "jdbc:derby:memory:metastore;create=true",
                "metastore.warehouse.dir", arguments[1],
                "metastore.schema.verification", "false",
                "datanucleus.schema.autoCreateAll", "true",
                "metastore.expression.proxy", "org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy",
                "metastore.task.threads.always", "org.apache.hadoop.hive.metastore.events.EventCleanerTask",
                "metastore.alter.handler", ComparingAlterHandler.class.getName())
            .forEach(conf::set);
        TxnDbUtil.prepDb(conf);
        IHMSHandler handler = RetryingHMSHandler.getProxy(conf, new HiveMetaStore.HMSHandler("tests", conf, false), false);
        // The schema is made on first use, at which two clients at once would deadlock.
        handler.create_database(new Database("first", null, null, Map.of()));
        Table table = new TableBuilder().setDbName("first").setTableName("t").addCol("a", "int").addPartCol("p", "int").build(conf);
        handler.create_table(table);
        handler.add_partition(new PartitionBuilder().inTable(table).addValue("1").build(conf));
        handler.alter_table("first", "t", handler.get_table("first", "t"));
        handler.drop_database("first", true, true);

        var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(arguments[0]));
        var server = new TThreadPoolServer.Args(new TServerSocket(address))
            .processor(new TUGIBasedProcessor<>(handler))
            .transportFactory(new TUGIContainingTransport.Factory());
        new TThreadPoolServer(server).serve();
    }

    /** Adds the check of `expected_parameter_key`, which Hive 2.3.10 and 4 have and 3.1.3 lacks. */
    public static final class ComparingAlterHandler extends HiveAlterHandler {
        private static final Object TURN = new Object();

        @Override
        public void alterTable(RawStore store, Warehouse warehouse, String catalog, String database, String name,
                Table table, EnvironmentContext context, IHMSHandler handler)
                throws InvalidOperationException, MetaException {
            Map<String, String> wishes = context == null || !context.isSetProperties() ? Map.of() : context.getProperties();
            String key = wishes.get("expected_parameter_key");
            synchronized (TURN) {
                if (key != null) {
                    String value = store.getTable(catalog, database, name).getParameters().get(key);
                    if (!wishes.get("expected_parameter_value").equals(value)) {
                        throw new MetaException("The table has been modified. The parameter value for key '" + key + "' is '" + value + "'.");
                    }
                }
                super.alterTable(store, warehouse, catalog, database, name, table, context, handler);
            }
        }
    }
}
