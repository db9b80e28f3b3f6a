#include "storage/history/cold_reader.hpp"

#include "base/cells.hpp"
#include "storage/checkpoint/row_codec.hpp"
#include "storage/history/aggregate_read.hpp"
#include "storage/history/run_order.hpp"

namespace tidegate {
namespace {

/// A system call takes about as long as decoding this many rows.
constexpr std::size_t cost_of_page = 16;
constexpr std::size_t cost_of_summary = 8;

template <class Visit>
void for_each_row_of(std::string_view entries, std::uint32_t order, std::string_view key, Visit visit) {
  while (!entries.empty()) {
    const ColdEntry entry = ColdEntry::take(entries);
    if (entry.order != order) continue;
    for_each_row(entry.rows, [&](const RowView& row) {
      if (row.key == key) visit(row);
    });
  }
}

bool is_within(const ColdSpan& span, const View& view) {
  return span.first >= view.first && span.last < view.last && span.last <= view.visible_by;
}

bool is_outside(const ColdSpan& span, const View& view) {
  return span.last < view.first || span.first > view.last;
}

}  // namespace

ColdReader::ColdReader(const Topology& topology, const RowSet& rows, const ColdRanges& ranges,
                       const FreshRows& fresh)
    : topology_(topology),
      row_set_(rows),
      ranges_(ranges),
      fresh_(fresh),
      aggregators_(rows.features.size()) {}

std::optional<ReadResult> ColdReader::read(std::size_t feature, std::uint64_t hash, std::string_view key,
                                           const View& view, ReadTarget target, bool may_wait) {
  cost_ = rows_spared_ = 0;
  if (row_set_.layout.shape == HistoryShape::latest)
    return read_latest(run_order(hash), key, view, target, may_wait);
  std::vector<Aggregator>* const aggregators = aggregators_of(feature);
  if (aggregators == nullptr) return std::nullopt;
  gather(*aggregators, run_order(hash), key, view, true);
  return read_each_window(*aggregators, view, [&](Aggregator& aggregator, const View& own) {
    return aggregate(aggregator, own, target);
  });
}

std::optional<bool> ColdReader::fetch(std::size_t feature, std::uint64_t hash, std::string_view key,
                                      const View& view) {
  std::vector<Aggregator>* const aggregators = aggregators_of(feature);
  const auto has_spans = [&](const ColdRanges::Run& run) {
    return !run->spans_of(run_order(hash), ranges_.summaries()->form()).empty();
  };
  if (aggregators == nullptr || std::ranges::none_of(ranges_.runs_of(run_order(hash)), has_spans))
    return std::nullopt;
  return gather(*aggregators, run_order(hash), key, view, false);
}

std::optional<ReadResult> ColdReader::read_latest(std::uint32_t order, std::string_view key, const View& view,
                                                  ReadTarget target, bool may_wait) {
  awaits_page_ = false;
  EventTime newest;
  bool is_sure = true;
  const auto consider = [&](const RowView& row) {
    ++cost_;
    const Stamp& stamp = row.stamp;
    if (stamp.time < newest || stamp.time > view.last) return;
    // A version that the view does not see may still rank above one of its time.
    is_sure = stamp.time > newest && view.sees(stamp) && stamp.op == Op::put && !stamp.foreign &&
              !stamp.unfilled && !stamp.degraded;
    newest = stamp.time;
    payload_.clear();
    payload_.append(row.payload);
  };
  const bool has_few = fresh_.all_of(order, newest, [&](const ColdEntry& entry) {
    for_each_row(entry.rows, [&](const RowView& row) {
      if (row.key == key) consider(row);
    });
    return cost_ <= cost_of_page;
  });
  if (!has_few) return std::nullopt;
  const std::span<const ColdRanges::Run> runs = ranges_.runs_of(order);
  for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
    if ((*run)->totals().newest < newest) continue;
    pages_.clear();
    awaits_page_ = !(*run)->read(order, may_wait, pages_);
    if (awaits_page_) return std::nullopt;
    cost_ += pages_.empty() ? 0 : cost_of_page;
    for_each_row_of(pages_.view(), order, key, consider);
  }
  if (!is_sure) return std::nullopt;
  if (newest == EventTime::min() || newest < view.first) return ReadResult{};
  set_row(target.values, target.row, payload_.view());
  return ReadResult{.newest = newest, .last_change = newest};
}

std::vector<Aggregator>* ColdReader::aggregators_of(std::size_t feature) {
  if (row_set_.layout.shape != HistoryShape::window) return nullptr;
  std::vector<Aggregator>& all = aggregators_[topology_.features[feature].member];
  if (all.empty()) all = Aggregator::all_of(topology_, feature);
  return std::ranges::any_of(all, &Aggregator::needs_rows) ? nullptr : &all;
}

bool ColdReader::gather(std::span<Aggregator> aggregators, std::uint32_t order, std::string_view key,
                        const View& view, bool may_wait) {
  pages_.clear();
  summaries_.clear();
  bool is_whole = true;
  for (const ColdRanges::Run& run : ranges_.runs_of(order)) {
    const std::span<const ColdSpan> spans = run->spans_of(order, ranges_.summaries()->form());
    const std::size_t before = pages_.size();
    if (spans.empty()) is_whole &= run->read(order, may_wait, pages_);
    cost_ += pages_.size() == before ? 0 : cost_of_page;
    for (const ColdSpan& span : spans) {
      bool is_wanted = false;
      bool is_cut = span.summary.empty();
      for (const Aggregator& aggregator : aggregators) {
        const View own = view_of_window(aggregator, view);
        is_wanted |= is_within(span, own);
        is_cut |= !is_within(span, own) && !is_outside(span, own);
      }
      if (is_cut) {
        is_whole &= run->read(span, may_wait, pages_);
        continue;
      }
      constexpr std::size_t bytes_of_row = 12;
      rows_spared_ += span.size / bytes_of_row;
      cost_ += is_wanted ? cost_of_summary : 1;
      if (is_wanted && may_wait && span.key == key)
        summaries_.emplace_back(&span, ranges_.summaries()->unpack(span));
    }
  }
  if (!may_wait) return is_whole;
  fresh_.read(order, pages_);
  rows_.clear();
  folded_.clear();
  for_each_row_of(pages_.view(), order, key, [&](const RowView& row) {
    if (row.stamp.op != Op::folded) return rows_.push_back(row);
    Unpacker in(row.payload);
    folded_.emplace_back(folding_plans(topology_.plan, row_set_)).unpack(in);
  });
  cost_ += rows_.size() + folded_.size() * cost_of_page;
  return true;
}

ReadResult ColdReader::aggregate(Aggregator& aggregator, const View& view, ReadTarget target) {
  aggregator.start();
  Summary& total = aggregator.total();
  for (const Summary& folded : folded_) {
    if (!forgets(aggregator.plan())) total.merge(folded);
  }
  for (const auto& [span, summary] : summaries_) {
    if (is_within(*span, view)) total.merge(summary);
  }
  for (const RowView& row : rows_) {
    if (row.stamp.time >= view.first && view.sees(row.stamp)) total.add(row.stamp, row.payload);
  }
  return {total.newest, aggregator.finish(target.values, target.row)};
}

}  // namespace tidegate
