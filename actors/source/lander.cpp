#include "actors/source/lander.hpp"

#include <algorithm>

#include "actors/source/field_meanings.hpp"
#include "base/json_members.hpp"
#include "base/json_text.hpp"
#include "formats/debezium_json.hpp"
#include "formats/debezium_meanings.hpp"
#include "messages/table_rows.hpp"
#include "plan/op_words.hpp"

namespace tidegate {
namespace {

TableRow::Kind landed_kind(const SourceBatch& batch, std::size_t row, FieldId op) {
  using Kind = TableRow::Kind;
  switch (batch.flags[row].op) {
    case Op::retract:
      return Kind::retract;
    case Op::erase:
      return Kind::erase;
    case Op::truncate:
      return Kind::truncate;
    default:
      break;
  }
  const bool has_new_key = row > 0 && batch.records.frames[row - 1].change == ChangeKind::erase_old_key &&
                           !batch.flags[row - 1].is_faulty;
  const bool is_new = op == FieldId::none || has_new_key || is_insert_word(batch.records.value(op, row).text);
  return is_new ? Kind::insert : Kind::update;
}

}  // namespace

Lander::Lander(const Plan& plan, std::size_t table, const SourcePlan& source, Projection& projection)
    : table_(table), source_(source), times_(source.time_rules) {
  projection.wants_events = true;
  const bool is_debezium = source.format == Format::debezium;
  // Debezium dates a delete by its commit, whatever `time` names.
  if (const std::string& column = plan.finalize[table]->column; column != source.time || is_debezium)
    column_ = want_meaning(source, column, projection);
  if (source.changelog != Changelog::append)
    op_ = projection.want(is_debezium ? "op" : source.op, is_debezium);
  for (const auto& [name, expression] : source.computed)
    computed_.push_back({json_string(name), projection.want(name)});
}

EventTime Lander::time_of(const SourceBatch& batch, std::size_t row) const {
  const EventTime own = batch.times[row];
  if (column_ == FieldId::none) return own;
  const Value value = batch.records.value(column_, row);
  if (value.is_null()) return own;
  const bool is_plain = value.kind == ValueKind::text || value.kind == ValueKind::number;
  const std::string spelled = is_plain            ? std::string()
                              : value.is_string() ? unquote(value.json())
                                                  : value.json();
  const std::string_view text = is_plain ? value.text : spelled;
  std::optional<EventTime> time = times_.read(text);
  if (!time && value.is_string()) time = plain_times_.read(text);
  // A `before` with only the key has 1970 as the filler of a column that cannot be null.
  const bool is_filler = batch.flags[row].op == Op::erase && time &&
                         *time >= EventTime{0} - std::chrono::days{1} &&
                         *time <= EventTime{0} + std::chrono::days{1} && own - *time > std::chrono::years{10};
  return time && partitioned_times.contains(*time) && !is_filler ? *time : own;
}

void Lander::write_record(const SourceBatch& batch, std::size_t row, std::string_view meanings,
                          Bytes& out) const {
  out.clear();
  const auto start_member = [&](std::string_view name) {
    out.append(out.empty() ? '{' : ',');
    out.append(name);
    out.append(':');
  };
  // Of two members with one name, the later counts.
  std::vector<std::pair<std::string_view, std::string_view>> members;
  for_each_member(batch.records.event(row), [&](std::string_view name, std::string_view value) {
    std::erase_if(members, [&](const auto& earlier) { return earlier.first == name; });
    if (std::ranges::count(computed_, name, &Computed::name) == 0) members.emplace_back(name, value);
  });
  for_each_member(meanings, [&](std::string_view name, std::string_view meant) {
    const auto member = std::ranges::find(members, name, [](const auto& one) { return one.first; });
    if (member != members.end() && meant.starts_with('"')) member->second = meant;
  });
  for (const auto& [name, value] : members) {
    start_member(name);
    out.append(value);
  }
  for (const auto& [name, field] : computed_) {
    start_member(name);
    append_json(out, batch.records.value(field, row));
  }
  out.append(out.empty() ? "{}" : "}");
}

void Lander::append(const SourceBatch& batch, SelectionView rows, bool is_export, Bytes& block) const {
  const bool is_debezium = source_.format == Format::debezium;
  std::string_view last_types;
  Bytes record;
  if (!is_debezium) block.room(batch.records.bytes.size() + rows.size() * (source_.name.size() + 32));
  for (const std::uint32_t row : rows) {
    const std::string_view meanings = debezium::meanings_in(batch.text(batch.records.frames[row].envelope));
    if (const std::string_view types = debezium::member(meanings, debezium::types_member);
        !types.empty() && std::exchange(last_types, types) != types)
      append_table_row(block, {.kind = TableRow::Kind::types, .text = types});
    const bool is_rewritten = is_debezium || !computed_.empty();
    if (is_rewritten) write_record(batch, row, meanings, record);
    append_table_row(
        block, {landed_kind(batch, row, op_), time_of(batch, row), batch.times[row],
                is_export ? std::string_view() : source_.name, batch.partition, batch.positions[row].value,
                batch.slice(row), is_rewritten ? record.view() : batch.records.event(row)});
  }
}

}  // namespace tidegate
