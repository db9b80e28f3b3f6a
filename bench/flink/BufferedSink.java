import java.io.BufferedOutputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;

/** A file for each subtask, written a megabyte at a time and never synced. FileSink's row writer is far slower. */
final class BufferedSink implements Sink<Decision> {
  private static final long serialVersionUID = 1;

  private final String folder;

  BufferedSink(String folder) {
    this.folder = folder;
  }

  @Override
  public SinkWriter<Decision> createWriter(WriterInitContext context) throws IOException {
    String path = folder + "/decisions-" + context.getTaskInfo().getIndexOfThisSubtask() + ".jsonl";
    OutputStream out = new BufferedOutputStream(new FileOutputStream(path), 1 << 20);
    return new SinkWriter<>() {
      @Override
      public void write(Decision decision, Context ignored) throws IOException {
        decision.buffer[decision.size] = '\n';
        out.write(decision.buffer, 0, decision.size + 1);
      }

      @Override
      public void flush(boolean endOfInput) throws IOException {
        out.flush();
      }

      @Override
      public void close() throws IOException {
        out.close();
      }
    };
  }
}
