import java.io.IOException;
import java.util.Arrays;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.apache.flink.types.StringValue;

/** A payment or a card update. It serializes itself, so neither Kryo nor reflection is involved. */
public final class Event implements VariableValue<Event> {
  private static final long serialVersionUID = 1;
  static final TypeInformation<Event> TYPE = Types.VALUE(Event.class);
  private static final byte[] NO_BYTES = {};
  private static final long[] NO_NUMBERS = {};

  long micros;
  long position;
  int partition;
  int cents;
  String card;
  String merchant;
  String device;
  byte[] id = NO_BYTES;
  /** A payment's whole record, or an update's values as a JSON object. */
  byte[] json;
  /** What the stages so far have answered. Replaced, never changed. */
  long[] answers = NO_NUMBERS;

  @Override
  public void write(DataOutputView out) throws IOException {
    out.writeLong(micros);
    StringValue.writeString(card, out);
    writeBytes(json, out);
    writeBytes(id, out);
    if (id.length == 0) return;
    out.writeLong(position);
    out.writeShort(partition);
    StringValue.writeString(merchant, out);
    if (merchant == null) return;
    StringValue.writeString(device, out);
    out.writeInt(cents);
    out.writeByte(answers.length);
    for (long answer : answers) out.writeLong(answer);
  }

  @Override
  public void read(DataInputView in) throws IOException {
    micros = in.readLong();
    card = StringValue.readString(in);
    json = readBytes(in);
    id = readBytes(in);
    if (id.length == 0) return;
    position = in.readLong();
    partition = in.readShort();
    merchant = StringValue.readString(in);
    if (merchant == null) return;
    device = StringValue.readString(in);
    cents = in.readInt();
    answers = new long[in.readByte()];
    for (int index = 0; index < answers.length; index++) answers[index] = in.readLong();
  }

  static void writeBytes(byte[] bytes, DataOutputView out) throws IOException {
    out.writeInt(bytes.length);
    out.write(bytes);
  }

  static byte[] readBytes(DataInputView in) throws IOException {
    int length = in.readInt();
    if (length == 0) return NO_BYTES;
    byte[] bytes = new byte[length];
    in.readFully(bytes);
    return bytes;
  }

  Event with(long count, long sum, long max) {
    Event next = copy();
    next.answers = Arrays.copyOf(answers, answers.length + 3);
    next.answers[answers.length] = count;
    next.answers[answers.length + 1] = sum;
    next.answers[answers.length + 2] = max;
    return next;
  }

  @Override
  public void copyTo(Event other) {
    other.micros = micros;
    other.position = position;
    other.partition = partition;
    other.cents = cents;
    other.card = card;
    other.merchant = merchant;
    other.device = device;
    other.id = id;
    other.json = json;
    other.answers = answers;
  }

  @Override
  public Event copy() {
    Event other = new Event();
    copyTo(other);
    return other;
  }
}
