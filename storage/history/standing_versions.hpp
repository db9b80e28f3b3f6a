#pragma once

#include <absl/container/btree_map.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/cells.hpp"
#include "base/text_map.hpp"
#include "storage/aggregate/quantile.hpp"
#include "storage/aggregate/ranked_set.hpp"
#include "storage/aggregate/summary_tree.hpp"
#include "storage/history/table_cursor.hpp"

namespace tidegate {

/// For `values`: the newest of the versions that stand.
class NewestStanding final : public StandingVersions {
 public:
  explicit NewestStanding(VersionOrder order) : rows_(NewerFirst{order}) {}

  void add(const TableRow& row, const Version& version, std::uint64_t tag) override {
    rows_.emplace(Place{version.stamp, tag}, &row);
  }
  void remove(const Version& version, std::uint64_t tag) override { rows_.erase(Place{version.stamp, tag}); }

  const Version* newest() const {
    return rows_.empty() ? nullptr : &rows_.begin()->second->at(rows_.begin()->first.first);
  }

 private:
  using Place = std::pair<Stamp, std::uint64_t>;
  struct NewerFirst {
    bool operator()(const Place& left, const Place& right) const {
      return order.newer(left.first, right.first) ||
             (!order.newer(right.first, left.first) && left.second < right.second);
    }
    VersionOrder order;
  };

  absl::btree_map<Place, const TableRow*, NewerFirst> rows_;
};

/// For the aggregates whose summaries merge.
class StandingSummaries final : public StandingVersions {
 public:
  void add(const TableRow& /*row*/, const Version& version, std::uint64_t tag) override {
    tree_.add({version.stamp.time, tag}, version.stamp, version.payload.view());
  }
  void remove(const Version& version, std::uint64_t tag) override { tree_.erase({version.stamp.time, tag}); }

  void fold(Aggregator& aggregator) { tree_.fold(EventTime::min(), EventTime::max(), aggregator); }

 private:
  SummaryTree tree_;
};

/// For `distinct` or quantiles, by the use of their column: the cells that the versions have there.
class StandingCells final : public StandingVersions {
 public:
  StandingCells(std::size_t column, ColumnUse use) : column_(column), use_(use) {}

  void add(const TableRow& /*row*/, const Version& version, std::uint64_t /*tag*/) override {
    const Value cell = cell_of(version);
    if (use_ == ColumnUse::distinct) {
      if (is_span(cell.kind)) ++copies_[cell.text];
    } else if (const std::optional<double> number = nearest_double(cell)) {
      numbers_.insert(*number);
      ++count_;
    }
  }

  void remove(const Version& version, std::uint64_t /*tag*/) override {
    const Value cell = cell_of(version);
    if (use_ == ColumnUse::distinct) {
      if (!is_span(cell.kind)) return;
      if (const auto text = copies_.find(cell.text); --text->second == 0) copies_.erase(text);
    } else if (const std::optional<double> number = nearest_double(cell)) {
      numbers_.erase(*number);
      --count_;
    }
  }

  Value finish(const AggregateCall& call) const {
    if (!call.is_quantile())
      return Value::of_integer(static_cast<std::int64_t>(std::min(copies_.size(), call.limit)));
    return quantile_of(count_, call.fraction, [&](std::size_t rank) { return numbers_.at(rank); });
  }

 private:
  Value cell_of(const Version& version) const {
    const char* cursor = version.payload.view().data();
    for (std::size_t skipped = 0; skipped < column_; ++skipped) read_cell(cursor);
    return read_cell(cursor);
  }

  std::size_t column_;
  ColumnUse use_;
  TextMap<std::size_t> copies_;  ///< How many versions have each text.
  RankedSet<double> numbers_;
  std::size_t count_ = 0;
};

}  // namespace tidegate
