#include "runtime/land/stored_rows.hpp"

#include <fmt/format.h>
#include <charconv>

#include "base/json_text.hpp"
#include "connectors/parquet/parquet_reader.hpp"
#include "formats/record_decoder.hpp"

namespace tidegate {
namespace {

class FileInMemory final : public RandomAccessInput {
 public:
  explicit FileInMemory(std::string_view content) : content_(content) {}
  std::uint64_t size() const override { return content_.size(); }
  void read(std::uint64_t offset, std::size_t count, char* out) override {
    content_.copy(out, count, offset);
  }

 private:
  std::string_view content_;
};

}  // namespace

StoredRows::StoredRows(const Plan& plan, const FinalizePlan& table, const TableRowEncoder& encoder)
    : table_(table),
      own_time_(fields_.want(encoder.own_time_column())),
      time_(fields_.want(encoder.time_column())),
      slice_(fields_.want(table.land ? plan.sources[*table.land].slice : "")),
      partition_(fields_.want("_partition")),
      position_(fields_.want("_position")) {}

void StoredRows::add(std::string_view object, const StoredFileName& file, Bytes& block) {
  if (fields_.read(object) != nullptr)
    throw Failure(fmt::format("{} has a row that cannot be read", file.path));
  // Another writer's row may have no time of its own, and is then in no span.
  const EventTime own_time = times_.read(scalar_text(fields_[own_time_])).value_or(EventTime::max());
  const EventTime time =
      file.partition.finite() ? file.partition : times_.read(scalar_text(fields_[time_])).value_or(own_time);
  const auto number_in = [&](FieldId field) {
    std::int64_t number = 0;
    std::from_chars(fields_[field].begin(), fields_[field].end(), number);
    return number;
  };
  append_table_row(block, {.kind = TableRow::Kind::stored,
                           .time = time,
                           .own_time = own_time,
                           .origin = fields_[position_].empty() ? "" : "log",
                           .partition = static_cast<std::uint32_t>(number_in(partition_)),
                           .position = number_in(position_),
                           .slice = fields_[slice_].empty() ? "" : key_text(fields_[slice_]),
                           .text = object});
}

Bytes StoredRows::read(const StoredFileName& file, const std::string& content) {
  Bytes block;
  if (!table_.is_parquet) {
    const Bytes padded(content);
    for (std::string_view rest = padded.view(); !rest.empty();) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(rest.size(), line.size() + 1));
      add(line, file, block);
    }
    return block;
  }
  FileInMemory input(content);
  ParquetReader reader(input,
                       {.name = file.path, .record_bytes = std::size_t{64} << 20U, .is_among_few = true}, 0);
  const SourcePlan source;
  Projection projection;
  projection.wants_events = true;
  for (RecordDecoder decoder(source, projection); !reader.ended();) {
    const RecordBatch records = decoder.decode(reader.read(std::size_t{1} << 20U, Position{0}));
    for (std::size_t row = 0; row < records.size(); ++row)
      add(records.frames[row].reject_reason.size == 0 ? records.event(row) : "?", file, block);
  }
  return block;
}

}  // namespace tidegate
