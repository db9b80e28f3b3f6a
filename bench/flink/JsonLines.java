import java.io.IOException;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.src.reader.SimpleStreamFormat;
import org.apache.flink.core.fs.FSDataInputStream;

/** The file of one partition, parsed where it lies in the read buffer. */
final class JsonLines extends SimpleStreamFormat<Event> {
  private static final long serialVersionUID = 1;

  private final int partition;

  JsonLines(int partition) {
    this.partition = partition;
  }

  @Override
  public TypeInformation<Event> getProducedType() {
    return Event.TYPE;
  }

  @Override
  public Reader<Event> createReader(Configuration configuration, FSDataInputStream in) {
    return new Reader<>() {
      private final byte[] buffer = new byte[1 << 16];
      private int start;
      private int end;
      private long line;

      @Override
      public Event read() throws IOException {
        do {
          for (int at = start; at < end; at++) {
            if (buffer[at] != '\n') continue;
            Event event = EventParser.parse(buffer, start, at, partition, ++line);
            start = at + 1;
            return event;
          }
        } while (refill());
        if (start < end) throw new IOException("line " + (line + 1) + " is unfinished or too long");
        return null;
      }

      private boolean refill() throws IOException {
        System.arraycopy(buffer, start, buffer, 0, end - start);
        end -= start;
        start = 0;
        int count = in.read(buffer, end, buffer.length - end);
        end += Math.max(count, 0);
        return count > 0;
      }

      @Override
      public void close() throws IOException {
        in.close();
      }
    };
  }
}
