#include "formats/flat/flat_encoder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/flat/csv_rows.hpp"
#include "formats/flat/member_picker.hpp"
#include "formats/flat/row_writer.hpp"
#include "plan/flat_plan.hpp"
#include "plan/pipeline_types.hpp"

namespace tidegate {
namespace {

Value value_of_member(std::string_view json) {
  const bool is_number = !json.empty() && json.front() >= '-' && json.front() <= '9';
  return is_number ? Value::of_text(ValueKind::number, json) : Value::of_json(json);
}

class FlatEncoder final : public DecisionEncoder {
 public:
  FlatEncoder(const Topology& topology, std::size_t trigger, std::size_t output,
              std::unique_ptr<DecisionEncoder> json)
      : trigger_(topology.plan.triggers[trigger]),
        table_(*flat_table_of(topology.plan, output)),
        format_(format_of(topology.plan, output)),
        json_(std::move(json)),
        writer_(topology.plan.sources[trigger_.source].time_rules),
        event_(fmt::format("an event of `{}`", trigger_.name)) {
    for (const NeedPlan& need : trigger_.needs) {
      const FeaturePlan& feature = topology.plan.features[need.feature];
      needs_.push_back({RowWriter(topology.plan.sources[feature.source].time_rules),
                        MemberPicker(fmt::format("a value of `{}`", feature.name)),
                        topology.features[need.feature].is_whole_value});
    }
    for (const FlatOrigin& origin : table_.origins[trigger]) {
      Column column{table_.row.children[columns_.size()], origin};
      if (origin.kind == Origin::event) column.member = event_.want(origin.name);
      if (origin.kind == Origin::value) {
        const NeedPlan& need = trigger_.needs[origin.index];
        NeedReader& reader = needs_[origin.index];
        reader.is_picked = reader.is_whole_value && !origin.name.empty();
        column.member = reader.is_whole_value
                            ? reader.members.want(origin.name)
                            : place_of_value(topology.plan.features[need.feature], origin.name);
        column.fallback = Value::of_json(default_of(need, origin.name));
      }
      if (origin.kind == Origin::version)
        column.fallback = Value::of_text(ValueKind::text, topology.plan.version);
      columns_.push_back(column);
    }
  }

  std::size_t encode(const DecisionBatch& decisions, OutputBatch& records) override {
    const bool writes_rows = format_ != OutputFormat::jsonl;
    const std::size_t most = writes_rows ? decisions.rows.size() : json_->encode(decisions, records);
    Bytes& out = records.open_line();
    for (Column& column : columns_) {
      if (column.origin.kind != Origin::value || needs_[column.origin.index].is_picked) continue;
      const AnswerColumns& answers = decisions.answers[column.origin.index];
      column.outcomes = answers.outcomes.data();
      column.values = answers.values.columns[column.member].view();
    }
    std::size_t count = 0;
    for (; count < most && (!writes_rows || count == 0 || out.size() < Span::full_batch_bytes); ++count) {
      if (count + prefetch_distance < most)
        prefetch_lines<3>(decisions.triggers.event(decisions.rows[count + prefetch_distance]).data());
      make_row(decisions, count);
      if (!writes_rows) continue;
      // The others are likely to be as long, and growing would copy them.
      constexpr std::size_t max_room = std::size_t{4} << 20U;
      if (records.empty()) out.room(std::min((most + decisions.following) * row_.size() * 9 / 8, max_room));
      append_row(out);
      decisions.wants_labels ? records.finish_record(decisions.label(decisions.rows[count], records))
                             : records.finish_line();
    }
    if (writes_rows && decisions.wants_json) add_json(decisions, count, records);
    return count;
  }

 private:
  using Origin = FlatOrigin::Kind;

  struct Column {
    const ColumnType& type;
    const FlatOrigin& origin;
    std::size_t member = 0;  ///< Its number among the members of an object, or the columns of the answers.
    Value fallback;
    /// In the present batch, if it is a column of the answers.
    const AnswerOutcome* outcomes = nullptr;
    ColumnView values;
  };
  struct NeedReader {
    RowWriter writer;
    MemberPicker members;
    bool is_whole_value = false;
    bool is_picked = false;  ///< Its columns are members of that value.
  };

  static std::size_t place_of_value(const FeaturePlan& feature, const std::string& name) {
    return static_cast<std::size_t>(feature.aggregates.empty()
                                        ? std::ranges::find(*feature.values, name) - feature.values->begin()
                                        : std::ranges::find(feature.aggregates, name, &Aggregate::name) -
                                              feature.aggregates.begin());
  }

  void append_row(Bytes& out) const {
    if (format_ == OutputFormat::avro) {
      out.append('\0');
      for (const unsigned shift : {24U, 16U, 8U, 0U})
        out.append(static_cast<char>(table_.schema_id >> shift));
    }
    format_ == OutputFormat::csv ? append_csv_row(table_.row, row_.view(), out)
                                 : static_cast<void>(out.append(row_.view()));
    out.append('\n');
  }

