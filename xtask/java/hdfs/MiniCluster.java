import java.io.File;
import java.io.OutputStream;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.util.EnumSet;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.CreateFlag;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.security.UserGroupInformation;

/** The name service `flott`, in the working directory. The arguments are the ports of its two name nodes. */
public final class MiniCluster {
    private static final String[] HOSTS = {"127.0.0.1", "127.0.0.2", "127.0.0.3"};

    private MiniCluster() {}

    public static void main(String[] ports) throws Exception {
        // Whoever runs the tests must not be the superuser.
        UserGroupInformation.setLoginUser(UserGroupInformation.createRemoteUser("hdfs"));
        Configuration client = new Configuration(false);
        client.set("fs.defaultFS", "hdfs://flott");
        client.set("dfs.nameservices", "flott");
        client.set("dfs.ha.namenodes.flott", "nn0,nn1");
        client.set("dfs.replication", "2");
        MiniDFSNNTopology.NSConf service = new MiniDFSNNTopology.NSConf("flott");
        for (int node = 0; node < ports.length; node++) {
            client.set("dfs.namenode.rpc-address.flott.nn" + node, "127.0.0.1:" + ports[node]);
            service.addNN(new MiniDFSNNTopology.NNConf("nn" + node).setIpcPort(Integer.parseInt(ports[node])));
        }
        try (OutputStream out = Files.newOutputStream(new File("hdfs-site.xml").toPath())) {
            client.writeXml(out);
        }

        Configuration server = new HdfsConfiguration();
        server.setLong("dfs.namenode.fs-limits.min-block-size", 0);
        server.setBoolean("dfs.namenode.redundancy.considerLoad", false);
        MiniDFSCluster cluster = new MiniDFSCluster.Builder(server, new File("data").getAbsoluteFile())
                .nnTopology(new MiniDFSNNTopology().addNameservice(service))
                .numDataNodes(HOSTS.length)
                .hosts(HOSTS)
                .build();
        cluster.transitionToActive(1);
        cluster.waitActive();
        FileSystem files = cluster.getFileSystem(1);
        FileSystem.mkdirs(files, new Path("/tmp"), new FsPermission("777"));
        FileSystem.mkdirs(files, new Path("/private"), new FsPermission("700"));
        writeSample(files, new Path("/samples/numbers"));
        System.out.println("HDFS is ready");
        Thread.currentThread().join();
    }

    /** The numbers below 200,000 in blocks of 64 KiB, each on one data node. */
    private static void writeSample(FileSystem files, Path path) throws Exception {
        var anywhere = EnumSet.of(CreateFlag.CREATE, CreateFlag.IGNORE_CLIENT_LOCALITY);
        try (PrintWriter out = new PrintWriter(
                files.create(path, new FsPermission("644"), anywhere, 4096, (short) 1, 64 << 10, null))) {
            for (int number = 0; number < 200_000; number++) {
                out.println(number);
            }
        }
        try (PrintWriter out = new PrintWriter("blocks")) {
            for (BlockLocation block : files.getFileBlockLocations(path, 0, Long.MAX_VALUE)) {
                out.println(block.getOffset() + "+" + block.getLength() + " on " + block.getHosts()[0]);
            }
        }
    }
}
