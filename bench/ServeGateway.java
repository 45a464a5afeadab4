import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.GlobalConfiguration;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.table.gateway.SqlGateway;

/** Flink's SQL Gateway, with a cluster that is already up in the same JVM. */
public class ServeGateway {
    public static void main(String[] args) throws Exception {
        Configuration settings = GlobalConfiguration.loadConfiguration();
        var cluster = new MiniClusterConfiguration.Builder().setConfiguration(settings).setNumSlotsPerTaskManager(2);
        new MiniCluster(cluster.build()).start();
        SqlGateway.main(args);
    }
}
