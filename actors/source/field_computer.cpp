#include "actors/source/field_computer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "plan/computed_fields.hpp"
#include "plan/expression/field_names.hpp"
#include "storage/history/unchanged.hpp"

namespace tidegate {
namespace {

Column& column_at(RecordBatch& records, FieldId field) {
  return records.columns[static_cast<std::size_t>(field)];
}

bool has_time_reference(const Expression& expression) {
  return std::ranges::count(expression.references(), Reference::Kind::time, &Reference::kind) > 0;
}

}  // namespace

/// The inputs of one step for a range of rows, numbered from 0.
class FieldComputer::Inputs {
 public:
  Inputs(const RecordBatch& records, const EventTime* times, std::size_t begin, std::size_t end,
         bool has_placeholders)
      : records_(records),
        times_(times),
        begin_(begin),
        rows_(end - begin),
        has_placeholders_(has_placeholders) {}

  void add(FieldId field) {
    const Column* column = &records_.column(field);
    if (field == FieldId::none) {
      column = &copy_times();
    } else if (begin_ != 0 || has_placeholders_) {
      column = &copy_values(*column);
    }
    std::map<std::size_t, std::string>& flaws = flaws_.emplace_back();
    const auto& all = records_.flaws;
    for (auto flaw = all.lower_bound({begin_, FieldId::none});
         flaw != all.end() && flaw->first.first < begin_ + rows_; ++flaw) {
      if (flaw->first.second == field) flaws.emplace(flaw->first.first - begin_, flaw->second);
    }
    inputs_.push_back({column, &records_.bytes, &flaws});
  }

  const std::vector<ExpressionInput>& all() const { return inputs_; }
  /// Whether an update has changed none of them, and so has not changed the result.
  bool are_unchanged(std::size_t row) const {
    return has_placeholders_ && !inputs_.empty() &&
           std::ranges::all_of(inputs_, [&](const ExpressionInput& input) {
             return input.column->kind(row) == ValueKind::unchanged;
           });
  }

 private:
  const Column& copy_times() {
    Column& copy = copies_.emplace_back(rows_);
    for (std::size_t row = 0; row < rows_; ++row) {
      const EventTime time = times_[begin_ + row];
      if (time.finite()) copy.set(row, ValueKind::integer, Value::of_integer(time.nanos).bits);
    }
    return copy;
  }

  const Column& copy_values(const Column& column) {
    Column& copy = copies_.emplace_back(rows_);
    for (std::size_t row = 0; row < rows_; ++row) {
      const Value value = column.value(begin_ + row, records_.bytes);
      if (value.is_null()) continue;
      copy.set(row, has_placeholders_ && is_placeholder(value) ? ValueKind::unchanged : value.kind,
               column.bits(begin_ + row));
    }
    return copy;
  }

