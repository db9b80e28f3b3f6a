#include "storage/history/cold_ranges.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "storage/checkpoint/row_codec.hpp"
#include "storage/history/run_order.hpp"

namespace tidegate {
namespace {

/// A range with more runs is merged, since the read of a key may take a page from each.
constexpr std::size_t most_runs = 6;

std::uint64_t bytes_of(std::span<const ColdRanges::Run> runs) {
  std::uint64_t bytes = 0;
  for (const ColdRanges::Run& run : runs) bytes += run->bytes();
  return bytes;
}

ColdRun::Totals totals_of(std::span<const ColdRanges::Run> runs) {
  ColdRun::Totals all;
  for (const ColdRanges::Run& run : runs)
    all = {all.rows + run->totals().rows, std::max(all.newest, run->totals().newest)};
  return all;
}

/// Visits the entries of all runs by their order, and those of one order oldest first. `visit(entry,
/// is_alone)` is told if no other has its order.
template <class Visit>
void for_each_entry(std::span<const ColdRanges::Run> runs, Visit visit) {
  constexpr std::uint64_t past_all = std::uint64_t{1} << 32U;
  std::vector<ColdRun::Cursor> cursors;
  std::vector<std::uint64_t> orders;
  cursors.reserve(runs.size());
  for (const ColdRanges::Run& run : runs)
    orders.push_back(cursors.emplace_back(*run).done() ? past_all : cursors.back().entry().order);
  for (std::uint64_t last = past_all; !runs.empty();) {
    const auto least = std::ranges::min_element(orders);
    if (*least == past_all) return;
    ColdRun::Cursor& cursor = cursors[static_cast<std::size_t>(least - orders.begin())];
    visit(cursor.entry(), std::exchange(last, *least) != *least && cursor.is_last_of_order() &&
                              std::ranges::count(orders, *least) == 1);
    cursor.next();
    *least = cursor.done() ? past_all : cursor.entry().order;
  }
}

/// A queue of sorted entries that have one row each.
class LoneRows {
 public:
  /// Returns false, and does not take it, if the entry has more.
  bool add(const ColdEntry& entry) {
    PackedRowDecoder rows(entry.rows);
    const EventTime visible = rows.next().stamp.visible;
    if (!rows.done()) return false;
    bytes_.commit(store(bytes_.room(sizeof visible), visible));
    entry.append_to(bytes_);
    return true;
  }
  bool is_full() const { return bytes_.size() >= std::size_t{128} << 10U; }

  /// Calls `take(entry, visible)` for those before this order.
  template <class Take>
  void take_before(std::uint64_t order, Take take) {
    while (taken_ < bytes_.size()) {
      std::string_view rest = bytes_.view().substr(taken_ + sizeof(EventTime));
      const ColdEntry entry = ColdEntry::take(rest);
      if (entry.order >= order) return;
      take(entry, load<EventTime>(bytes_.data() + taken_));
      taken_ = bytes_.size() - rest.size();
    }
    bytes_.clear();
    taken_ = 0;
  }

 private:
  Bytes bytes_;
  std::size_t taken_ = 0;
};

/// Makes a history of a few keys at a time out of sorted entries, and hands each on.
class HistorySlabs {
 public:
  HistorySlabs(const Topology& topology, const RowSet& row_set, std::function<void(History&)> take)
      : topology_(topology), row_set_(row_set), take_(std::move(take)) {}

  void add(const ColdEntry& entry) {
    // So many stay in the processor's cache.
    constexpr std::size_t most_rows = 4096;
    if (std::exchange(order_, entry.order) != entry.order && slab_ && slab_->rows() >= most_rows) finish();
    if (!slab_) slab_ = make_history(topology_, row_set_);
    for_each_row(entry.rows, [&](const RowView& row) { slab_->add(row, {}); });
  }
  void finish() {
    if (!slab_) return;
    slab_->finish_adding();
    take_(*std::exchange(slab_, nullptr));
  }

 private:
  const Topology& topology_;
  const RowSet& row_set_;
  std::function<void(History&)> take_;
  std::unique_ptr<History> slab_;
  std::uint32_t order_ = 0;
};

}  // namespace

/// Cuts the rows that histories save into ranges of one run each.
class ColdRanges::RangeWriter {
 public:
  RangeWriter(const ColdRanges& owner, std::uint32_t first_order)
      : scratch_(owner.budget_.scratch()),
        spans_(owner.summaries()),
        range_bytes_(
            std::clamp<std::uint64_t>(owner.budget_.share(MemoryUse::rows), 256, std::uint64_t{2} << 20U)),
        ranges_{{first_order}} {}

