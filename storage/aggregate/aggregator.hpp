#pragma once

#include <memory>
#include <vector>

#include "base/time.hpp"
#include "storage/aggregate/accumulator.hpp"
#include "storage/aggregate/totals.hpp"

namespace tidegate {

/// The aggregates of some rows of a row set.
struct Summary {
  Summary() = default;
  /// With an accumulator for every column.
  explicit Summary(const std::vector<RowColumn>& layout);

  void count_rows(std::int64_t count, EventTime latest) {
    rows += count;
    newest = std::max(newest, latest);
  }
  /// The cells must last as long as the summary.
  void add(EventTime time, std::string_view cells);
  /// The same for cells that do not.
  void keep(EventTime time, std::string_view cells);
  void merge(const Summary& other);
  void pack(Packer& out) const;
  /// Throws a Failure unless the bytes are sound.
  void unpack(Unpacker& in);

  std::int64_t rows = 0;
  EventTime newest;
  std::vector<std::unique_ptr<Accumulator>> columns;  ///< Null for a column that is not wanted.
};

/// Computes one answer after another for one feature of a row set, reusing its memory.
class Aggregator {
 public:
  /// A column of the row set that the feature reads.
  struct Input {
    std::size_t column = 0;
    Accumulator* accumulator = nullptr;
    Totals* totals = nullptr;  ///< Null unless that is the accumulator's state.
  };

  /// `layout` must outlive it.
  Aggregator(const FeaturePlan& feature, const std::vector<RowColumn>& layout);

  const std::vector<Input>& inputs() const { return inputs_; }
  /// Whether it has to see each row, since a summary of them would be as large as they are.
  bool needs_rows() const { return needs_rows_; }
  /// An empty summary of the columns that the feature reads.
  Summary make_summary() const;

  [[gnu::always_inline]] void start() {
    total_.rows = 0;
    total_.newest = EventTime::min();
    for (const Input& input : inputs_)
      input.totals != nullptr ? input.totals->clear() : input.accumulator->clear();
  }
  /// What has been added since `start`. All that is added must stay put until `finish`.
  Summary& total() { return total_; }
  /// Writes a column for each aggregate. Returns whether one has left out a value that it should have
  /// counted.
  [[gnu::always_inline]] bool finish(ColumnBatch& out, std::size_t row) {
    Column* column = out.columns.data();
    for (const Output& output : outputs_) {
      std::int64_t integer = total_.rows;
      if (output.accumulator == nullptr ||
          (output.totals != nullptr && output.totals->finish_as_integer(output.function, integer))) {
        column->set(row, ValueKind::integer, static_cast<std::uint64_t>(integer));
      } else {
        finish_any(output, *column, row, out.bytes);
      }
      ++column;
    }
    bool is_partial = false;
    for (const Input& input : inputs_)
      is_partial |= input.totals != nullptr ? input.totals->is_partial() : input.accumulator->is_partial();
    return is_partial;
  }

 private:
  struct Output {
    AggregateFunction function;
    const Accumulator* accumulator;  ///< Null for `count()`.
    const Totals* totals = nullptr;
  };

  [[gnu::noinline]] void finish_any(const Output& output, Column& column, std::size_t row, Bytes& bytes);

  const std::vector<RowColumn>* layout_;
  Summary total_;
  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
  bool needs_rows_ = false;
  Bytes spare_;
};

}  // namespace tidegate
