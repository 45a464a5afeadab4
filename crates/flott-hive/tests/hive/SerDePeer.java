import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe;
import org.apache.hadoop.io.Text;

/** Prints each line of a file as Hive's LazySimpleSerDe writes what it reads of it. Takes the file and the properties. */
public final class SerDePeer {
    public static void main(String[] arguments) throws Exception {
        Properties properties = new Properties();
        for (int at = 1; at < arguments.length; at += 2) {
            properties.setProperty(arguments[at], arguments[at + 1]);
        }
        LazySimpleSerDe serde = new LazySimpleSerDe();
        serde.initialize(new Configuration(false), properties);
        for (String line : Files.readAllLines(Path.of(arguments[0]))) {
            Text written = (Text) serde.serialize(serde.deserialize(new Text(line)), serde.getObjectInspector());
            System.out.write(written.getBytes(), 0, written.getLength());
            System.out.write('\n');
        }
    }
}
