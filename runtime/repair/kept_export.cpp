#include "runtime/repair/kept_export.hpp"

#include <absl/container/flat_hash_map.h>

#include "actors/source/source_schema.hpp"
#include "base/pack_fields.hpp"
#include "storage/checkpoint/redeployment.hpp"

namespace tidegate {
namespace {

constexpr std::size_t export_block_bytes = std::size_t{256} << 10U;

std::string export_stream_name(const std::string& source, std::size_t slice, bool of_records) {
  return stream::name(export_stream, 2 * slice + (of_records ? 1 : 0), source);
}

/// Lists the live view's exports, and then the standby view's.
template <class Saved>
auto all_exports(Saved& saved) {
  std::vector<decltype(saved.live.exports.data())> all;
  for (auto* view : {&saved.live, &saved.standby}) {
    for (auto& one : view->exports) all.push_back(&one);
  }
  return all;
}

}  // namespace

std::optional<SavedExports> SavedExports::read(const SavedState& saved, const std::string& source,
                                               std::size_t slice) {
  std::optional<SavedExports> found;
  saved.read(export_stream_name(source, slice, false),
             [&](std::string_view block) { found = unpacked<SavedExports>(block); });
  return found;
}

StreamWrite SavedExports::write(const std::string& source, std::size_t slice) const {
  return replace_stream(export_stream_name(source, slice, false), packed(*this));
}

// The two views share most of their exports, so shared records are saved once. Each block begins with its
// export's index, and then the index of the first export that has the same records. Only the blocks of that
// first export hold records.
StreamWrite SavedExports::write_records(const std::string& source, std::size_t slice) const {
  StreamWrite write{export_stream_name(source, slice, true), true};
  absl::flat_hash_map<const void*, std::size_t> first_indexes;
  const auto all = all_exports(*this);
  for (std::size_t export_index = 0; export_index < all.size(); ++export_index) {
    const std::size_t first =
        first_indexes.try_emplace(all[export_index]->records.get(), export_index).first->second;
    Packer(write.blocks.emplace_back()).count(export_index).count(first);
    if (first != export_index) continue;
    for (const ExportRecord& record : *all[export_index]->records) {
      if (write.blocks.back().size() >= export_block_bytes)
        Packer(write.blocks.emplace_back()).count(export_index).count(first);
      Packer out(write.blocks.back());
      pack_value(out, record);
    }
  }
  return write;
}

void SavedExports::read_records(const SavedState& saved, const std::string& source, std::size_t slice) {
  constexpr const char* damaged = "the state is damaged: a repair's export does not match its records";
  const auto all = all_exports(*this);
  std::vector<std::shared_ptr<std::vector<ExportRecord>>> records(all.size());
  saved.read(export_stream_name(source, slice, true), [&](std::string_view block) {
    Unpacker in(block);
    const std::size_t export_index = in.count();
    const std::size_t first = in.count();
    if (export_index >= all.size() || first > export_index) throw Failure(damaged);
    if (!records[first]) records[first] = std::make_shared<std::vector<ExportRecord>>();
    all[export_index]->records = records[first];
    while (!in.done()) {
      ExportRecord& record = records[first]->emplace_back();
      unpack_value(in, record);
      if (record.change > ChangeKind::erase_old_key) throw Failure(damaged);
    }
  });
  const auto has_no_key = [](const EntityRule& rule) { return rule.key.empty(); };
  for (const KeptExport* one : all) {
    if (!one->records || (one->rules.empty() && !one->span) || std::ranges::any_of(one->rules, has_no_key))
      throw Failure(damaged);
  }
}

std::uint64_t row_digest(const RowView& row) {
  auto digest = static_cast<std::uint64_t>(row.stamp.time.nanos) + (row.stamp.op == Op::put ? 0 : 1);
  for (const std::string_view part : {row.key, row.identity, row.payload})
    digest = XXH3_64bits_withSeed(part.data(), part.size(), digest);
  return digest;
}

std::size_t for_each_row(const Topology& topology, std::size_t source, const Chunk& chunk,
                         const RowSetVisitor& visit) {
  const SourceSchema schema(topology, source);
  const SourceBatch batch = schema.evaluate(schema.make_decoder().decode(chunk), 0);
  Selection rows;
  for (std::uint32_t row = 0; row < batch.size(); ++row) {
    const SourceBatch::Flags flags = batch.flags[row];
    if (!flags.is_faulty && !flags.is_watermark && flags.op != Op::truncate) rows.push_back(row);
  }
  for (std::size_t index = 0; index < schema.row_makers().size(); ++index) {
    for (const RowBatch& made : schema.row_makers()[index].make(batch, rows))
      made.for_each([&](const RowView& row) { visit(index, row); });
  }
  return batch.faults.size();
}

Chunk chunk_of(const RecordBatch& records) {
  Chunk chunk{.frames = records.frames};
  for (std::size_t row = 0; row < records.size(); ++row) {
    Frame& frame = chunk.frames[row];
    frame.text = chunk.bytes.append(records.text(row));
    for (Span* span : {&frame.reject_reason, &frame.envelope})
      *span = chunk.bytes.append(records.bytes[*span]);
  }
  return chunk;
}

void for_each_chunk(const std::vector<ExportRecord>& records,
                    const std::function<void(const Chunk&)>& visit) {
  Chunk chunk;
  std::int64_t position = first_export_position;
  for (const ExportRecord& record : records) {
    chunk.frames.push_back({.position = {position++},
                            .text = chunk.bytes.append(record.text),
                            .envelope = chunk.bytes.append(record.envelope),
                            .change = record.change,
                            .time = record.time});
    if (chunk.bytes.size() >= export_block_bytes || &record == &records.back())
      visit(std::exchange(chunk, {}));
  }
}

}  // namespace tidegate
