#include "runtime/finalize/parquet_partitions.hpp"

#include "base/failure.hpp"
#include "base/log.hpp"
#include "connectors/parquet/table_writer.hpp"
#include "formats/flat/line_rows.hpp"
#include "runtime/finalize/partitions.hpp"

namespace tidegate {

void ParquetPartitions::write(EventTime partition) {
  const auto path_of = [&](const char* file) {
    return path_in_partition(table_.folder, partition, table_.partition, file);
  };
  const std::string path = path_of(partition_parquet_file);
  const auto lines = disk_.open_to_read(path_of(partition_lines_file));
  if (!lines || (written_[partition] == lines->size() && disk_.exists(path))) return;

  const std::string draft = path_of("_DRAFT");
  const auto writer = TableWriter::open(flat_table_of(plan_, *table_.output)->row, draft);
  LineRows rows(plan_, *table_.output);
  for_each_line_of(*lines, 0, [&](std::string_view line) {
    const std::string_view row = rows.row_of(line);
    if (row.empty())
      throw Failure(fmt::format("{} has a line that is not JSON", path_of(partition_lines_file)));
    writer->add(row);
  });
  writer->finish();
  if (!rows.first_misfit().empty()) log_warning("{}: {}", path, rows.first_misfit());
  disk_.open(draft)->sync();
  disk_.rename(draft, path);
  written_[partition] = lines->size();
}

}  // namespace tidegate
