import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/** Reads a record with Jackson's streaming parser, straight from bytes. Numbers that are only passed on stay text. */
final class EventParser {
  private static final JsonFactory JSON = new JsonFactory();

  private EventParser() {}

  static Event parse(byte[] bytes, int from, int to, int partition, long position) throws IOException {
    Stopwatch.start();
    Event event = new Event();
    String risk = null;
    String tier = null;
    try (JsonParser parser = JSON.createParser(bytes, from, to - from)) {
      parser.nextToken();
      for (String name; (name = parser.nextFieldName()) != null; ) {
        parser.nextToken();
        switch (name) {
          case "ts" -> event.micros = parser.getLongValue();
          case "cents" -> event.cents = parser.getIntValue();
          case "payment_id" -> event.id = parser.getText().getBytes(StandardCharsets.UTF_8);
          case "card_id" -> event.card = parser.getText();
          case "merchant_id" -> event.merchant = parser.getText();
          case "device_id" -> event.device = parser.getText();
          case "risk" -> risk = parser.getText();
          case "tier" -> tier = parser.getText();
          default -> parser.skipChildren();
        }
      }
    }
    event.partition = partition;
    event.position = position;
    if (event.id.length == 0) {
      event.json = ("{\"risk\":" + risk + ",\"tier\":\"" + tier + "\"}").getBytes(StandardCharsets.UTF_8);
    } else {
      event.json = to - from == bytes.length ? bytes : Arrays.copyOfRange(bytes, from, to);
    }
    return event;
  }
}
