#include "runtime/repair/view_stream.hpp"

#include <utility>

#include "base/failure.hpp"
#include "storage/history/row_check.hpp"

namespace tidegate {
namespace {

std::size_t bytes_of(const std::vector<Bytes>& blocks) {
  std::size_t bytes = 0;
  for (const Bytes& block : blocks) bytes += block.size();
  return bytes;
}

}  // namespace

void add_view_blocks(std::vector<Bytes>& blocks, std::size_t index, bool is_saved, const PackedRows& rows) {
  for (const Bytes& block : rows.blocks())
    Packer(blocks.emplace_back()).count(index).flag(is_saved).text(block.view());
}

void ViewStream::append(std::size_t index, const PackedRows& rows, bool is_saved) {
  add_view_blocks(unsaved_blocks_, index, is_saved, rows);
  appended_bytes_ += bytes_of(rows.blocks());
}

void ViewStream::replace(std::vector<Bytes> blocks) {
  resume(bytes_of(blocks), 0);
  unsaved_blocks_ = std::move(blocks);
  replaces_ = true;
}

void ViewStream::resume(std::size_t copy_bytes, std::size_t appended_bytes) {
  copy_bytes_ = copy_bytes;
  appended_bytes_ = appended_bytes;
}

void ViewStream::save(Snapshot& snapshot) {
  if (replaces_ || !unsaved_blocks_.empty())
    snapshot.push_back({name_, std::exchange(replaces_, false), std::exchange(unsaved_blocks_, {})});
}

StreamWrite write_view(std::string stream, std::span<const PackedRows> row_sets) {
  StreamWrite write{std::move(stream), true};
  for (std::size_t index = 0; index < row_sets.size(); ++index)
    add_view_blocks(write.blocks, index, true, row_sets[index]);
  return write;
}

StoredView read_view(const SavedState& saved, const std::string& stream, const RepairScope& scope) {
  const std::size_t row_sets = scope.row_sets.size();
  StoredView view{std::vector<PackedRows>(row_sets), std::vector<PackedRows>(row_sets)};
  saved.read(stream, [&](std::string_view block) {
    Unpacker in(block);
    const std::size_t index = in.count();
    if (index >= row_sets) throw Failure("the state is damaged: a repair has rows of an unknown feature");
    PackedRows& rows = (in.flag() ? view.saved : view.since)[index];
    rows.add_block(Bytes(in.text()));
  });
  for (std::size_t index = 0; index < row_sets; ++index) {
    RowCheck check(scope.topology, scope.rows(index));
    for (const PackedRows* rows : {&view.saved[index], &view.since[index]})
      rows->for_each([&](const RowView& row) { check.check_row(row); });
  }
  return view;
}

}  // namespace tidegate
