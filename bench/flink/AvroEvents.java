import com.fasterxml.jackson.core.io.NumberOutput;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;

/** Reads the fields of a message in the order of its schema, as generated code would. One thread uses it. */
final class AvroEvents {
  static final boolean IN_USE = "avro".equals(System.getProperty("format"));

  private final StringBuilder json = new StringBuilder();
  private BinaryDecoder in;

  Event parse(byte[] bytes, boolean isPayment, int partition, long position) throws IOException {
    Stopwatch.start();
    in = DecoderFactory.get().binaryDecoder(bytes, in);
    Event event = new Event();
    event.partition = partition;
    event.position = position;
    json.setLength(0);
    if (isPayment) {
      String id = in.readString();
      event.id = id.getBytes(StandardCharsets.UTF_8);
      event.micros = in.readLong();
      event.card = in.readString();
      json.append("{\"payment_id\":\"").append(id).append("\",\"ts\":").append(event.micros);
      json.append(",\"card_id\":\"").append(event.card).append("\",\"amount\":");
      json.append(NumberOutput.toString(in.readDouble(), true)).append(",\"country\":\"");
    } else {
      event.card = in.readString();
      event.micros = in.readLong();
      json.append("{\"risk\":").append(NumberOutput.toString(in.readDouble(), true)).append(",\"tier\":\"");
    }
    event.json = json.append(in.readString()).append("\"}").toString().getBytes(StandardCharsets.UTF_8);
    return event;
  }
}
