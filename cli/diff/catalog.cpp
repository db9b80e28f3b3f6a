#include "cli/diff/catalog.hpp"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include "base/count_text.hpp"
#include "base/did_you_mean.hpp"
#include "base/failure.hpp"
#include "base/terminal_text.hpp"

namespace tidegate::diff {

std::string dotted_name(std::string_view name) {
  if (name.starts_with('$')) name.remove_prefix(1);
  return absl::StrReplaceAll(std::string(name), {{"__", "."}});
}

std::string hint_among(std::string_view name, const std::set<std::string>& known) {
  constexpr std::size_t most_listed = 12;
  const std::vector<std::string_view> names(known.begin(), known.end());
  return printable(names.size() <= most_listed
                       ? did_you_mean(name, names)
                       : fmt::format("did you mean `{}`?", most_similar_word(name, names)));
}

std::size_t TriggerColumns::add(ColumnKind kind, std::string_view prefix, std::string_view member) {
  key_.assign(1, static_cast<char>(kind));
  if (!prefix.empty()) key_.append(prefix).push_back('.');
  key_.append(member);
  if (const auto known = numbers_.find(key_); known != numbers_.end()) return known->second;
  constexpr std::size_t most_columns = 100'000;
  if (columns.size() == most_columns) {
    throw Failure(fmt::format("the decisions of `{}` have more than {} different fields", printable(name),
                              with_commas(most_columns)));
  }
  const std::size_t number = columns.size();
  columns.push_back({.kind = kind, .name = key_.substr(1)});
  numbers_.emplace(key_, number);
  by_dotted_name_.emplace(dotted_name(columns.back().name), number);
  return number;
}

std::optional<std::size_t> TriggerColumns::find(std::string_view wanted, std::size_t side) {
  const std::string dotted = dotted_name(wanted);
  if (const auto known = by_dotted_name_.find(dotted); known != by_dotted_name_.end()) return known->second;
  const std::size_t dot = dotted.find('.');
  if (dot == std::string::npos) return std::nullopt;
  const std::string need = dotted.substr(0, dot);
  const auto status = by_dotted_name_.find("status." + need);
  if (status == by_dotted_name_.end() || columns[status->second].has_values[side]) return std::nullopt;
  const std::size_t need_column = status->second;
  const std::size_t number = add(ColumnKind::value, need, dotted.substr(dot + 1));
  columns[number].need = need_column;
  return number;
}

bool TriggerColumns::could_have(const Column& column, std::size_t side) const {
  if (column.is_present[side]) return true;
  const Column& status = columns[column.need];
  return column.kind == ColumnKind::value && status.is_present[side] && !status.has_values[side];
}

std::optional<std::size_t> Catalog::add(std::string_view trigger) {
  if (const auto known = numbers_.find(trigger); known != numbers_.end()) return known->second;
  constexpr std::size_t most_triggers = 10'000;
  if (numbers_.size() == most_triggers)
    throw Failure(fmt::format("the decisions name more than {} triggers", with_commas(most_triggers)));
  std::optional<std::size_t> number;
  if (only_.empty() || trigger == only_) {
    number = triggers.size();
    triggers.emplace_back(trigger);
  }
  return numbers_[std::string(trigger)] = number;
}

std::string Catalog::hint(std::string_view trigger) const {
  std::set<std::string> names;
  for (const auto& entry : numbers_) names.insert(entry.first);
  return hint_among(trigger, names);
}

void Catalog::check_selection() const {
  if (triggers.empty() && !numbers_.empty())
    throw UsageError(fmt::format("--trigger: there is no trigger `{}`; {}", only_, hint(only_)));
}

std::size_t Catalog::sole_trigger() {
  if (triggers.size() > 1)
    throw UsageError("there are several triggers, so name the one to compare with --trigger; " + hint(""));
  if (triggers.empty()) add(only_);
  return 0;
}

void Catalog::check_column(const std::string& name, std::size_t side) {
  std::set<std::string> names;
  for (TriggerColumns& trigger : triggers) {
    if (trigger.find(name, side)) return;
    for (const Column& column : trigger.columns) names.insert(column.name);
  }
  if (names.empty()) return;
  throw UsageError(
      fmt::format("--column: the decisions have no `{}`; {}", name, hint_among(dotted_name(name), names)));
}

}  // namespace tidegate::diff