  void add_json(DecisionBatch rest, std::size_t count, OutputBatch& records) {
    if (!records.as_json) records.as_json = std::make_shared<OutputBatch>();
    for (rest.rows = rest.rows.first(count); !rest.rows.empty();) {
      const std::size_t done = json_->encode(rest, *records.as_json);
      rest.rows = rest.rows.subspan(done);
      rest.first_conclusion += done;
    }
  }

  void make_row(const DecisionBatch& decisions, std::size_t at) {
    const std::size_t row = decisions.rows[at];
    const std::size_t concluded = decisions.first_conclusion + at;
    const Conclusions* const conclusions = decisions.conclusions;
    const bool shows_part = conclusions != nullptr && !conclusions->events.empty();
    event_.read_padded(shows_part ? conclusions->events[concluded] : decisions.triggers.event(row));
    bool is_degraded = conclusions != nullptr && conclusions->degraded[concluded];
    for (std::size_t need = 0; need < needs_.size(); ++need) {
      const AnswerColumns& answers = decisions.answers[need];
      is_degraded |= answers.outcomes[row].degraded();
      if (needs_[need].is_picked && answers.outcomes[row].has_values)
        needs_[need].members.read(answers.values.value(0, row).text);
    }
    row_.clear();
    std::size_t degraded_at = 0;
    for (const Column& column : columns_) {
      if (column.outcomes != nullptr && column.outcomes[row].has_values &&
          RowWriter::write_number(column.type, column.values.kinds[row], column.values.slots[row], row_))
        continue;
      if (column.origin.kind == Origin::degraded) {
        RowWriter::write_boolean(is_degraded, row_);
        degraded_at = row_.size() - 1;
      } else {
        write_column(column, decisions, row, concluded);
      }
    }
    if (misfit_.empty()) return;
    row_.data()[degraded_at] = 1;
    misfits.push_back({row, std::exchange(misfit_, {}), is_degraded});
  }

  void write_column(const Column& column, const DecisionBatch& decisions, std::size_t row,
                    std::size_t concluded) {
    const TriggerBatch& triggers = decisions.triggers;
    const std::size_t index = column.origin.index;
    switch (column.origin.kind) {
      case Origin::trigger:
        return RowWriter::write_text(trigger_.name, row_);
      case Origin::id: {
        const std::string_view id = triggers.id(row);
        const ValueKind kind = id.find('\\') == std::string_view::npos ? ValueKind::text : ValueKind::escaped;
        return writer_.write(column.type, Value::of_text(kind, id), row_, misfit_);
      }
      case Origin::time:
        return RowWriter::write_time(column.type, triggers.times[row], row_);
      case Origin::event:
        return writer_.write(column.type, value_of_member(event_[column.member]), row_, misfit_);
      case Origin::value:
        return needs_[index].writer.write(column.type, value_of(column, decisions.answers[index], row), row_,
                                          misfit_);
      case Origin::status:
        return RowWriter::write_text(
            status_names[static_cast<std::size_t>(decisions.answers[index].outcomes[row].status)], row_);
      case Origin::derived:
        return writer_.write(column.type, decisions.conclusions->derived_value(index, concluded), row_,
                             misfit_);
      case Origin::verdict: {
        const std::string_view verdict = decisions.conclusions->verdict(trigger_, concluded);
        return verdict.empty() ? RowWriter::write_null(row_) : RowWriter::write_text(verdict, row_);
      }
      case Origin::rules:
        return write_rules(*decisions.conclusions, concluded);
      case Origin::version:
        return RowWriter::write_text(column.fallback.text, row_);
      case Origin::partition:
        return RowWriter::write_integer(static_cast<std::int64_t>(triggers.partition), row_);
      case Origin::position:
        return RowWriter::write_integer(triggers.positions[row].value, row_);
      default:
        return RowWriter::write_null(row_);
    }
  }

  Value value_of(const Column& column, const AnswerColumns& answers, std::size_t row) const {
    const NeedReader& need = needs_[column.origin.index];
    if (!answers.outcomes[row].has_values) return column.fallback;
    return need.is_picked ? Value::of_json(need.members[column.member])
                          : answers.values.value(column.member, row);
  }

  void write_rules(const Conclusions& conclusions, std::size_t concluded) {
    const auto count = std::ranges::count_if(
        conclusions.rules, [&](const ExpressionResult& rule) { return rule.is_true(concluded); });
    RowWriter::write_integer(count, row_);
    for (std::size_t rule = 0; rule < conclusions.rules.size(); ++rule) {
      if (conclusions.rules[rule].is_true(concluded)) RowWriter::write_text(trigger_.rules[rule].name, row_);
    }
    if (count > 0) row_.append('\0');
  }

  const TriggerPlan& trigger_;
  const FlatTable& table_;
  OutputFormat format_;
  std::unique_ptr<DecisionEncoder> json_;
  RowWriter writer_;
  MemberPicker event_;
  std::vector<NeedReader> needs_;
  std::vector<Column> columns_;
  Bytes row_;
  std::string misfit_;
};

}  // namespace

std::unique_ptr<DecisionEncoder> make_flat_encoder(const Topology& topology, std::size_t trigger,
                                                   std::size_t output,
                                                   std::unique_ptr<DecisionEncoder> json) {
  return std::make_unique<FlatEncoder>(topology, trigger, output, std::move(json));
}

}  // namespace tidegate