  void add(const RowView& row) {
    if (row.stamp.op == Op::truncate) return;
    const bool has_same_key = !rows_.empty() && row.key == key_;
    // A span is made of whole entries.
    const bool goes_on = has_same_key && (spans_ == nullptr || rows_.size() < spans_->span_bytes());
    if (!goes_on) {
      start_entry(run_order(row.hash));
      key_ = row.key;
      encoder_ = {};
    }
    encoder_.append(rows_, row, goes_on);
    totals_ = {totals_.rows + 1, std::max(totals_.newest, row.stamp.visible)};
  }

  /// For an entry of one row.
  void add(const ColdEntry& entry, EventTime visible) {
    start_entry(entry.order);
    write(entry);
    totals_ = {totals_.rows + 1, std::max(totals_.newest, visible)};
  }

  std::vector<Range> finish() {
    finish_entry();
    if (writer_) ranges_.back().runs.push_back(writer_->finish(totals_));
    return std::move(ranges_);
  }

 private:
  void write(const ColdEntry& entry) {
    if (!writer_) writer_.emplace(scratch_, spans_);
    writer_->add(entry);
  }

  void finish_entry() {
    if (!rows_.empty()) write({order_, rows_.view()});
    rows_.clear();
  }

  void start_entry(std::uint32_t order) {
    finish_entry();
    order_ = order;
    if (!writer_ || writer_->bytes() < range_bytes_ || writer_->last_order() == order_) return;
    ranges_.back().runs.push_back(writer_->finish(std::exchange(totals_, {})));
    writer_.reset();
    ranges_.push_back({order_});
  }

