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

void ViewStream::append(std::size_t index, const PackedRows& rows) {
  add_view_blocks(unsaved_blocks_, index, false, rows);
}

void ViewStream::save(std::span<const SliceView> view, Snapshot& snapshot) {
  StreamWrite write{name_, false, std::exchange(unsaved_blocks_, {})};
  const std::size_t appended = bytes_of(write.blocks);
  if (std::exchange(is_invalid_, false) || appended > appendable_bytes_) {
    write.replace = true;
    write.blocks.clear();
    for (std::size_t index = 0; index < view.size(); ++index)
      add_view_blocks(write.blocks, index, true, view[index].save());
    constexpr std::size_t slack = std::size_t{64} << 10U;
    appendable_bytes_ = bytes_of(write.blocks) + slack;
  } else {
    appendable_bytes_ -= appended;
  }
  if (write.replace || !write.blocks.empty()) snapshot.push_back(std::move(write));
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
