import org.apache.flink.table.functions.ScalarFunction;

/** How often a letter occurs in a text. */
public final class CountLetter extends ScalarFunction {
    private static final long serialVersionUID = 1;

    public long eval(String text, String letter) {
        long count = 0;
        for (int at = text == null ? -1 : text.indexOf(letter); at >= 0; at = text.indexOf(letter, at + 1)) {
            count++;
        }
        return count;
    }
}