  std::shared_ptr<ScratchFile> scratch_;
  const SpanMaker* spans_;
  std::uint64_t range_bytes_;
  std::vector<Range> ranges_;
  std::optional<ColdRun::Writer> writer_;
  ColdRun::Totals totals_;
  std::uint32_t order_ = 0;
  std::string key_;
  Bytes rows_;
  RowEncoder encoder_;
};

ColdRanges::ColdRanges(const Topology& topology, const RowSet& row_set)
    : topology_(topology),
      row_set_(row_set),
      budget_(*topology.options.memory),
      indexes_(topology.options.memory, MemoryUse::index, &row_set),
      disk_(topology.options.memory, MemoryUse::disk, &row_set) {
  if (row_set.layout.shape == HistoryShape::window) summaries_.emplace(topology, row_set);
}

void ColdRanges::count() {
  totals_ = {};
  std::uint64_t index_bytes = 0;
  std::uint64_t disk_bytes = 0;
  for (const Range& range : ranges_) {
    std::uint64_t keys = 0;
    for (const Run& run : range.runs) {
      keys = std::max(keys, run->keys());
      index_bytes += run->index_bytes();
    }
    totals_ = {totals_.rows + totals_of(range.runs).rows, totals_.keys + keys};
    disk_bytes += bytes_of(range.runs);
  }
  indexes_.set(index_bytes);
  disk_.set(disk_bytes);
}

void ColdRanges::write(const History& all) {
  RangeWriter writer(*this, 0);
  all.save([&](const RowView& row) { writer.add(row); });
  ranges_ = writer.finish();
  count();
}

void ColdRanges::write(const FreshRows& fresh) {
  const std::vector<std::uint32_t> numbers = fresh.sorted();
  auto next = numbers.begin();
  for (auto range = ranges_.begin(); next != numbers.end(); ++range) {
    ColdRun::Writer writer(budget_.scratch(), summaries());
    const auto first = next;
    for (; next != numbers.end(); ++next) {
      fresh.prefetch_after({next, numbers.end()});
      const ColdEntry entry = fresh.entry(*next);
      if (range + 1 != ranges_.end() && entry.order >= range[1].first_order) break;
      writer.add(entry);
    }
    if (next == first) continue;
    range->runs.push_back(writer.finish({static_cast<std::uint64_t>(next - first), fresh.newest()}));
    range->has_expired = false;
    // Merging has fallen behind.
    if (range->runs.size() > 2 * most_runs) join_newer(*range);
  }
  count();
}

void ColdRanges::attach(std::uint32_t first_order, Run run) {
  if (first_order < ranges_.back().first_order)
    throw Failure("the state is damaged: the runs of rows are out of order");
  if (first_order > ranges_.back().first_order) ranges_.push_back({first_order});
  ranges_.back().runs.push_back(std::move(run));
  count();
}

void ColdRanges::for_each_run(const std::function<void(std::uint32_t, const ColdRun&)>& visit) const {
  for (const Range& range : ranges_) {
    for (const Run& run : range.runs) visit(range.first_order, *run);
  }
}

std::span<const ColdRanges::Run> ColdRanges::runs_of(std::uint32_t order) const {
  return std::ranges::upper_bound(ranges_, order, {}, &Range::first_order)[-1].runs;
}

bool ColdRanges::read(std::uint32_t order, bool may_wait, Bytes& out) const {
  bool is_whole = true;
  for (const Run& run : runs_of(order)) is_whole &= run->read(order, may_wait, out);
  return is_whole;
}

void ColdRanges::save(const FreshRows& fresh, const RowVisitor& visit) const {
  HistorySlabs slabs(topology_, row_set_, [&](const History& slab) { slab.save(visit); });
  const std::vector<std::uint32_t> numbers = fresh.sorted();
  auto next = numbers.begin();
  const auto add_fresh_before = [&](std::uint64_t order) {
    for (; next != numbers.end() && fresh.entry(*next).order < order; ++next) slabs.add(fresh.entry(*next));
  };
  for (const Range& range : ranges_) {
    for_each_entry(range.runs, [&](const ColdEntry& entry, bool /*is_alone*/) {
      add_fresh_before(entry.order);
      slabs.add(entry);
    });
  }
  add_fresh_before(std::uint64_t{1} << 32U);
  slabs.finish();
}

std::vector<ColdRanges::Range> ColdRanges::pruned(const Range& range, const Horizon& horizon,
                                                  bool& has_dropped) const {
  RangeWriter writer(*this, range.first_order);
  // Only a `ttl` can take a key's last version, so a key that has no other needs no history to prune it.
  const bool keeps_lone_rows = row_set_.layout.shape == HistoryShape::latest && !horizon.by_key &&
                               horizon.common.first == EventTime::min();
  LoneRows lone;
  const auto write_lone = [&](const ColdEntry& entry, EventTime visible) { writer.add(entry, visible); };
  HistorySlabs slabs(topology_, row_set_, [&](History& slab) {
    slab.prune_all(horizon);
    has_dropped |= slab.dropped() > 0;
    slab.save([&](const RowView& row) {
      lone.take_before(run_order(row.hash), write_lone);
      writer.add(row);
    });
  });
  const auto finish_both = [&] {
    slabs.finish();
    lone.take_before(std::uint64_t{1} << 32U, write_lone);
  };
  for_each_entry(range.runs, [&](const ColdEntry& entry, bool is_alone) {
    if (!keeps_lone_rows || !is_alone || !lone.add(entry)) return slabs.add(entry);
    if (lone.is_full()) finish_both();
  });
  finish_both();
  std::vector<Range> parts = writer.finish();
  for (Range& part : parts) part.has_expired = horizon.common.first > totals_of(part.runs).newest;
  return parts;
}

void ColdRanges::join_newer(Range& range) const {
  // A run that is larger than all after it stays, so that each entry is copied only a few times.
  auto first = range.runs.begin() + 1;
  while (range.runs.end() - first > 3 && (*first)->bytes() > bytes_of({first + 1, range.runs.end()})) ++first;
  const std::span<const Run> newer(first, range.runs.end());
  ColdRun::Writer writer(budget_.scratch(), summaries());
  for_each_entry(newer, [&](const ColdEntry& entry, bool /*is_alone*/) { writer.add(entry); });
  *first = writer.finish(totals_of(newer));
  range.runs.erase(first + 1, range.runs.end());
}

template <class Merge>
void ColdRanges::change_each(Merge merge) {
  for (std::size_t at = 0; at < ranges_.size(); ++at) {
    std::vector<Range> parts = ranges_[at].runs.empty() ? std::vector<Range>() : merge(ranges_[at]);
    if (parts.empty()) continue;
    ranges_[at] = std::move(parts.front());
    ranges_.insert(ranges_.begin() + static_cast<std::ptrdiff_t>(at) + 1, parts.begin() + 1, parts.end());
    at += parts.size() - 1;
  }
  count();
}

bool ColdRanges::merge(const Horizon& horizon, std::uint64_t& allowance) {
  bool has_dropped = false;
  change_each([&](Range& range) -> std::vector<Range> {
    if (allowance == 0) return {};
    const std::uint64_t oldest_bytes = range.runs.front()->bytes();
    const std::uint64_t newer_bytes = bytes_of(range.runs) - oldest_bytes;
    // A slice that has fallen quiet gets no new rows to pay for its pruning.
    const bool has_expired = !range.has_expired && horizon.common.first > totals_of(range.runs).newest;
    if (newer_bytes >= oldest_bytes || has_expired) {
      allowance -= std::min(allowance, oldest_bytes + newer_bytes);
      return pruned(range, horizon, has_dropped);
    }
    if (range.runs.size() > most_runs) {
      allowance -= std::min(allowance, newer_bytes);
      join_newer(range);
    }
    return {};
  });
  return has_dropped;
}

bool ColdRanges::merge_all(const Horizon& horizon) {
  bool has_dropped = false;
  change_each([&](const Range& range) { return pruned(range, horizon, has_dropped); });
  return has_dropped;
}

}  // namespace tidegate
