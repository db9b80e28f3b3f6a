#include "cli/diff/row_maker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/failure.hpp"
#include "base/json_members.hpp"
#include "base/json_path.hpp"
#include "base/json_text.hpp"
#include "base/pack.hpp"

namespace tidegate::diff {
namespace {

/// As `for_each_member`, with each name decoded.
template <class Visit>
void for_each_named(std::string_view json, Visit visit) {
  for_each_member(json, [&](std::string_view name, std::string_view value) {
    if (name.find('\\') == std::string_view::npos) {
      visit(scalar_text(name), value);
    } else {
      visit(std::string_view(unquote(name)), value);
    }
  });
}

/// The members that say which decision a record is.
struct DecisionHead {
  explicit DecisionHead(std::string_view json) {
    for_each_member(json, [&](std::string_view name, std::string_view value) {
      if (name == R"("trigger")") trigger = value;
      if (name == R"("id")") id = value;
      if (name == R"("time")") time = value;
      if (name == R"("partition")") std::from_chars(value.data(), value.data() + value.size(), partition);
      if (name == R"("position")") std::from_chars(value.data(), value.data() + value.size(), position);
      if (name == R"("features")") features = value;
    });
  }

  bool is_whole() const {
    return trigger.starts_with('"') && id.starts_with('"') && features.starts_with('{');
  }

