import java.time.LocalDate;
import java.util.Arrays;

/** A decision's JSON, as tidegate writes it. One is reused, and only passed to a chained sink. */
public final class Decision {
  private static final long MICROS_A_DAY = 86_400_000_000L;
  private static final String[] WINDOWS = {"\"card\"", "},\"merchant\"", "},\"device\""};

  public String key;
  public byte[] buffer = new byte[4096];
  public int size;
  private transient long day;
  private transient String date;

  /** Writes all that comes before the first answer. */
  void begin(Event payment) {
    key = payment.card;
    size = 0;
    if (buffer.length < 2 * payment.json.length + 2048) buffer = new byte[2 * payment.json.length + 2048];
    text("{\"trigger\":\"score\",\"id\":\"").bytes(payment.id);
    text("\",\"partition\":").number(payment.partition).text(",\"position\":").number(payment.position);
    text(",\"time\":").time(payment.micros).text(",\"degraded\":false,\"waited_ms\":0,\"event\":");
    bytes(payment.json).text(",\"features\":{");
  }

  /** Writes an answer up to its values. */
  Decision found(String name, long asOf) {
    text(name).text(":{\"status\":\"found\",\"wait\":\"complete\",\"as_of\":");
    return time(asOf).text(",\"values\":");
  }

  Decision ofWindows(Event payment) {
    begin(payment);
    for (int need = 0; need < WINDOWS.length; need++) {
      found(WINDOWS[need], payment.micros).text("{\"payments\":").number(payment.answers[3 * need]);
      text(",\"spent\":").number(payment.answers[3 * need + 1]);
      text(",\"largest\":").number(payment.answers[3 * need + 2]).text("}");
    }
    return text("}}}");
  }

  /** For ASCII, the deprecated method is one array copy, and allocates nothing. */
  @SuppressWarnings("deprecation")
  Decision text(String ascii) {
    ascii.getBytes(0, ascii.length(), buffer, size);
    size += ascii.length();
    return this;
  }

  Decision bytes(byte[] bytes) {
    System.arraycopy(bytes, 0, buffer, size, bytes.length);
    size += bytes.length;
    return this;
  }

  byte[] toBytes() {
    return Arrays.copyOf(buffer, size);
  }

  private Decision number(long value) {
    int width = 1;
    for (long rest = value; rest > 9; rest /= 10) width++;
    return digits(value, width);
  }

  private Decision digits(long value, int width) {
    for (int at = size + width - 1; at >= size; at--, value /= 10) buffer[at] = (byte) ('0' + value % 10);
    size += width;
    return this;
  }

  private Decision time(long micros) {
    if (date == null || micros / MICROS_A_DAY != day) {
      day = micros / MICROS_A_DAY;
      date = "\"" + LocalDate.ofEpochDay(day) + "T";
    }
    long seconds = micros % MICROS_A_DAY / 1_000_000;
    text(date).digits(seconds / 3600, 2).text(":").digits(seconds / 60 % 60, 2).text(":").digits(seconds % 60, 2);
    return text(".").digits(micros % 1_000_000, 6).text("Z\"");
  }
}
