#include "runtime/land/table_store.hpp"

#include "connectors/parquet/table_writer.hpp"

namespace tidegate {

std::string parquet_file_of(const ColumnType& columns, const std::vector<const FileRow*>& rows) {
  const std::unique_ptr<TableWriter> writer = TableWriter::open(columns, "");
  for (const FileRow* row : rows) writer->add(row->bytes);
  return writer->finish();
}

}  // namespace tidegate
