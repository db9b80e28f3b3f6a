// The half of libtidegate_parquet.so that writes.

#include "connectors/parquet/file_writer.hpp"
#include "connectors/parquet/stream_writer.hpp"

namespace tidegate {

extern "C" [[gnu::visibility("default")]] TableWriter* tidegate_open_table_writer(const ColumnType& row,
                                                                                  const std::string& path) {
  if (path == "-") return new ArrowStreamWriter(row);
  return new ParquetFileWriter(row, path);
}

}  // namespace tidegate
