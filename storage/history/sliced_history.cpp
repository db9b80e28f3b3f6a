#include "storage/history/sliced_history.hpp"
#include <map>
#include "storage/history/tiered_history.hpp"

namespace tidegate {

void SlicedHistory::count_rows(std::size_t before, std::size_t after) {
  before < after ? count_added(after - before) : count_dropped(before - after);
}

template <class Change>
void SlicedHistory::counting(const History& history, Change change) {
  const std::size_t rows = history.rows();
  const std::size_t dropped = history.dropped();
  keys_ -= history.keys();
  change();
  keys_ += history.keys();
  count_rows(rows, history.rows());
  if (history.dropped() != dropped) count_forgotten();
}

const History& SlicedHistory::slice(std::string_view name) const {
  const auto found = slices_.find(name);
  return found == slices_.end() ? *vacant_ : *found->second.history;
}

std::unique_ptr<History> SlicedHistory::make_slice(const View& horizon) const {
  std::unique_ptr<History> history = make_history(topology(), row_set());
  vacant_->save([&](const RowView& truncation) { history->add(truncation, horizon); });
  return history;
}

std::unique_ptr<History> SlicedHistory::replace(std::string_view name, std::unique_ptr<History> with) {
  finish_adding();
  const History& after = with ? *with : *vacant_;
  count_rows(slice(name).rows(), after.rows());
  keys_ = keys_ - slice(name).keys() + after.keys();
  auto old = slices_.extract(name);
  if (with) slices_.emplace(name, Slice{std::move(with)});
  return old ? std::move(old.mapped().history) : make_slice({});
}

void SlicedHistory::change_each(
    const std::function<void(std::string_view, std::unique_ptr<History>&)>& change) {
  finish_adding();
  for (auto& [name, slice] : slices_) {
    const std::size_t rows = slice.history->rows();
    const std::size_t dropped = slice.history->dropped();
    keys_ -= slice.history->keys();
    change(name, slice.history);
    keys_ += slice.history->keys();
    count_rows(rows, slice.history->rows());
    if (slice.history->dropped() > dropped) count_forgotten();
  }
}

bool SlicedHistory::fetch(std::size_t feature, std::uint64_t hash, std::string_view key, const View& view) {
  const auto found = slices_.find(slice_of(key, true));
  return found == slices_.end() || found->second.history->fetch(feature, hash, key, view);
}

void SlicedHistory::prefetch(std::span<const std::uint64_t> hashes) const {
  // A hash does not tell its slice, so this pays only while there is one.
  if (slices_.size() == 1) slices_.begin()->second.history->prefetch(hashes);
}

void SlicedHistory::add(const RowView& row, const View& horizon) {
  if (row.stamp.op == Op::truncate) {
    counting(*vacant_, [&] { vacant_->add(row, horizon); });
    for (auto& [name, slice] : slices_) slice.history->add(row, horizon);
    return;
  }
  const std::string_view name = slice_of(row.key, true);
  Slice& slice = slices_[name];
  if (!slice.history) {
    slice.history = make_slice(horizon);
    if (tiers_new_slices_)
      slice.history = std::make_unique<TieredHistory>(topology(), row_set(), *slice.history);
  }
  if (!std::exchange(slice.unfinished, true)) unfinished_.emplace_back(name);
  counting(*slice.history, [&] { slice.history->add(row, horizon); });
}

void SlicedHistory::finish_adding() {
  for (const std::string& name : unfinished_) {
    Slice& slice = slices_[name];
    slice.unfinished = false;
    counting(*slice.history, [&] { slice.history->finish_adding(); });
  }
  unfinished_.clear();
}

void SlicedHistory::prune_each(void (History::*pass)(const Horizon&), const Horizon& horizon) {
  for (auto next = slices_.begin(); next != slices_.end();) {
    const auto slice = next++;
    History& history = *slice->second.history;
    counting(history, [&] { (history.*pass)(horizon); });
    if (history.keys() == 0) slices_.erase(slice);
  }
}

ReadResult SlicedHistory::read(std::size_t feature, std::uint64_t hash, std::string_view key,
                               const View& view, ReadTarget target) {
  const auto found = slices_.find(slice_of(key, true));
  return (found == slices_.end() ? vacant_ : found->second.history)->read(feature, hash, key, view, target);
}

ReadResult SlicedHistory::read_with(std::size_t feature, const RowView& row, const View& view,
                                    ReadTarget target) {
  const auto found = slices_.find(slice_of(row.key, true));
  return (found == slices_.end() ? vacant_ : found->second.history)->read_with(feature, row, view, target);
}

Stamp SlicedHistory::newest(std::uint64_t hash, std::string_view key) const {
  return slice(slice_of(key, true)).newest(hash, key);
}

void SlicedHistory::save(const RowVisitor& visit) const {
  vacant_->save(visit);
  std::map<std::string_view, const History*> by_name;
  for (const auto& [name, slice] : slices_) by_name.emplace(name, slice.history.get());
  for (const auto& [name, history] : by_name) {
    history->save([&](const RowView& row) {
      if (row.stamp.op != Op::truncate) visit(row);
    });
  }
}

}  // namespace tidegate
