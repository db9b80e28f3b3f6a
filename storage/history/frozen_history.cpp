#include "storage/history/frozen_history.hpp"

namespace tidegate {

FrozenHistory::FrozenHistory(const Topology& topology, const RowSet& rows, std::unique_ptr<History> base)
    : History(topology, rows),
      base_(std::move(base)),
      base_keys_(base_->keys()),
      copies_(make_history(topology, rows)) {
  count_added(base_->rows());
  base_->visit_truncations([&](const RowView& row) { copies_->add(row, {}); });
  copies_->finish_adding();
}

void FrozenHistory::copy(std::uint64_t hash, std::string_view key) {
  if (copied_.contains(key)) return;
  copied_.emplace(key);
  base_->visit_key(hash, key, [&](const RowView& row) { copies_->add(row, {}); });
  copies_->finish_adding();
}

void FrozenHistory::add(const RowView& row, const View& /*horizon*/) {
  if (row.stamp.op != Op::truncate) copy(row.hash, row.key);
  copies_->add(row, {});
  later_.add(row);
  count_added();
}

ReadResult FrozenHistory::read(std::size_t feature, std::uint64_t hash, std::string_view key,
                               const View& view, ReadTarget target) {
  copy(hash, key);
  return copies_->read(feature, hash, key, view, target);
}

void FrozenHistory::save(const RowVisitor& visit) const {
  const std::unique_ptr<History> whole = make_history(topology(), row_set());
  const RowVisitor add_to_whole = [&](const RowView& row) { whole->add(row, {}); };
  base_->save(add_to_whole);
  later_.for_each(add_to_whole);
  whole->finish_adding();
  whole->save(visit);
}

std::unique_ptr<History> FrozenHistory::thaw(PackedRows& later) {
  later_.for_each([&](const RowView& row) {
    base_->add(row, {});
    later.add(row);
  });
  base_->finish_adding();
  return std::move(base_);
}

}  // namespace tidegate
