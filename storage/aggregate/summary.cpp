#include "storage/aggregate/summary.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/failure.hpp"
#include "base/fast_text.hpp"
#include "base/json_text.hpp"
#include "base/prefetch.hpp"

namespace tidegate {
namespace {

[[gnu::always_inline]] inline void widen(Summary::Totals& totals, std::int64_t numbers, Number least,
                                         Number greatest) {
  if (numbers == 0) return;
  if (totals.numbers == 0 || least < totals.least) totals.least = least;
  if (totals.numbers == 0 || greatest > totals.greatest) totals.greatest = greatest;
  totals.numbers += numbers;
}

SortableBounds& sortables_of(Summary::Totals& totals) {
  if (!totals.sortables) totals.sortables = std::make_unique<SortableBounds>();
  return *totals.sortables;
}

void add_cell(Summary::Totals& totals, const Cell& cell, bool sums) {
  if (cell.is(Cell::present)) ++totals.present;
  if (cell.is(Cell::has_number)) {
    widen(totals, 1, cell.number, cell.number);
    if (sums) totals.sum.add(cell.number);
  } else if (cell.is(Cell::has_sortable)) {
    sortables_of(totals).add(cell.sortable);
    if (sums && kind_of_sortable(cell.sortable) == SortableKind::wide_integer)
      totals.sum.add_wide(integer_of_sortable(cell.sortable));
  }
}

bool is_below(Number number, WideInteger wide) {
  if (std::abs(number.nearest) >= 0x1p127) return number.nearest < 0;
  return static_cast<WideInteger>(number.nearest) + number.rest < wide;
}

/// Of values of several kinds, which makes the answer `partial`, it takes the numbers, or else the times.
void append_bound(Bytes& out, const Summary::Totals& totals, bool least) {
  const auto bound_of = [&](SortableKind kind) -> std::string_view {
    return least ? totals.range(kind).least : totals.range(kind).greatest;
  };
  const Number number = least ? totals.least : totals.greatest;
  const std::string_view wide = bound_of(SortableKind::wide_integer);
  if (totals.numbers > 0 && (wide.empty() || is_below(number, integer_of_sortable(wide)) == least))
    return append_number(out, number);
  for (const std::string_view bound : {wide, bound_of(SortableKind::time), bound_of(SortableKind::text)}) {
    if (!bound.empty()) return append_sortable(out, bound);
  }
  out.append("null");
}

/// Adds one column of several rows, and moves each cursor on to its next cell. This is a window's innermost
/// loop, so it keeps its totals in registers and takes bounds without a branch.
void add_column(Summary::Totals& totals, std::span<const char*> cursors, bool sums) {
  ExactSum::Head head = totals.sum.head();
  double least = std::numeric_limits<double>::infinity();
  double greatest = -least;
  std::int64_t usual = 0;
  for (const char*& cursor : cursors) {
    const bool has_number = *cursor == (Cell::present | Cell::has_number);
    if (has_number && load<std::int16_t>(cursor + 1 + sizeof(double)) == 0) [[likely]] {
      const auto number = load<double>(cursor + 1);
      cursor += 1 + sizeof(Number);
      ++usual;
      least = std::min(least, number);
      greatest = std::max(greatest, number);
      if (sums) totals.sum.add(head, {number});
      continue;
    }
    totals.sum.set_head(head);
    add_cell(totals, Cell::take(cursor), sums);
    head = totals.sum.head();
  }
  totals.sum.set_head(head);
  totals.present += usual;
  widen(totals, usual, {least}, {greatest});
}

/// The usual window: one column of whole numbers, so small that their plain sum is exact. Returns false,
/// having added nothing, if these rows are otherwise.
bool add_small_integers(Summary::Totals& totals, const RowBlock& block, std::span<const RowBlock::Mark> marks,
                        bool sums) {
  constexpr std::size_t max_rows = std::size_t{1} << 12U;
  constexpr double small = 0x1p40;
  // Adding this leaves no bits for a small number's fraction.
  constexpr double rounder = 0x1.8p52;
  double sum = 0;
  double least = small;
  double greatest = -small;
  for (const RowBlock::Mark& mark : marks) {
    const char* cell = block.bytes(mark).data();
    if (*cell != (Cell::present | Cell::has_number)) return false;
    const auto number = load<double>(cell + 1);
    if (number + rounder - rounder != number) return false;
    sum += number;
    least = std::min(least, number);
    greatest = std::max(greatest, number);
  }
  if (marks.size() > max_rows || least <= -small || greatest >= small) return false;
  totals.present += std::ssize(marks);
  widen(totals, std::ssize(marks), {least}, {greatest});
  if (sums) totals.sum.add({sum});
  return true;
}

template <class Visit>
void for_each_text(std::string_view cells, Visit visit) {
  for (std::size_t column = 0; !cells.empty(); ++column) {
    if (const Cell cell = Cell::take(cells); cell.is(Cell::has_text)) visit(column, cell.text);
  }
}

}  // namespace

const SortableBounds::Range& Summary::Totals::range(SortableKind kind) const {
  static const SortableBounds none;
  return (sortables ? *sortables : none).of(kind);
}

void Summary::add(EventTime time, std::string_view cells, const std::vector<Column>& layout) {
  ++rows;
  newest = std::max(newest, time);
  for (std::size_t column = 0; column < columns.size(); ++column)
    add_cell(columns[column], Cell::take(cells), layout[column].sums);
}

void Summary::add(const RowBlock& block, std::span<const RowBlock::Mark> marks,
                  const std::vector<Column>& layout) {
  if (marks.empty()) return;
  rows += std::ssize(marks);
  newest = std::max(newest, marks.back().time);
  if (layout.size() == 1 && add_small_integers(columns[0], block, marks, layout[0].sums)) return;
  std::array<const char*, 64> cursors;
  while (!marks.empty() && !layout.empty()) {
    const std::size_t count = std::min(marks.size(), cursors.size());
    for (std::size_t row = 0; row < count; ++row) cursors[row] = block.bytes(marks[row]).data();
    for (std::size_t column = 0; column < layout.size(); ++column)
      add_column(columns[column], {cursors.data(), count}, layout[column].sums);
    marks = marks.subspan(count);
  }
}

void Summary::merge(const Summary& other) {
  rows += other.rows;
  newest = std::max(newest, other.newest);
  for (std::size_t column = 0; column < columns.size(); ++column) {
    const Totals& more = other.columns[column];
    columns[column].present += more.present;
    widen(columns[column], more.numbers, more.least, more.greatest);
    columns[column].sum.add(more.sum);
    if (more.sortables) sortables_of(columns[column]).merge(*more.sortables);
  }
}

void Summary::clear() {
  rows = 0;
  newest = EventTime::min();
  for (Totals& totals : columns) {
    totals.present = 0;
    totals.numbers = 0;
    totals.sum.clear();
    totals.sortables.reset();
  }
}

void FoldedRows::add(EventTime time, std::string_view cells, const std::vector<Column>& layout) {
  summary.add(time, cells, layout);
  for_each_text(cells, [&](std::size_t column, std::string_view text) { distinct[column].emplace(text); });
}

void FoldedRows::pack(Packer& out) const {
  out.integer(summary.rows).time(summary.newest);
  for (std::size_t column = 0; column < distinct.size(); ++column) {
    const Summary::Totals& totals = summary.columns[column];
    out.integer(totals.present).integer(totals.numbers).number(totals.least).number(totals.greatest);
    totals.sum.pack(out);
    out.count(distinct[column].size());
    for (const std::string& text : distinct[column]) out.text(text);
  }
  for (std::size_t column = 0; column < distinct.size(); ++column) {
    if (const auto& sortables = summary.columns[column].sortables) sortables->pack(out.count(column));
  }
}

void FoldedRows::unpack(Unpacker& in) {
  const auto take_count = [&](std::int64_t most) {
    const std::int64_t count = in.integer();
    if (count < 0 || count > most)
      throw Failure("the state is damaged: folded rows have an impossible count");
    return count;
  };
  // This leaves room to count on.
  constexpr std::int64_t max_rows = std::int64_t{1} << 62U;
  summary.rows = take_count(max_rows);
  summary.newest = in.event_time();
  for (std::size_t column = 0; column < distinct.size(); ++column) {
    Summary::Totals& totals = summary.columns[column];
    totals.present = take_count(summary.rows);
    totals.numbers = take_count(totals.present);
    totals.least = in.number();
    totals.greatest = in.number();
    if (!std::isfinite(totals.least.nearest) || !std::isfinite(totals.greatest.nearest))
      throw Failure("the state is damaged: folded rows have a bound that is not a number");
    totals.sum.unpack(in);
    for (auto left = in.count(); left > 0; --left) distinct[column].emplace(in.text());
  }
  while (!in.done()) {
    const auto column = static_cast<std::size_t>(take_count(std::ssize(distinct) - 1));
    Summary::Totals& totals = summary.columns[column];
    totals.sortables.reset();
    sortables_of(totals).unpack(in, totals.present - totals.numbers);
  }
}

Aggregator::Aggregator(const FeaturePlan& feature)
    : columns_(columns_of(feature)), total_(columns_.size()), distinct_(columns_.size()) {
  for (const Aggregate& aggregate : feature.aggregates) {
    const auto column = std::find_if(columns_.begin(), columns_.end(),
                                     [&](const Column& known) { return known.field == aggregate.field; });
    outputs_.push_back({(outputs_.empty() ? "{" : ",") + json_string(aggregate.name) + ":",
                        aggregate.function, static_cast<std::size_t>(column - columns_.begin())});
    needs_rows_ |= aggregate.function == AggregateFunction::distinct;
  }
}

void Aggregator::start(const FoldedRows* folded) {
  total_.clear();
  folded_ = folded;
  if (folded != nullptr) total_.merge(folded->summary);
  if (!needs_rows_) return;
  for (auto& texts : distinct_) texts.clear();
}

void Aggregator::add(EventTime time, std::string_view cells) {
  total_.add(time, cells, columns_);
  if (!needs_rows_) return;
  for_each_text(cells, [&](std::size_t column, std::string_view text) {
    if (folded_ == nullptr || !folded_->distinct[column].contains(text)) distinct_[column].insert(text);
  });
}

void Aggregator::add(const RowBlock& block, EventTime first, EventTime last) {
  prefetch_all(block.memory());
  const auto marks = block.between(first, last);
  if (!needs_rows_) return total_.add(block, marks, columns_);
  for (const RowBlock::Mark& mark : marks) add(mark.time, block.bytes(mark));
}

const Summary& Aggregator::finish(Bytes& out) const {
  for (const Output& output : outputs_) {
    append_short(out, output.label);
    append_value(out, output);
  }
  out.append('}');
  return total_;
}

bool Aggregator::is_partial() const {
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    const Summary::Totals& totals = total_.columns[column];
    if (totals.present == totals.numbers || !(columns_[column].sums || columns_[column].orders)) continue;
    const std::int64_t of_one_kind = std::max({totals.all_numbers(), totals.range(SortableKind::time).count,
                                               totals.range(SortableKind::text).count});
    if (of_one_kind < totals.present) return true;
  }
  return false;
}

void Aggregator::append_value(Bytes& out, const Output& output) const {
  if (output.column == columns_.size()) return append_integer(out, total_.rows);
  const Summary::Totals& totals = total_.columns[output.column];
  if (output.function == AggregateFunction::count) return append_integer(out, totals.present);
  if (output.function == AggregateFunction::sum) return totals.sum.append_to(out);
  if (output.function == AggregateFunction::distinct) {
    const std::size_t folded = folded_ == nullptr ? 0 : folded_->distinct[output.column].size();
    return append_integer(out, static_cast<std::int64_t>(folded + distinct_[output.column].size()));
  }
  if (output.function != AggregateFunction::avg)
    return append_bound(out, totals, output.function == AggregateFunction::min);
  if (totals.all_numbers() == 0) {
    out.append("null");
  } else {
    append_double(out, totals.sum.rounded() / static_cast<double>(totals.all_numbers()));
  }
}

}  // namespace tidegate
