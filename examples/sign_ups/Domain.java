import java.util.Locale;
import org.apache.flink.table.functions.ScalarFunction;

/** The part of a mail address after its {@code @}, in lower case. */
public class Domain extends ScalarFunction {
    public String eval(String address) {
        if (address == null) {
            return null;
        }
        return address.substring(address.indexOf('@') + 1).toLowerCase(Locale.ROOT);
    }
}
