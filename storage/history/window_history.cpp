#include <absl/container/btree_map.h>

#include <memory>
#include <vector>

#include "storage/aggregate/span_index.hpp"
#include "storage/aggregate/summary_tree.hpp"
#include "storage/history/block_table.hpp"
#include "storage/history/history.hpp"
#include "storage/history/lazy_indexes.hpp"
#include "storage/history/slots.hpp"
#include "storage/history/versions.hpp"

namespace tidegate {
namespace {

/// For aggregates over an append source. A key's rows are in its block, as cells, until they are too many
/// to visit.
class WindowHistory final : public History {
 public:
  explicit WindowHistory(const FeaturePlan& feature)
      : feature_(feature), aggregator_(feature), forgets_(forgets(feature)) {}

  void prefetch(std::span<const std::uint64_t> hashes) const override { table_.expect(hashes); }

  void add(const RowView& row, const View& horizon) override {
    const bool is_folded = row.stamp.op == Op::folded;
    RowBlock& block = table_.find_or_add(row.hash, row.key, is_folded ? 0 : row.payload.size());
    if (is_folded) {
      Unpacker in(row.payload);
      return folded_of(block).unpack(in);
    }
    count_added();
    if (row.stamp.visible <= row.stamp.time) return add_on_time(block, row.stamp.time, row.payload, horizon);
    Overflow& overflow = overflow_of(block);
    const auto late = overflow.late.emplace(LogPlace{row.stamp.partition, row.stamp.position},
                                            Version{row.stamp, Payload(row.payload)});
    overflow.late_indexes.for_each(
        [&](SpanIndex& index, ReadScope scope) { index_late(index, scope, late->second); });
  }

  void prune(const Horizon& horizons) override {
    table_.erase_if([&](std::uint64_t /*hash*/, RowBlock& block) {
      const View horizon = horizons.of(block.key());
      if (Overflow* overflow = find_overflow(block)) settle_late(block, *overflow, horizon);
      drop_old(block, horizon);
      block.shrink();
      const Overflow* overflow = find_overflow(block);
      if (overflow != nullptr && overflow->many.empty() && overflow->late.empty() && !overflow->folded)
        free_overflow(block);
      return block.marks().empty() && block.notes().overflow == 0;
    });
  }

  ReadResult look_up(std::uint64_t hash, std::string_view key, const View& view, Bytes& out) override {
    const RowBlock* block = table_.find(hash, key);
    Overflow* overflow = block == nullptr ? nullptr : find_overflow(*block);
    aggregator_.start(overflow == nullptr ? nullptr : overflow->folded.get());
    if (block != nullptr) aggregator_.add(*block, view.first, view.last);
    if (overflow != nullptr) {
      overflow->many.fold(view.first, view.last, aggregator_);
      if (!overflow->late.empty()) fold_late(*overflow, view);
    }
    return {aggregator_.finish(out).newest, aggregator_.is_partial()};
  }

  Stamp newest(std::uint64_t hash, std::string_view key) const override {
    const RowBlock* block = table_.find(hash, key);
    if (block == nullptr) return {};
    EventTime time = block->marks().empty() ? EventTime::min() : block->marks().back().time;
    const Overflow* overflow = find_overflow(*block);
    if (overflow == nullptr) return {time};
    time =
        std::max({time, overflow->many.newest(), overflow->folded ? overflow->folded->summary.newest : time});
    for (const auto& [place, row] : overflow->late) time = std::max(time, row.stamp.time);
    return {time};
  }

  void save(const RowVisitor& visit) const override {
    table_.for_each([&](std::uint64_t /*hash*/, const RowBlock& block) { visit_block(block, visit); });
  }

  void visit_key(std::uint64_t hash, std::string_view key, const RowVisitor& visit) const override {
    if (const RowBlock* block = table_.find(hash, key)) visit_block(*block, visit);
  }

  std::size_t keys() const override { return table_.size(); }

 private:
  using LogPlace = std::pair<std::uint32_t, Position>;

  /// What few keys have.
  struct Overflow {
    std::unique_ptr<FoldedRows> folded;
    /// Apart, since a read may cover their time and still not see them.
    absl::btree_multimap<LogPlace, Version> late;
    SummaryTree many;  ///< Unless it is empty, the block is.
    LazyIndexes<SpanIndex> late_indexes;
  };

  Overflow* find_overflow(const RowBlock& block) const {
    return block.notes().overflow == 0 ? nullptr : overflows_[block.notes().overflow - 1].get();
  }

  void visit_block(const RowBlock& block, const RowVisitor& visit) const {
    const auto visit_on_time = [&](EventTime time, std::string_view cells) {
      visit({{time, time}, 0, block.key(), cells});
    };
    const Overflow* overflow = find_overflow(block);
    if (overflow != nullptr && overflow->folded) {
      Bytes packed;
      Packer out(packed);
      overflow->folded->pack(out);
      visit({{.op = Op::folded}, 0, block.key(), packed.view()});
    }
    for (const RowBlock::Mark& mark : block.marks()) visit_on_time(mark.time, block.bytes(mark));
    if (overflow == nullptr) return;
    overflow->many.for_each(visit_on_time);
    for (const auto& [place, row] : overflow->late) visit({row.stamp, 0, block.key(), row.payload.view()});
  }

