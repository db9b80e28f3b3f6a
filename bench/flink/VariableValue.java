import java.io.IOException;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.apache.flink.types.CopyableValue;

/** A value that serializes itself, to a length that varies. */
public interface VariableValue<T> extends CopyableValue<T> {
  @Override
  default int getBinaryLength() {
    return -1;
  }

  @Override
  default void copy(DataInputView in, DataOutputView out) throws IOException {
    read(in);
    write(out);
  }
}
