#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/time.hpp"
#include "plan/topology.hpp"
#include "storage/aggregate/accumulator.hpp"
#include "storage/aggregate/sliding_totals.hpp"

namespace tidegate {

/// The aggregates of some rows of a row set.
struct Summary {
  Summary() = default;
  /// With an accumulator for every column, which can hold whatever `pack` wrote but squares.
  explicit Summary(const std::vector<RowColumn>& layout);
  explicit Summary(const std::vector<AccumulatorPlan>& plans);

  void count_rows(std::int64_t count, EventTime latest) {
    rows += count;
    newest = std::max(newest, latest);
  }
  /// The cells must last as long as the summary.
  void add(const Stamp& stamp, std::string_view cells);
  /// The same for cells that do not.
  void keep(const Stamp& stamp, std::string_view cells);
  void merge(const Summary& other);
  void pack(Packer& out) const;
  /// Throws a Failure unless the bytes are sound.
  void unpack(Unpacker& in);

  std::int64_t rows = 0;
  EventTime newest;
  std::vector<std::unique_ptr<Accumulator>> columns;  ///< Null for a column that is not wanted.
};

/// For each column of a row set, what its features without a window need of the rows that are folded.
std::vector<AccumulatorPlan> folding_plans(const Plan& plan, const RowSet& rows);
/// The same for all its aggregates that do not need their rows.
std::vector<AccumulatorPlan> summary_plans(const Plan& plan, const RowSet& rows);

/// Computes some of a feature's aggregates, all of one window, for one answer after another. It reuses its
/// memory.
class Aggregator {
 public:
  /// A column of the row set that the feature reads.
  struct Input {
    std::size_t column = 0;
    Accumulator* accumulator = nullptr;
    Totals* totals = nullptr;  ///< Null unless that is the accumulator's state.
    AccumulatorPlan plan;
    SlidingTotals::Bounds bounds;
  };

  /// Those that together give a feature's answers. Each window has one whose summaries merge, which also
  /// tells the newest row and whether the answer is partial. After it comes one for each column that
  /// `needs_rows`. The topology must outlive them.
  static std::vector<Aggregator> all_of(const Topology& topology, std::size_t feature);

  /// The feature, with its own window in place of `windows`. No other Aggregator has this address.
  const FeaturePlan& plan() const { return *plan_; }
  const std::vector<Input>& inputs() const { return inputs_; }
  /// Whether it has to see each row, since a summary of them would be as large as they are. It then has
  /// one input.
  bool needs_rows() const { return needs_rows_; }
  /// An empty summary of the columns that the feature reads.
  Summary make_summary() const;
  /// Whether it has inputs, and SlidingTotals can stand for each.
  bool can_slide() const;
  /// Whether such totals, one for each input, give the answer that their rows would.
  bool can_finish(const SlidingTotals* totals) const {
    return doubts_ == nullptr || totals[doubt_input_].numbers == 0;
  }
  /// Writes those answers into these rows, a column at a time. None of them is partial.
  void finish_all(const SlidingTotals* totals, SelectionView rows, ColumnBatch& out);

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
    Column* const columns = out.columns.data();
    const bool is_doubted = doubts_ != nullptr && doubts_->numbers > 0;
    const std::int64_t counted =
        total_.rows - (is_doubted ? doubts_->whole + static_cast<std::int64_t>(doubts_->rest.rounded()) : 0);
    for (const Output& output : outputs_) {
      Column* const column = columns + output.column;
      std::int64_t integer = counted;
      if (output.accumulator == nullptr ||
          (output.totals != nullptr && output.totals->finish_as_integer(output.call.function, integer))) {
        column->set(row, ValueKind::integer, static_cast<std::uint64_t>(integer));
      } else if (double real = 0;
                 output.totals != nullptr && output.totals->finish_as_real(output.call.function, real)) {
        column->set(row, ValueKind::real, std::bit_cast<std::uint64_t>(real));
      } else {
        finish_any(output, *column, row, out.bytes);
      }
    }
    bool is_partial = is_doubted;
    for (const Input& input : inputs_)
      is_partial |= input.totals != nullptr ? input.totals->is_partial() : input.accumulator->is_partial();
    return is_partial;
  }
  /// Writes its columns from an index of its input, such as a Timeline that has started the read.
  template <class Index>
  void finish(Index& index, ColumnBatch& out, std::size_t row) const {
    for (const Output& output : outputs_) out.set(output.column, row, index.finish(output.call));
  }

 private:
  struct Output {
    AggregateCall call;
    std::size_t column = 0;                    ///< In the answer.
    const Accumulator* accumulator = nullptr;  ///< Null for `count()`.
    const Totals* totals = nullptr;
    std::size_t input = 0;
  };

  /// For the feature's aggregates of this window that need the rows of `column`; or, without one, that need
  /// none.
  Aggregator(const Topology& topology, std::size_t feature, std::optional<Duration> window,
             std::optional<std::size_t> column);
  Input& input_of(std::size_t column, const AccumulatorPlan& plan);

  [[gnu::noinline]] void finish_any(const Output& output, Column& column, std::size_t row, Bytes& bytes);

  std::unique_ptr<const FeaturePlan> own_plan_;  ///< Null if the feature's serves.
  const FeaturePlan* plan_;
  Summary total_;
  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
  const Totals* doubts_ = nullptr;  ///< See `doubt_column_of`.
  std::size_t doubt_input_ = 0;
  bool needs_rows_ = false;
  Bytes spare_;
};

}  // namespace tidegate