  const RecordBatch& records_;
  const EventTime* times_;
  std::size_t begin_;
  std::size_t rows_;
  bool has_placeholders_;
  std::deque<Column> copies_;
  std::deque<std::map<std::size_t, std::string>> flaws_;
  std::vector<ExpressionInput> inputs_;
};

FieldComputer::FieldComputer(const SourcePlan& source, Projection& projection,
                             const std::vector<FieldId>& keys)
    : source_(source), projection_(projection) {
  // Each step may add fields, which may be computed in turn.
  for (std::size_t column = 1; column < projection.fields().size(); ++column) {
    const Projection::Field field = projection.fields()[column];
    std::optional<Expression> expression =
        field.in_envelope ? std::nullopt : expression_of(source, field.path);
    if (expression) add_step(field.path, std::move(*expression), projection);
  }
  const std::vector<std::string> stamps{source.time, source.changelog == Changelog::append ? "" : source.op,
                                        source.arrival};
  for (Step& step : steps_) {
    step.is_key = std::ranges::count(keys, step.outputs.back()) > 0;
    step.is_required =
        std::ranges::count(stamps, step.name) + std::ranges::count(source.primary_key, step.name) > 0 ||
        step.name == source.slice || step.name == source.revision;
    reads_time_ |= has_time_reference(step.expression);
  }
  if (projection.digest_without && !steps_.empty()) projection.digest_without = own_fields_of(source, stamps);
}

void FieldComputer::add_step(const std::string& name, Expression expression, Projection& projection) {
  const bool is_entry = source_.computed.contains(name);
  const Stage stage = !is_entry                        ? Stage::after_entries
                      : has_time_reference(expression) ? Stage::after_time
                                                       : Stage::before_time;
  Step step{name, std::move(expression), stage, {}, {projection.want(name)}};
  if (source_.format == Format::debezium) step.outputs.push_back(want_meaning(source_, name, projection));
  for (const Reference& reference : step.expression.references()) {
    step.inputs.push_back(reference.kind == Reference::Kind::time ? FieldId::none
                          : is_entry                              ? want_own(reference.name, projection)
                                     : want_meaning(source_, reference.name, projection));
  }
  steps_.push_back(std::move(step));
}

FieldId FieldComputer::want_own(const std::string& name, Projection& projection) {
  const FieldId read = want_meaning(source_, name, projection);
  if (!source_.computed.contains(name)) return read;
  const FieldId kept = projection.want("$own " + name);
  if (std::ranges::count(set_aside_, read, &SetAside::from) == 0) set_aside_.push_back({read, kept});
  return kept;
}

SourceBatch FieldComputer::read(const RecordReader& reader, RecordBatch records,
                                std::size_t partition) const {
  if (steps_.empty()) return reader.read(std::move(records), partition);
  const std::size_t rows = records.size();
  if (source_.format == Format::debezium) fill_meanings(projection_, records);
  for (const SetAside& move : set_aside_) column_at(records, move.to) = records.column(move.from);
  compute(Stage::before_time, records, nullptr, 0, rows);
  SourceBatch batch = reader.read(std::move(records), partition);
  compute(Stage::after_time, batch.records, batch.times.data(), 0, rows);
  if (std::ranges::any_of(
          steps_, [](const Step& step) { return step.is_required && step.stage == Stage::after_time; }))
    batch = reader.read(std::move(batch.records), partition);
  compute(Stage::after_entries, batch.records, batch.times.data(), 0, rows);
  for (const auto& [place, flaw] : batch.records.flaws) batch.flags[place.first].may_be_flawed = true;
  refuse_unusable(batch);
  return batch;
}

void FieldComputer::compute_again(SourceBatch& batch, std::size_t row) const {
  for (const Stage stage : {Stage::after_time, Stage::after_entries})
    compute(stage, batch.records, batch.times.data(), row, row + 1);
  const auto flaw = batch.records.flaws.lower_bound({row, FieldId::none});
  if (flaw != batch.records.flaws.end() && flaw->first.first == row) batch.flags[row].may_be_flawed = true;
}

void FieldComputer::compute(Stage stage, RecordBatch& records, const EventTime* times, std::size_t begin,
                            std::size_t end) const {
  for (const Step& step : steps_) {
    if (step.stage != stage) continue;
    Inputs inputs(records, times, begin, end, source_.format == Format::debezium);
    for (const FieldId field : step.inputs) inputs.add(field);
    ExpressionResult result = step.expression.evaluate(inputs.all(), end - begin);
    // A version takes an unchanged value from the one before it, but not its key or whether it passes a
    // filter.
    const bool can_stay = !step.is_key && !(stage == Stage::after_entries && step.expression.is_boolean());
    Column& column = column_at(records, step.outputs.front());
    const bool is_list_path = stage == Stage::after_entries && expression_of_field(step.name).empty();
    for (std::size_t row = begin; row < end; ++row) {
      // A form's field may be called `tags[]`.
      if (is_list_path && column.kind(row) != ValueKind::null) continue;
      Value value = result.values.value(row - begin, result.bytes);
      if (can_stay && inputs.are_unchanged(row - begin)) {
        value = placeholder_value();
        result.flaws.erase(row - begin);
      }
      column.set(row, records.frames[row].reject_reason.size == 0 ? value : Value{}, records.bytes);
      column_at(records, step.outputs.back()).set(row, column.kind(row), column.bits(row));
    }
    for (const FieldId output : step.outputs) {
      if (end - begin == 1) records.flaws.erase({begin, output});
      for (const auto& [row, flaw] : result.flaws) {
        records.flaws[{begin + row, output}] =
            stage == Stage::after_entries ? flaw : fmt::format("{}, in the field `{}`", flaw, step.name);
      }
    }
  }
}

void FieldComputer::refuse_unusable(SourceBatch& batch) const {
  const auto refuse = [&](std::size_t row, std::string reason) {
    batch.flags[row].is_faulty = true;
    batch.flags[row].is_ordinary = false;
    batch.faults[row] = {std::move(reason)};
  };
  for (const Step& step : steps_) {
    if (!step.is_key && !step.is_required) continue;
    for (std::size_t row = 0; row < batch.size(); ++row) {
      const Value value = batch.records.value(step.outputs.front(), row);
      if (step.is_key && value.text.size() + (value.is_string() ? 2 : 0) > Limits::key_bytes)
        refuse(row, fmt::format("the key `{}` is longer than {} bytes", step.name, Limits::key_bytes));
      // Without its `op`, a delete would pass for a put. Any other field is needed if the reader has said so.
      const bool is_lacking =
          step.is_required && value.is_null() && (batch.flags[row].is_faulty || step.name == source_.op);
      if (const std::string* flaw = is_lacking ? find_flaw(batch.records, step.outputs, row) : nullptr)
        refuse(row, *flaw);
    }
  }
}

const std::string* find_flaw(const RecordBatch& records, const std::vector<FieldId>& fields,
                             std::size_t row) {
  for (const FieldId field : fields) {
    if (const auto flaw = records.flaws.find({row, field}); flaw != records.flaws.end()) return &flaw->second;
  }
  return nullptr;
}

}  // namespace tidegate
