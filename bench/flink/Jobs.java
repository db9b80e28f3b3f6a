import java.time.Duration;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * Runs one job on a cluster inside this JVM. System properties that start with "flink." are its settings.
 *
 * <pre>
 * Jobs asof|windows INPUTS OUT
 * Jobs kafka SERVERS PAYMENTS CARDS DECISIONS
 * </pre>
 */
public final class Jobs {
  private static final long MINUTE_MICROS = 60_000_000;

  /** Timestamps count microseconds, as the records do, so five million of Flink's "milliseconds" are 5 s. */
  private static final WatermarkStrategy<Event> WATERMARKS =
      WatermarkStrategy.<Event>forBoundedOutOfOrderness(Duration.ofMillis(5_000_000))
          .withTimestampAssigner((event, ignored) -> event.micros);

  private static final class WindowDecisions implements MapFunction<Event, Decision> {
    private static final long serialVersionUID = 1;
    private transient Decision decision;

    @Override
    public Decision map(Event payment) {
      if (decision == null) decision = new Decision();
      return decision.ofWindows(payment);
    }
  }

  private Jobs() {}

  public static void main(String[] arguments) throws Exception {
    Configuration settings = new Configuration();
    for (Map.Entry<Object, Object> property : System.getProperties().entrySet()) {
      String name = property.getKey().toString();
      if (name.startsWith("flink.")) settings.setString(name.substring(6), property.getValue().toString());
    }
    StreamExecutionEnvironment flink = StreamExecutionEnvironment.getExecutionEnvironment(settings);
    switch (arguments[0]) {
      case "asof" ->
          join(files(flink, arguments[1] + "/payments"), files(flink, arguments[1] + "/cards"))
              .sinkTo(new BufferedSink(arguments[2]));
      case "windows" -> windows(files(flink, arguments[1] + "/payments")).sinkTo(new BufferedSink(arguments[2]));
      case "kafka" ->
          join(topic(flink, arguments[1], arguments[2], true), topic(flink, arguments[1], arguments[3], false))
              .sinkTo(Topics.sink(arguments[1], arguments[4]));
      default -> throw new IllegalArgumentException("there is no job " + arguments[0]);
    }
    flink.execute(arguments[0]);
    Stopwatch.print();
  }

  private static DataStream<Decision> join(DataStream<Event> payments, DataStream<Event> cards) {
    return payments
        .connect(cards)
        .keyBy(payment -> payment.card, update -> update.card, Types.STRING)
        .process(new AsOfJoin());
  }

  private static DataStream<Decision> windows(DataStream<Event> payments) {
    return payments
        .keyBy(payment -> payment.card, Types.STRING)
        .process(new SlidingWindow(60 * MINUTE_MICROS), Event.TYPE)
        .keyBy(payment -> payment.merchant, Types.STRING)
        .process(new SlidingWindow(10 * MINUTE_MICROS), Event.TYPE)
        .keyBy(payment -> payment.device, Types.STRING)
        .process(new SlidingWindow(MINUTE_MICROS), Event.TYPE)
        .map(new WindowDecisions());
  }

  private static DataStream<Event> files(StreamExecutionEnvironment flink, String stem) {
    return file(flink, stem, 0).union(file(flink, stem, 1));
  }

  private static DataStream<Event> file(StreamExecutionEnvironment flink, String stem, int partition) {
    Path path = new Path(stem + "-" + partition + ".jsonl");
    FileSource<Event> source = FileSource.forRecordStreamFormat(new JsonLines(partition), path).build();
    return flink.fromSource(source, WATERMARKS, path.getName()).setParallelism(1);
  }

  private static DataStream<Event> topic(
      StreamExecutionEnvironment flink, String servers, String name, boolean ofPayments) {
    return flink.fromSource(Topics.source(servers, name, ofPayments), WATERMARKS, name);
  }
}
