#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/text_map.hpp"
#include "storage/aggregate/cells.hpp"
#include "storage/aggregate/exact_sum.hpp"
#include "storage/aggregate/row_block.hpp"
#include "storage/aggregate/sortable.hpp"

namespace tidegate {

/// Every aggregate but `distinct`, over some rows. Summaries merge exactly, in any order.
struct Summary {
  struct Totals {
    std::int64_t present = 0;
    std::int64_t numbers = 0;
    Number least;
    Number greatest;
    ExactSum sum;
    std::unique_ptr<SortableBounds> sortables;  ///< Null until it has one.

    const SortableBounds::Range& range(SortableKind kind) const;
    /// Wide integers too.
    std::int64_t all_numbers() const { return numbers + range(SortableKind::wide_integer).count; }
  };

  explicit Summary(std::size_t column_count) : columns(column_count) {}

  void add(EventTime time, std::string_view cells, const std::vector<Column>& layout);
  /// The rows are cells, in time order.
  void add(const RowBlock& block, std::span<const RowBlock::Mark> marks, const std::vector<Column>& layout);
  void merge(const Summary& other);
  void clear();

  std::int64_t rows = 0;
  EventTime newest;
  absl::InlinedVector<Totals, 1> columns;
};

/// Rows that every read to come includes, folded for good.
struct FoldedRows {
  explicit FoldedRows(std::size_t column_count) : summary(column_count), distinct(column_count) {}

  void add(EventTime time, std::string_view cells, const std::vector<Column>& layout);
  void pack(Packer& out) const;
  void unpack(Unpacker& in);

  Summary summary;
  std::vector<TextSet> distinct;
};

/// Computes one answer after another for a feature with aggregates, reusing its memory.
class Aggregator {
 public:
  explicit Aggregator(const FeaturePlan& feature);

  const std::vector<Column>& columns() const { return columns_; }
  /// Whether it has to see each row, so that `add(Summary)` will not do.
  bool needs_rows() const { return needs_rows_; }

  /// `folded`, if not null, and the cells of added rows must stay put until `finish`.
  void start(const FoldedRows* folded);
  void add(EventTime time, std::string_view cells);
  /// Adds the block's rows from `first` to `last`.
  void add(const RowBlock& block, EventTime first, EventTime last);
  void add(const Summary& summary) { total_.merge(summary); }
  /// Appends the values as a JSON object.
  const Summary& finish(Bytes& out) const;
  /// Whether an aggregate has left out a value that it should have counted.
  bool is_partial() const;

 private:
  struct Output {
    std::string label;
    AggregateFunction function;
    std::size_t column;  ///< Past the last for `count()`.
  };
  void append_value(Bytes& out, const Output& output) const;

  std::vector<Column> columns_;
  std::vector<Output> outputs_;
  bool needs_rows_ = false;
  Summary total_;
  const FoldedRows* folded_ = nullptr;
  std::vector<absl::flat_hash_set<std::string_view, TextHash>> distinct_;
};

}  // namespace tidegate
