import java.util.Arrays;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/**
 * One need of pipelines/windows.toml: holds each payment until the watermark, then adds the count, sum and
 * maximum of its key's window, in constant amortized time. Three of these in a row need no join.
 */
final class SlidingWindow extends KeyedProcessFunction<String, Event, Event> {
  private static final long serialVersionUID = 1;

  /** A double-ended queue of times and amounts, without an object for each. Public, to be a POJO. */
  public static final class Rows {
    public long[] pairs = new long[4];
    public int head;
    public int tail;

    void add(long micros, long cents) {
      if (tail == pairs.length) {
        pairs = Arrays.copyOfRange(pairs, head, head + 2 * (tail - head) + 2);
        tail -= head;
        head = 0;
      }
      pairs[tail++] = micros;
      pairs[tail++] = cents;
    }

    /** Returns the sum of the amounts dropped. */
    long dropUpTo(long micros) {
      long dropped = 0;
      for (; head < tail && pairs[head] <= micros; head += 2) dropped += pairs[head + 1];
      return dropped;
    }
  }

  /** All that is kept for a key, so that an event costs one look-up and its timer another. */
  public static final class Window {
    public Timeline held = new Timeline();
    public Rows rows = new Rows();
    /** The rows that no later one exceeds, so the first is the largest. */
    public Rows peaks = new Rows();
    public long sum;

    void add(Event payment) {
      rows.add(payment.micros, payment.cents);
      sum += payment.cents;
      while (peaks.head < peaks.tail && peaks.pairs[peaks.tail - 1] <= payment.cents) peaks.tail -= 2;
      peaks.add(payment.micros, payment.cents);
    }
  }

  private final long lengthMicros;
  private transient ValueState<Window> state;

  SlidingWindow(long lengthMicros) {
    this.lengthMicros = lengthMicros;
  }

  @Override
  public void open(OpenContext context) {
    state = getRuntimeContext().getState(new ValueStateDescriptor<>("window", Types.POJO(Window.class)));
  }

  @Override
  public void processElement(Event payment, Context context, Collector<Event> out) throws Exception {
    Window window = state.value();
    if (window == null) state.update(window = new Window());
    window.held.add(payment);
    context.timerService().registerEventTimeTimer(payment.micros);
  }

  @Override
  public void onTimer(long micros, OnTimerContext context, Collector<Event> out) throws Exception {
    Window window = state.value();
    window.sum -= window.rows.dropUpTo(micros - lengthMicros);
    window.peaks.dropUpTo(micros - lengthMicros);
    int due = 0;
    while (due < window.held.size() && window.held.get(due).micros <= micros) window.add(window.held.get(due++));
    long count = (window.rows.tail - window.rows.head) / 2;
    long largest = window.peaks.pairs[window.peaks.head + 1];
    while (due-- > 0) out.collect(window.held.removeFirst().with(count, window.sum, largest));
  }
}
