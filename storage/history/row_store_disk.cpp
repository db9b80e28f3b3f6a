#include <map>

#include "base/pack.hpp"
#include "storage/checkpoint/row_codec.hpp"
#include "storage/history/frozen_history.hpp"
#include "storage/history/row_store.hpp"
#include "storage/history/sliced_history.hpp"
#include "storage/history/tiered_history.hpp"

namespace tidegate {

// How a row store keeps its history within the memory that it may take.

void RowStore::change_slices(const std::function<void(std::string_view, std::unique_ptr<History>&)>& change) {
  if (row_set_.layout.sliced) return static_cast<SlicedHistory&>(*history_).change_each(change);
  history_->finish_adding();
  change({}, history_);
}

void RowStore::for_each_run(
    const std::function<void(std::string_view, std::uint32_t, const ColdRun&)>& visit) {
  // By name, so that a seed gives one state.
  std::map<std::string, const TieredHistory*> slices;
  change_slices([&](std::string_view name, const std::unique_ptr<History>& slice) {
    const auto* frozen = dynamic_cast<const FrozenHistory*>(slice.get());
    if (const auto* tiered =
            dynamic_cast<const TieredHistory*>(frozen != nullptr ? &frozen->base() : slice.get()))
      slices.emplace(name, tiered);
  });
  for (const auto& slice : slices) {
    slice.second->ranges().for_each_run(
        [&](std::uint32_t first_order, const ColdRun& run) { visit(slice.first, first_order, run); });
  }
}

void RowStore::note_size(std::size_t rows, std::size_t text_bytes) {
  size_.note(rows, text_bytes);
  if (is_on_disk_) fresh_bytes_ += rows * FreshRows::row_overhead + text_bytes;
}

void RowStore::make_room() {
  memory_.set(is_on_disk_ ? fresh_bytes_ : size_.of(history_->keys(), history_->rows()));
  // More would hold the shard up for long when they are written, and again at a start.
  constexpr std::uint64_t most_fresh_bytes = std::uint64_t{32} << 20U;
  if (frozen_ == 0 && (memory_.is_over() || fresh_bytes_ > most_fresh_bytes)) write_to_disk();
}

void RowStore::make_room_now_and_then() {
  constexpr std::size_t rows_between = 256;
  if (++unchecked_rows_ % rows_between != 0) return;
  make_room();
  if (is_on_disk_) merge_if_due();
}

void RowStore::write_to_disk() {
  if (!std::exchange(is_on_disk_, true))
    pruning([&] {
      history_->finish_adding();
      history_->prune_all(views_);
    });
  if (row_set_.layout.sliced) static_cast<SlicedHistory&>(*history_).tier_new_slices();
  change_slices([&](std::string_view /*name*/, std::unique_ptr<History>& slice) {
    if (auto* tiered = dynamic_cast<TieredHistory*>(slice.get())) return tiered->write_fresh_rows();
    slice = std::make_unique<TieredHistory>(topology_, row_set_, *slice);
  });
  fresh_bytes_ = 0;
  memory_.set(0);
  ++writes_to_disk_;
  are_runs_unsaved_ = may_merge_ = true;
  if (!durable_) return;
  journal_.start_anew();
  const RowVisitor add_to_journal = [&](const RowView& row) { journal_.add(row); };
  save_others(add_to_journal);
  history_->visit_truncations(add_to_journal);
}

void RowStore::merge_if_due() {
  // Rows also expire where none come.
  constexpr Duration expiry_step = std::chrono::minutes{10};
  may_merge_ |= views_.common.first.finite() && views_.common.first > merged_for_ + expiry_step;
  if (!may_merge_ || frozen_ > 0) return;
  merged_for_ = views_.common.first;
  constexpr std::uint64_t bytes_at_once = std::uint64_t{1} << 20U;
  std::uint64_t allowance = bytes_at_once;
  pruning([&] {
    change_slices([&](std::string_view /*name*/, const std::unique_ptr<History>& slice) {
      auto* tiered = dynamic_cast<TieredHistory*>(slice.get());
      if (tiered != nullptr && allowance > 0) tiered->merge(views_, allowance);
    });
  });
  may_merge_ = allowance == 0;
  are_runs_unsaved_ |= allowance < bytes_at_once;
}

void RowStore::save_runs(Snapshot& snapshot) {
  if (!std::exchange(are_runs_unsaved_, false)) return;
  std::vector<NumberedStreams::Entry> entries;
  // A slice that a repair has swapped in has all its rows in the journal, whatever it keeps on disk.
  for_each_run([&](std::string_view slice, std::uint32_t first_order, const ColdRun& run) {
    Bytes note;
    Packer(note).text(slice).count(first_order);
    if (is_on_disk_) entries.push_back({run.stream(), std::string(note.view())});
  });
  const std::shared_ptr<MemoryBudget>& budget = topology_.options.memory;
  runs_.save(snapshot, entries, budget ? budget->scratch() : nullptr);
  // The merges may have pruned since the journal began.
  if (is_on_disk_) journal_.add({{.time = dropped_before_, .visible = dropped_before_, .op = Op::horizon}});
}

bool RowStore::restore_runs(const SavedState& saved, bool wanted, const RowVisitor& take) {
  are_runs_unsaved_ = true;
  const std::shared_ptr<MemoryBudget>& budget = topology_.options.memory;
  const std::shared_ptr<ScratchFile> scratch = budget ? budget->scratch() : std::make_shared<ScratchFile>("");
  struct SavedRun {
    std::string slice;
    std::uint32_t first_order;
    ColdRanges::Run run;
  };
  std::vector<SavedRun> runs;
  std::uint64_t memory_bytes = 0;
  runs_.restore(saved, [&](const std::string& /*name*/, std::string_view note) {
    Unpacker in(note);
    const ColdRun& run =
        *runs.emplace_back(SavedRun{std::string(in.text()), static_cast<std::uint32_t>(in.count()),
                                    std::make_shared<const ColdRun>(runs_.adopt(saved, scratch))})
             .run;
    memory_bytes += size_.of(run.keys(), run.totals().rows) + run.bytes();
  });
  if (runs.empty()) return false;
  const std::size_t stores = topology_.row_sets.size() * topology_.options.shards;
  if (wanted || !budget || 2 * memory_bytes * stores < budget->share(MemoryUse::rows)) {
    for (const SavedRun& one : runs) {
      for (ColdRun::Cursor cursor(*one.run); !cursor.done(); cursor.next())
        for_each_row(cursor.entry().rows, take);
    }
    return true;
  }
  is_on_disk_ = may_merge_ = true;
  if (row_set_.layout.sliced) static_cast<SlicedHistory&>(*history_).tier_new_slices();
  for (auto next = runs.begin(); next != runs.end();) {
    const std::string& slice = next->slice;
    auto tiered = std::make_unique<TieredHistory>(topology_, row_set_, *make_history(topology_, row_set_));
    for (; next != runs.end() && next->slice == slice; ++next) tiered->attach(next->first_order, next->run);
    exchange_slice(slice, std::move(tiered));
  }
  return false;
}

}  // namespace tidegate
