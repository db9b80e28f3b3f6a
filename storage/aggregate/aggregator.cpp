#include "storage/aggregate/aggregator.hpp"

#include <algorithm>

#include "base/cells.hpp"
#include "plan/doubt_column.hpp"
#include "storage/aggregate/moments.hpp"
#include "storage/aggregate/totals.hpp"

namespace tidegate {
namespace {

std::size_t column_number(const RowSet& rows, const RowColumn& column) {
  return static_cast<std::size_t>(std::ranges::find(rows.columns, column) - rows.columns.begin());
}

/// One that serves no aggregate yet.
AccumulatorPlan empty_plan(const Plan& plan, const RowSet& rows, std::size_t column) {
  const SourcePlan& source = plan.sources[rows.source];
  return {rows.columns.at(column).use, !source.revision.empty() && source.format != Format::debezium};
}

/// For each column, a plan for the aggregates that `is_wanted(feature, call)` names.
template <class IsWanted>
std::vector<AccumulatorPlan> plans_serving(const Plan& plan, const RowSet& rows, IsWanted is_wanted) {
  std::vector<AccumulatorPlan> plans;
  for (std::size_t column = 0; column < rows.columns.size(); ++column) {
    AccumulatorPlan& kept = plans.emplace_back(empty_plan(plan, rows, column));
    for (const std::size_t number : rows.features) {
      const FeaturePlan& feature = plan.features[number];
      for (const Aggregate& aggregate : feature.aggregates) {
        const AggregateCall call(aggregate);
        if (column_of(feature, aggregate) == rows.columns[column] && is_wanted(feature, call))
          kept.serve(call);
      }
    }
  }
  return plans;
}

}  // namespace

Summary::Summary(const std::vector<RowColumn>& layout) {
  columns.reserve(layout.size());
  for (const RowColumn& column : layout)
    columns.push_back(make_accumulator({.use = column.use, .limit = AggregateCall::no_limit}));
}

Summary::Summary(const std::vector<AccumulatorPlan>& plans) {
  columns.reserve(plans.size());
  for (const AccumulatorPlan& plan : plans) columns.push_back(make_accumulator(plan));
}

std::vector<AccumulatorPlan> folding_plans(const Plan& plan, const RowSet& rows) {
  return plans_serving(plan, rows, [](const FeaturePlan& feature, const AggregateCall& /*call*/) {
    return !feature.window && !feature.tumble && !feature.ttl;
  });
}

std::vector<AccumulatorPlan> summary_plans(const Plan& plan, const RowSet& rows) {
  return plans_serving(plan, rows, [](const FeaturePlan& /*feature*/, const AggregateCall& call) {
    return !call.needs_rows();
  });
}

void Summary::add(const Stamp& stamp, std::string_view cells) {
  count_rows(1, stamp.time);
  for_each_cell(cells, [&](std::size_t column, const Value& cell) {
    if (columns[column]) columns[column]->add(cell, stamp);
  });
}

void Summary::keep(const Stamp& stamp, std::string_view cells) {
  count_rows(1, stamp.time);
  for_each_cell(cells, [&](std::size_t column, const Value& cell) { columns[column]->keep(cell, stamp); });
}

void Summary::merge(const Summary& other) {
  count_rows(other.rows, other.newest);
  for (std::size_t column = 0; column < columns.size(); ++column) {
    if (columns[column]) columns[column]->merge(*other.columns[column]);
  }
}

void Summary::pack(Packer& out) const {
  out.integer(rows).time(newest);
  for (const auto& column : columns) column->pack(out);
  for (std::size_t column = 0; column < columns.size(); ++column) {
    if (const Moments* moments = columns[column]->moments()) moments->pack(out.count(column));
  }
}

void Summary::unpack(Unpacker& in) {
  rows = in.integer();
  // This leaves room to count on.
  constexpr std::int64_t max_rows = std::int64_t{1} << 62U;
  if (rows < 0 || rows > max_rows)
    throw Failure("the state is damaged: folded rows have an impossible count");
  newest = in.event_time();
  for (const auto& column : columns) column->unpack(in, rows);
  while (!in.done()) {
    const std::uint64_t column = in.count();
    if (column >= columns.size()) throw Failure("the state is damaged: folded rows have an unknown column");
    // The feature that needed them may be gone.
    Moments unwanted;
    Moments* const wanted = columns[column]->moments();
    (wanted != nullptr ? *wanted : unwanted).unpack(in, rows);
  }
}

std::vector<Aggregator> Aggregator::all_of(const Topology& topology, std::size_t feature) {
  const FeaturePlan& plan = topology.plan.features[feature];
  std::vector<Aggregator> all;
  std::vector<std::pair<std::optional<Duration>, std::optional<std::size_t>>> known;
  const auto add = [&](std::optional<Duration> window, std::optional<std::size_t> column) {
    if (std::ranges::count(known, std::pair(window, column)) > 0) return;
    known.emplace_back(window, column);
    all.push_back(Aggregator(topology, feature, window, column));
  };
  for (const Aggregate& aggregate : plan.aggregates) {
    add(aggregate.window, std::nullopt);
    if (AggregateCall(aggregate).needs_rows())
      add(aggregate.window, column_number(topology.row_set_of(feature), column_of(plan, aggregate)));
  }
  return all;
}

Aggregator::Aggregator(const Topology& topology, std::size_t feature, std::optional<Duration> window,
                       std::optional<std::size_t> column)
    : plan_(&topology.plan.features[feature]), needs_rows_(column.has_value()) {
  const FeaturePlan& whole = *plan_;
  const RowSet& rows = topology.row_set_of(feature);
  if (window || column) {
    FeaturePlan own{.name = whole.name,
                    .source = whole.source,
                    .window = window ? window : whole.window,
                    .tumble = whole.tumble,
                    .time_zone = whole.time_zone,
                    .ttl = whole.ttl};
    own_plan_ = std::make_unique<const FeaturePlan>(std::move(own));
    plan_ = own_plan_.get();
  }
  std::vector<std::size_t> read;  // For each output, its column of the row set.
  for (std::size_t number = 0; number < whole.aggregates.size(); ++number) {
    const Aggregate& aggregate = whole.aggregates[number];
    if (aggregate.window != window) continue;
    const AggregateCall call(aggregate);
    const std::size_t own =
        aggregate.field.empty() ? rows.columns.size() : column_number(rows, column_of(whole, aggregate));
    // Totals tell whether a quantile has left a value out.
    if (!column && call.is_quantile()) input_of(own, empty_plan(topology.plan, rows, own));
    if (call.needs_rows() ? column != own : column.has_value()) continue;
    outputs_.push_back({call, number});
    read.push_back(own);
    if (!aggregate.field.empty()) input_of(own, empty_plan(topology.plan, rows, own)).plan.serve(call);
  }
  const std::size_t doubt = column_number(rows, doubt_column_of(whole));
  if (!column && doubt < rows.columns.size()) input_of(doubt, empty_plan(topology.plan, rows, doubt));
  total_.columns.resize(rows.columns.size());
  total_ = make_summary();
  for (Input& input : inputs_) {
    input.accumulator = total_.columns[input.column].get();
    input.totals = input.accumulator->totals();
    const auto number = static_cast<std::size_t>(&input - inputs_.data());
    if (input.column == doubt) {
      doubts_ = input.totals;
      doubt_input_ = number;
    }
    for (std::size_t output = 0; output < outputs_.size(); ++output) {
      if (read[output] != input.column) continue;
      outputs_[output].accumulator = input.accumulator;
      outputs_[output].totals = input.totals;
      outputs_[output].input = number;
      input.bounds.least |= outputs_[output].call.function == AggregateFunction::min;
      input.bounds.greatest |= outputs_[output].call.function == AggregateFunction::max;
    }
  }
}

/// Adds it with this plan if it is new.
Aggregator::Input& Aggregator::input_of(std::size_t column, const AccumulatorPlan& plan) {
  const auto known = std::ranges::find(inputs_, column, &Input::column);
  return known != inputs_.end() ? *known : inputs_.emplace_back(Input{.column = column, .plan = plan});
}

Summary Aggregator::make_summary() const {
  Summary summary;
  summary.columns.resize(total_.columns.size());
  for (const Input& input : inputs_) summary.columns[input.column] = make_accumulator(input.plan);
  return summary;
}

bool Aggregator::can_slide() const {
  return !needs_rows_ && !inputs_.empty() && std::ranges::count(inputs_, nullptr, &Input::totals) == 0;
}

void Aggregator::finish_all(const SlidingTotals* totals, SelectionView rows, ColumnBatch& out) {
  for (const Output& output : outputs_) {
    const ColumnTarget column = out.columns[output.column].target();
    // `usual` gives `bad` for a result that it leaves to Totals.
    const auto write = [&, step = inputs_.size()](auto usual) {
      const SlidingTotals* one = totals + output.input;
      for (std::size_t at = 0; at < rows.size(); ++at) {
        if (const Value value = usual(one[at * step]); value.kind != ValueKind::bad) [[likely]] {
          column.set(rows[at], value.kind, value.bits);
          continue;
        }
        Totals all;
        one[at * step].get(all);
        out.set(output.column, rows[at], all.finish(output.call.function, spare_));
      }
    };
    if (output.accumulator == nullptr) {
      write([](const SlidingTotals& one) { return Value::of_integer(one.end - one.begin); });
    } else if (output.call.function == AggregateFunction::count) {
      write([](const SlidingTotals& one) { return Value::of_integer(one.numbers); });
    } else if (output.call.function == AggregateFunction::sum) {
      write([](const SlidingTotals& one) { return one.usual_sum(); });
    } else if (output.call.function == AggregateFunction::avg) {
      write([](const SlidingTotals& one) { return one.usual_mean(); });
    } else if (output.call.function == AggregateFunction::min) {
      write([](const SlidingTotals& one) { return one.usual_bound(one.least); });
    } else {
      write([](const SlidingTotals& one) { return one.usual_bound(one.greatest); });
    }
  }
}

void Aggregator::finish_any(const Output& output, Column& column, std::size_t row, Bytes& bytes) {
  column.set(row, output.accumulator->finish(output.call, spare_), bytes);
}

}  // namespace tidegate
