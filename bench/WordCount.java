import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.TextLineInputFormat;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.windowing.assigners.GlobalWindows;
import org.apache.flink.util.Collector;

/** The word count on Flink. Arguments: one of the forms BATCH, WINDOW and PROCESS, parallelism, input folder, output folder. */
public class WordCount {
    /** Splits on the space character, reusing one tuple. */
    public static class Words implements FlatMapFunction<String, Tuple2<String, Long>> {
        private final Tuple2<String, Long> pair = Tuple2.of("", 1L);

        @Override
        public void flatMap(String line, Collector<Tuple2<String, Long>> out) {
            for (int start = 0; start < line.length(); ) {
                int end = line.indexOf(' ', start);
                if (end < 0) {
                    end = line.length();
                }
                if (end > start) {
                    pair.f0 = line.substring(start, end);
                    out.collect(pair);
                }
                start = end + 1;
            }
        }
    }

    /** Counts in place, and emits each word when the input ends. */
    public static class Count extends KeyedProcessFunction<String, Tuple2<String, Long>, Tuple2<String, Long>> {
        private transient ValueState<long[]> count;

        @Override
        public void open(OpenContext context) {
            count = getRuntimeContext().getState(new ValueStateDescriptor<>("count", long[].class));
        }

        @Override
        public void processElement(Tuple2<String, Long> pair, Context context, Collector<Tuple2<String, Long>> out)
                throws Exception {
            long[] sum = count.value();
            if (sum == null) {
                count.update(new long[] {pair.f1});
                context.timerService().registerEventTimeTimer(Long.MAX_VALUE);
            } else {
                sum[0] += pair.f1;
            }
        }

        @Override
        public void onTimer(long time, OnTimerContext context, Collector<Tuple2<String, Long>> out) throws Exception {
            out.collect(Tuple2.of(context.getCurrentKey(), count.value()[0]));
        }
    }

    public static void main(String[] args) throws Exception {
        String form = args[0];
        Configuration settings = new Configuration();
        for (String address :
                new String[] {
                    "jobmanager.bind-host", "jobmanager.rpc.address", "taskmanager.bind-host",
                    "taskmanager.host", "rest.bind-address", "rest.address"
                }) {
            settings.setString(address, "127.0.0.1");
        }
        settings.setString("pipeline.object-reuse", "true");
        settings.setString("taskmanager.memory.managed.size", "2g");
        StreamExecutionEnvironment env =
                StreamExecutionEnvironment.createLocalEnvironment(Integer.parseInt(args[1]), settings);
        env.setRuntimeMode(form.equals("BATCH") ? RuntimeExecutionMode.BATCH : RuntimeExecutionMode.STREAMING);

        FileSource<String> files =
                FileSource.forRecordStreamFormat(new TextLineInputFormat(), new Path(args[2])).build();
        KeyedStream<Tuple2<String, Long>, String> words =
                env.fromSource(files, WatermarkStrategy.noWatermarks(), "files")
                        .flatMap(new Words())
                        .keyBy(pair -> pair.f0, Types.STRING);
        // A streaming sum would emit a row for every word read. These emit the final counts only.
        DataStream<Tuple2<String, Long>> counts =
                switch (form) {
                    case "BATCH" -> words.sum(1);
                    case "WINDOW" -> words.window(GlobalWindows.createWithEndOfStreamTrigger()).sum(1);
                    default -> words.process(new Count());
                };
        counts.sinkTo(
                FileSink.forRowFormat(new Path(args[3]), new SimpleStringEncoder<Tuple2<String, Long>>()).build());
        env.execute("WordCount");
    }
}
