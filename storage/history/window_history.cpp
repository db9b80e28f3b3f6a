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
    Annex& annex = annex_of(block);
    const auto late = annex.late.emplace(LogPlace{row.stamp.partition, row.stamp.position},
                                         Version{row.stamp, Payload(row.payload)});
    annex.late_indexes.for_each(
        [&](SpanIndex& index, Sight sight) { index_late(index, sight, late->second); });
  }

  void prune(const Horizon& horizons) override {
    table_.erase_if([&](std::uint64_t /*hash*/, RowBlock& block) {
      const View horizon = horizons.of(block.key());
      if (Annex* annex = find_annex(block)) settle_late(block, *annex, horizon);
      drop_old(block, horizon);
      block.shrink();
      const Annex* annex = find_annex(block);
      if (annex != nullptr && annex->many.empty() && annex->late.empty() && !annex->folded) free_annex(block);
      return block.marks().empty() && block.notes().annex == 0;
    });
  }

  ReadResult look_up(std::uint64_t hash, std::string_view key, const View& view, Bytes& out) override {
    const RowBlock* block = table_.find(hash, key);
    Annex* annex = block == nullptr ? nullptr : find_annex(*block);
    aggregator_.start(annex == nullptr ? nullptr : annex->folded.get());
    if (block != nullptr) aggregator_.add(*block, view.first, view.last);
    if (annex != nullptr) {
      annex->many.fold(view.first, view.last, aggregator_);
      if (!annex->late.empty()) fold_late(*annex, view);
    }
    return {aggregator_.finish(out).newest, aggregator_.is_partial()};
  }

  Stamp newest(std::uint64_t hash, std::string_view key) const override {
    const RowBlock* block = table_.find(hash, key);
    if (block == nullptr) return {};
    EventTime time = block->marks().empty() ? EventTime::min() : block->marks().back().time;
    const Annex* annex = find_annex(*block);
    if (annex == nullptr) return {time};
    time = std::max({time, annex->many.newest(), annex->folded ? annex->folded->summary.newest : time});
    for (const auto& [place, row] : annex->late) time = std::max(time, row.stamp.time);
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
  struct Annex {
    std::unique_ptr<FoldedRows> folded;
    /// Apart, since a read may cover their time and still not see them.
    absl::btree_multimap<LogPlace, Version> late;
    SummaryTree many;  ///< Unless it is empty, the block is.
    LazyIndexes<SpanIndex> late_indexes;
  };

  Annex* find_annex(const RowBlock& block) const {
    return block.notes().annex == 0 ? nullptr : annexes_[block.notes().annex - 1].get();
  }

  void visit_block(const RowBlock& block, const RowVisitor& visit) const {
    const auto visit_on_time = [&](EventTime time, std::string_view cells) {
      visit({{time, time}, 0, block.key(), cells});
    };
    const Annex* annex = find_annex(block);
    if (annex != nullptr && annex->folded) {
      Bytes packed;
      Packer out(packed);
      annex->folded->pack(out);
      visit({{.op = Op::folded}, 0, block.key(), packed.view()});
    }
    for (const RowBlock::Mark& mark : block.marks()) visit_on_time(mark.time, block.bytes(mark));
    if (annex == nullptr) return;
    annex->many.for_each(visit_on_time);
    for (const auto& [place, row] : annex->late) visit({row.stamp, 0, block.key(), row.payload.view()});
  }

  Annex& annex_of(RowBlock& block) {
    std::uint32_t& number = block.notes().annex;
    if (number == 0) number = annexes_.add(std::make_unique<Annex>()) + 1;
    return *annexes_[number - 1];
  }

  void free_annex(RowBlock& block) { annexes_.take(std::exchange(block.notes().annex, 0) - 1); }

  FoldedRows& folded_of(RowBlock& block) {
    std::unique_ptr<FoldedRows>& folded = annex_of(block).folded;
    if (!folded) {
      folded = std::make_unique<FoldedRows>(aggregator_.columns().size());
      count_added();
    }
    return *folded;
  }

  void add_on_time(RowBlock& block, EventTime time, std::string_view cells, const View& horizon) {
    constexpr std::size_t most_in_block = 64;
    constexpr std::size_t rows_between_drops = 16;
    if (Annex* annex = find_annex(block); annex != nullptr && !annex->many.empty()) {
      annex->many.add({time}, time, cells);
      if (annex->many.size() % rows_between_drops == 0) drop_old(block, horizon);
      return;
    }
    if (!block.has_room(cells.size()) || block.marks().size() == most_in_block) drop_old(block, horizon);
    if (block.marks().size() == most_in_block) {
      SummaryTree& many = annex_of(block).many;
      for (const RowBlock::Mark& mark : block.marks()) many.add({mark.time}, mark.time, block.bytes(mark));
      block.drop(0, most_in_block);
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
    Annex* annex = find_annex(block);
    if (annex != nullptr)
      count_dropped(annex->many.drop_up_to(last, forgets_ ? SummaryTree::Visitor() : fold));
    const std::size_t count = block.count_up_to(last);
    if (!forgets_) {
      // A folded summary is larger than a few rows.
      constexpr std::size_t worth_folding = 8;
      if ((annex == nullptr || !annex->folded) && count < worth_folding) return;
      for (const RowBlock::Mark& mark : block.marks().first(count)) fold(mark.time, block.bytes(mark));
    }
    block.drop(0, count);
    count_dropped(count);
  }

  /// A late row that every read to come sees is like any other.
  void settle_late(RowBlock& block, Annex& annex, const View& horizon) {
    const std::size_t settled = absl::erase_if(annex.late, [&](const auto& late) {
      const Version& row = late.second;
      if (!horizon.sees(row.stamp)) return false;
      add_on_time(block, row.stamp.time, row.payload.view(), horizon);
      count_forgotten();  // When it became visible is no longer known.
      return true;
    });
    if (settled > 0) annex.late_indexes = {};
  }

  void index_late(SpanIndex& index, Sight sight, const Version& row) const {
    index.add({first_seen(row.stamp, sight), last_counted(feature_, row.stamp.time)}, row.stamp.time,
              row.payload.view());
  }

  void fold_late(Annex& annex, const View& view) {
    const auto fill = [&](SpanIndex& index, Sight sight) {
      for (const auto& [place, row] : annex.late) index_late(index, sight, row);
    };
    const std::size_t worth = aggregator_.needs_rows() ? 0 : annex.late.size();
    if (SpanIndex* index = annex.late_indexes.for_read(feature_, view, worth, fill)) {
      index->fold(view.last, aggregator_);
      if (view.has_own_log()) fold_own_log(annex, view);
      return;
    }
    for (const auto& [place, row] : annex.late) {
      if (row.stamp.time >= view.first && view.sees(row.stamp))
        aggregator_.add(row.stamp.time, row.payload.view());
    }
  }

  /// Adds the rows that only the trigger's own log shows. They are the last before it, since within a
  /// partition visible-from never goes back.
  void fold_own_log(const Annex& annex, const View& view) {
    for (auto late = annex.late.upper_bound({view.own_partition, view.own_position});
         late != annex.late.begin();) {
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
  Slots<std::unique_ptr<Annex>> annexes_;  ///< A block notes its annex's number plus 1, or 0 for none.
};

}  // namespace

std::unique_ptr<History> make_window_history(const FeaturePlan& feature) {
  return std::make_unique<WindowHistory>(feature);
}

}  // namespace tidegate
