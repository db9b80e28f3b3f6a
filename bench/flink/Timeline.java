import java.io.IOException;
import java.util.Arrays;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;

/** One key's events in time order. Heap state lets it be changed in place; the events in it never change. */
public final class Timeline implements VariableValue<Timeline> {
  private static final long serialVersionUID = 1;

  private Event[] events = new Event[2];
  private int head;
  private int tail;

  static ValueStateDescriptor<Timeline> state(String name) {
    return new ValueStateDescriptor<>(name, Types.VALUE(Timeline.class));
  }

  static Timeline of(ValueState<Timeline> state) throws IOException {
    Timeline timeline = state.value();
    if (timeline == null) state.update(timeline = new Timeline());
    return timeline;
  }

  int size() {
    return tail - head;
  }

  Event get(int index) {
    return events[head + index];
  }

  /** Searches from the end, where most events belong. */
  void add(Event event) {
    if (tail == events.length) {
      events = Arrays.copyOfRange(events, head, head + 2 * size() + 2);
      tail -= head;
      head = 0;
    }
    int at = tail++;
    for (; at > head && events[at - 1].micros > event.micros; at--) events[at] = events[at - 1];
    events[at] = event;
  }

  Event removeFirst() {
    Event first = events[head];
    events[head++] = null;
    if (head == tail) head = tail = 0;
    return first;
  }

  @Override
  public void write(DataOutputView out) throws IOException {
    out.writeInt(size());
    for (int at = head; at < tail; at++) events[at].write(out);
  }

  @Override
  public void read(DataInputView in) throws IOException {
    head = 0;
    tail = in.readInt();
    events = new Event[tail];
    for (int at = 0; at < tail; at++) (events[at] = new Event()).read(in);
  }

  @Override
  public void copyTo(Timeline other) {
    other.events = events.clone();
    other.head = head;
    other.tail = tail;
  }

  @Override
  public Timeline copy() {
    Timeline other = new Timeline();
    copyTo(other);
    return other;
  }
}