  Overflow& overflow_of(RowBlock& block) {
    std::uint32_t& number = block.notes().overflow;
    if (number == 0) number = overflows_.add(std::make_unique<Overflow>()) + 1;
    return *overflows_[number - 1];
  }

  void free_overflow(RowBlock& block) { overflows_.take(std::exchange(block.notes().overflow, 0) - 1); }

  FoldedRows& folded_of(RowBlock& block) {
    std::unique_ptr<FoldedRows>& folded = overflow_of(block).folded;
    if (!folded) {
      folded = std::make_unique<FoldedRows>(aggregator_.columns().size());
      count_added();
    }
    return *folded;
  }

  void add_on_time(RowBlock& block, EventTime time, std::string_view cells, const View& horizon) {
    constexpr std::size_t max_in_block = 64;
    constexpr std::size_t rows_between_drops = 16;
    if (Overflow* overflow = find_overflow(block); overflow != nullptr && !overflow->many.empty()) {
      overflow->many.add({time}, time, cells);
      if (overflow->many.size() % rows_between_drops == 0) drop_old(block, horizon);
      return;
    }
    if (!block.has_room(cells.size()) || block.marks().size() == max_in_block) drop_old(block, horizon);
    if (block.marks().size() == max_in_block) {
      SummaryTree& many = overflow_of(block).many;
      for (const RowBlock::Mark& mark : block.marks()) many.add({mark.time}, mark.time, block.bytes(mark));
      block.drop(0, max_in_block);
      block.shrink();
      return many.add({time}, time, cells);
    }
    if (!block.has_room(cells.size())) block.make_room(cells.size());
    copy_text(block.insert(block.count_up_to(time), time, cells.size()), cells);
  }

  /// Drops the rows that no read to come counts, or else folds those that every one does.
  void drop_old(RowBlock& block, const View& horizon) {
    const EventTime last = forgets_ ? horizon.first - Duration{1} : horizon.last;
    const auto fold = [&](EventTime time, std::string_view cells) {
      folded_of(block).add(time, cells, aggregator_.columns());
    };
    Overflow* overflow = find_overflow(block);
    if (overflow != nullptr)
      count_dropped(overflow->many.drop_up_to(last, forgets_ ? SummaryTree::Visitor() : fold));
    const std::size_t count = block.count_up_to(last);
    if (!forgets_) {
      // A folded summary is larger than a few rows.
      constexpr std::size_t worth_folding = 8;
      if ((overflow == nullptr || !overflow->folded) && count < worth_folding) return;
      for (const RowBlock::Mark& mark : block.marks().first(count)) fold(mark.time, block.bytes(mark));
    }
    block.drop(0, count);
    count_dropped(count);
  }

  /// A late row that every read to come sees is like any other.
  void settle_late(RowBlock& block, Overflow& overflow, const View& horizon) {
    const std::size_t settled = absl::erase_if(overflow.late, [&](const auto& late) {
      const Version& row = late.second;
      if (!horizon.sees(row.stamp)) return false;
      add_on_time(block, row.stamp.time, row.payload.view(), horizon);
      count_forgotten();  // When it became visible is no longer known.
      return true;
    });
    if (settled > 0) overflow.late_indexes = {};
  }

  void index_late(SpanIndex& index, ReadScope scope, const Version& row) const {
    index.add({first_seen(row.stamp, scope), last_counted(feature_, row.stamp.time)}, row.stamp.time,
              row.payload.view());
  }

  void fold_late(Overflow& overflow, const View& view) {
    const auto fill = [&](SpanIndex& index, ReadScope scope) {
      for (const auto& [place, row] : overflow.late) index_late(index, scope, row);
    };
    const std::size_t worth = aggregator_.needs_rows() ? 0 : overflow.late.size();
    if (SpanIndex* index = overflow.late_indexes.for_read(feature_, view, worth, fill)) {
      index->fold(view.last, aggregator_);
      if (view.has_own_log()) fold_own_log(overflow, view);
      return;
    }
    for (const auto& [place, row] : overflow.late) {
      if (row.stamp.time >= view.first && view.sees(row.stamp))
        aggregator_.add(row.stamp.time, row.payload.view());
    }
  }

  /// Adds the rows that only the trigger's own log shows. They are the last before it, since within a
  /// partition visible-from never goes back.
  void fold_own_log(const Overflow& overflow, const View& view) {
    for (auto late = overflow.late.upper_bound({view.own_partition, view.own_position});
         late != overflow.late.begin();) {
      const Version& row = (--late)->second;
      if (row.stamp.partition != view.own_partition || row.stamp.visible <= view.visible_by) return;
      if (row.stamp.time >= view.first && row.stamp.time <= view.last)
        aggregator_.add(row.stamp.time, row.payload.view());
    }
  }

  const FeaturePlan& feature_;
  Aggregator aggregator_;
  bool forgets_;
  BlockTable table_;
  Slots<std::unique_ptr<Overflow>> overflows_;  ///< A block notes its overflow's number plus 1; 0 is none.
};

}  // namespace

std::unique_ptr<History> make_window_history(const FeaturePlan& feature) {
  return std::make_unique<WindowHistory>(feature);
}

}  // namespace tidegate
