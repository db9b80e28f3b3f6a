#pragma once

#include <absl/container/inlined_vector.h>

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "storage/history/block_table.hpp"
#include "storage/history/history.hpp"
#include "storage/history/key_timelines.hpp"
#include "storage/history/late_window_rows.hpp"
#include "storage/history/range_index.hpp"
#include "storage/history/reached_caps.hpp"
#include "storage/history/slots.hpp"
#include "storage/history/window_block.hpp"

namespace tidegate {

/// Adds, prunes and saves the rows of an append source, in a block for each key. window_history.cpp reads
/// them.
class KeptWindows : public History {
 public:
  KeptWindows(const Topology& topology, const RowSet& rows);

  void prefetch(std::span<const std::uint64_t> hashes) const final { table_.expect(hashes); }
  void add_all(const RowBatch& rows, const View& horizon) final;
  [[gnu::noinline]] void add(const RowView& row, const View& horizon) final;
  void prune(const Horizon& horizons) final;
  Stamp newest(std::uint64_t hash, std::string_view key) const final;
  void save(const RowVisitor& visit) const final;
  void visit_key(std::uint64_t hash, std::string_view key, const RowVisitor& visit) const final;
  std::size_t keys() const final { return table_.size(); }

 protected:
  struct AccumulatedIndex {
    std::size_t column;
    AccumulatorPlan plan;
    RangeIndex<AccumulatedColumn> index;
  };
  /// What few keys have.
  struct Overflow {
    std::unique_ptr<Summary>
        folded;  ///< The rows that every read to come includes, for features with no window.
    LateWindowRows late;
    /// For each column, once a read has covered many rows.
    absl::InlinedVector<RangeIndex<TotalsColumn>, 1> totals;
    std::vector<AccumulatedIndex> accumulated;
    std::unique_ptr<KeyTimelines> timelines;
    ReachedCaps caps;
  };

  /// Says that some keys may get timelines, which have to see each row that is added.
  void expect_timelines() { has_timelines_ = true; }
  /// Gives each block room for so many more sliding totals, and returns the number of the first.
  std::size_t add_slides(std::size_t count) { return std::exchange(slides_, slides_ + count); }

  [[gnu::always_inline]] WindowBlock* find_block(std::uint64_t hash, std::string_view key) {
    return table_.find(hash, key);
  }
  Overflow* find_overflow(const WindowBlock& block) const {
    return block.overflow() == 0 ? nullptr : overflows_[block.overflow() - 1].get();
  }
  Overflow& overflow_of(const WindowBlock& block);
  std::size_t first_to_sort(const WindowBlock& block) const { return block.first_to_sort(ties_); }
  void sort(WindowBlock& block, std::size_t first_changed) const;

 private:
  Summary& folded_of(const WindowBlock& block);
  [[gnu::noinline]] void forget_ranges(const WindowBlock& block, std::size_t from) const;
  [[gnu::noinline]] void make_room(WindowBlock& block, std::size_t heap_bytes, const View& horizon);
  void note_added(const WindowBlock& block, std::size_t place) const;
  void add_on_time(WindowBlock& block, const Stamp& stamp, std::string_view cells, std::size_t heap_bytes,
                   const View& horizon);
  /// A revision takes room, and only `first` and `last` look at it.
  Stamp kept_of(Stamp stamp) const;
  /// The time up to which no feature needs to tell rows apart any more.
  EventTime last_needless(const View& horizon);
  /// Drops the rows that no window reaches any more. They are folded if a feature counts all rows for ever.
  void drop_old(WindowBlock& block, const View& horizon);
  /// A late row that every read to come sees is like any other.
  void settle_late(WindowBlock& block, Overflow& overflow, const View& horizon);
  void visit_block(std::uint64_t hash, const WindowBlock& block, Bytes& cells, const RowVisitor& visit) const;

  std::vector<AccumulatorPlan> folding_;
  bool keeps_all_rows_;  ///< A quantile counts rows for ever.
  bool keeps_revisions_;
  TieOrder ties_;
  bool folds_;  ///< One of the features counts rows for ever.
  bool has_timelines_ = false;
  std::size_t slides_ = 0;  ///< How many a block has, if any.
  EventTime needless_for_;  ///< The last horizon that `last_needless` was asked about.
  EventTime needless_;
  BlockPool pool_;
  BlockTable<WindowBlock> table_;
  Slots<std::unique_ptr<Overflow>> overflows_;  ///< A block notes its number here plus 1, or 0 for none.
  Bytes spare_;
};

}  // namespace tidegate