  std::string_view trigger;
  std::string_view id;
  std::string_view time;
  std::string_view features;
  std::int64_t partition = 0;
  std::int64_t position = 0;
};

}  // namespace

bool is_decision(std::string_view json) {
  return DecisionHead(json).is_whole();
}

RowMaker::RowMaker(Catalog& catalog, const Selection& selection, std::size_t side, Reading reading,
                   TimeRules times)
    : catalog_(catalog), selection_(selection), side_(side), reading_(reading), times_(std::move(times)) {}

RowMaker::Made RowMaker::make(std::string_view json) {
  cells_.clear();
  return reading_ == Reading::foreign ? of_foreign_row(json) : of_decision(json);
}

RowMaker::Made RowMaker::of_decision(std::string_view json) {
  const DecisionHead head(json);
  if (!head.is_whole()) return {.fault = "it is no decision"};
  const auto trigger = catalog_.add(unquote(head.trigger));
  if (!trigger) return {};
  Row row{*trigger, key_text(head.id), times_.read_or_min(scalar_text(head.time)), head.partition,
          head.position};
  if (!is_in_range(row)) return {};
  for_each_named(
      json, [&](std::string_view name, std::string_view value) { take_decision_member(row, name, value); });
  return finish(std::move(row));
}

/// What is not taken here says how a decision came about, and differs between runs that agree.
void RowMaker::take_decision_member(Row& row, std::string_view name, std::string_view value) {
  if (name == "verdict") take(row, ColumnKind::verdict, "", name, value);
  if (name == "rules") take(row, ColumnKind::rules, "", name, value);
  if (name == "time" || name == "degraded") take(row, ColumnKind::fact, "", name, value);
  if (name == "features") {
    for_each_named(value, [&](std::string_view need, std::string_view its) { take_answer(row, need, its); });
  }
  if (name == "event" || name == "derived") {
    const ColumnKind kind = name == "event" ? ColumnKind::event : ColumnKind::derived;
    for_each_named(
        value, [&](std::string_view member, std::string_view its) { take(row, kind, name, member, its); });
  }
}

void RowMaker::take_answer(Row& row, std::string_view need, std::string_view answer) {
  std::string_view status = "null";
  std::string_view values;
  for_each_member(answer, [&](std::string_view name, std::string_view value) {
    if (name == R"("status")") status = value;
    if (name == R"("values")") values = value;
    if (name == R"("as_of")") take(row, ColumnKind::as_of, "as_of", need, value);
  });
  const std::size_t status_column = take(row, ColumnKind::status, "status", need, status);
  std::vector<Column>& columns = catalog_.triggers[row.trigger].columns;
  const bool is_ours = reading_ == Reading::ours;
  if (is_ours && values.starts_with('{')) columns[status_column].has_values[side_] = true;
  for_each_named(values, [&](std::string_view name, std::string_view value) {
    const std::size_t column = take(row, ColumnKind::value, need, name, value);
    if (is_ours) columns[column].need = status_column;
  });
}

/// Returns the column's number, if the decisions are read as ours.
std::size_t RowMaker::take(Row& row, ColumnKind kind, std::string_view prefix, std::string_view member,
                           std::string_view value) {
  if (reading_ != Reading::ours) {
    take_theirs(row, fmt::format("{}{}{}", prefix, prefix.empty() ? "" : ".", member), value);
    return 0;
  }
  const std::size_t column = catalog_.triggers[row.trigger].add(kind, prefix, member);
  put(row, column, value);
  return column;
}

RowMaker::Made RowMaker::of_foreign_row(std::string_view json) {
  std::string_view id;
  std::string trigger_name;
  for_each_path(json, [&](const std::string& path, std::string_view value) {
    note_name(path);
    if (path == selection_.id) id = value;
    if (path == "trigger" && value.starts_with('"')) trigger_name = unquote(value);
  });
  if (id.empty() || id == "null") return {.fault = fmt::format("it has no `{}`", selection_.id)};
  has_ids_ = true;
  const bool names_trigger = !trigger_name.empty() && catalog_.knows(trigger_name);
  const auto trigger = names_trigger ? catalog_.add(trigger_name) : catalog_.sole_trigger();
  if (!trigger) return {};
  Row row{*trigger, key_text(id)};
  for_each_path(json,
                [&](const std::string& path, std::string_view value) { take_theirs(row, path, value); });
  return is_in_range(row) ? finish(std::move(row)) : Made{};
}

void RowMaker::take_theirs(Row& row, const std::string& name, std::string_view value) {
  const auto column = target_of(row.trigger, name);
  if (!column) return;
  if (reading_ == Reading::foreign && catalog_.triggers[row.trigger].columns[*column].name == "time")
    row.time = times_.read_or_min(scalar_text(value));
  put(row, *column, value);
}

std::optional<std::size_t> RowMaker::target_of(std::size_t trigger, const std::string& name) {
  targets_.resize(catalog_.triggers.size());
  if (const auto known = targets_[trigger].find(name); known != targets_[trigger].end()) return known->second;
  note_name(name);
  TriggerColumns& ours = catalog_.triggers[trigger];
  const auto pair = std::ranges::find_if(selection_.columns, [&](const ColumnPair& named) {
    return dotted_name(named.theirs) == dotted_name(name);
  });
  std::optional<std::size_t> target;
  if (pair != selection_.columns.end()) {
    matched_names_.insert(pair->theirs);
    target = ours.find(pair->ours, 1 - side_);
  } else if (selection_.columns.empty()) {
    target = ours.find(name, 1 - side_);
  }
  if (target) {
    std::string& their_name = ours.columns[*target].their_name;
    if (!their_name.empty())
      throw UsageError(fmt::format("both {} and {} would be compared with {}; name one with --column",
                                   json_string(their_name), json_string(name),
                                   json_string(ours.columns[*target].name)));
    their_name = name;
    matched_names_.insert(name);
  }
  if (target || names_.contains(name)) targets_[trigger].emplace(name, target);
  return target;
}

void RowMaker::put(Row& row, std::size_t column, std::string_view value) {
  Column& filled = catalog_.triggers[row.trigger].columns[column];
  filled.is_present[side_] = true;
  if (value == "null") return;
  if (filled.kind == ColumnKind::rules) {
    row.rules = value;
  } else {
    Packer(cells_).count(column).text(value);
  }
}

void RowMaker::note_name(const std::string& name) {
  // A column that holds a map can have new names in every row.
  constexpr std::size_t most_names = 10'000;
  if (names_.size() < most_names) names_.insert(name);
}

bool RowMaker::is_in_range(const Row& row) const {
  return !row.time.finite() || (row.time >= selection_.from && row.time < selection_.to);
}

RowMaker::Made RowMaker::finish(Row row) {
  ++catalog_.triggers[row.trigger].rows[side_];
  row.cells = cells_.view();
  return {std::move(row)};
}

void RowMaker::check_names(const std::string& file) const {
  const std::set<std::string> names(names_.begin(), names_.end());
  if (names.empty()) return;
  if (reading_ == Reading::foreign && !has_ids_) {
    throw UsageError(fmt::format("no row of {} has the id `{}`, so name its column with --id; {}", file,
                                 selection_.id, hint_among(selection_.id, names)));
  }
  if (targets_.empty()) return;
  for (const ColumnPair& pair : selection_.columns) {
    if (matched_names_.contains(pair.theirs)) continue;
    throw UsageError(
        fmt::format("--column: {} has no `{}`; {}", file, pair.theirs, hint_among(pair.theirs, names)));
  }
  const auto has_ours = [&](const TriggerColumns& trigger) { return trigger.rows[1 - side_] > 0; };
  if (!matched_names_.empty() || std::ranges::none_of(catalog_.triggers, has_ours)) return;
  throw UsageError(
      fmt::format("no column of {} is named as a part of a decision is, so pair them with --column "
                  "THEIRS=OURS, such as --column action=verdict or --column cnt_1h=card.n_1h",
                  file));
}

std::set<std::string> RowMaker::unmatched_names() const {
  std::set<std::string> unmatched;
  if (reading_ != Reading::foreign) return unmatched;
  // An object and its members are listed once, under the object's name.
  const auto outermost = [&](const std::string& name) {
    const std::string head = name.substr(0, name.find('.'));
    return names_.contains(head) ? head : name;
  };
  for (const std::string& name : names_) unmatched.insert(outermost(name));
  for (const std::string& name : matched_names_) unmatched.erase(outermost(name));
  for (const std::string& name : {selection_.id, std::string("trigger"), std::string()})
    unmatched.erase(outermost(name));
  return unmatched;
}

}  // namespace tidegate::diff
