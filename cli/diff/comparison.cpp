#include "cli/diff/comparison.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <tuple>
#include <utility>

#include "base/json_text.hpp"
#include "base/pack.hpp"

namespace tidegate::diff {
namespace {

auto origin_of(const Row& row) {
  return std::tuple(row.time, row.partition, row.position);
}

/// Text is given with the fewest escapes, so that one verdict is one entry however it was written.
std::string respelled(std::string_view json) {
  return json.starts_with('"') ? json_string(unquote(json)) : std::string(json);
}

/// A column of free text that is taken for verdicts or rules must not fill the memory. Dropping the last
/// entry keeps the same ones in any order of rows.
template <class Map>
void keep_first_entries(Map& map) {
  constexpr std::size_t most_entries = 1000;
  while (map.size() > most_entries) map.erase(std::prev(map.end()));
}

}  // namespace

Comparison::Comparison(const TriggerColumns& trigger, const ValueMatcher& matcher, Options options)
    : trigger_(trigger),
      matcher_(matcher),
      options_(options),
      is_compared_(trigger.columns.size()),
      changes_(trigger.columns.size()),
      values_(trigger.columns.size()),
      findings_{.name = trigger.name, .rows = trigger.rows} {
  if (trigger.rows[old_side] > 0 && trigger.rows[new_side] > 0) choose_columns();
  if (!options_.their_side) note_added_rules();
}

void Comparison::choose_columns() {
  for (std::size_t number = 0; number < trigger_.columns.size(); ++number) {
    const Column& column = trigger_.columns[number];
    if (options_.their_side) {
      is_compared_[number] = !column.their_name.empty();
      if (is_compared_[number]) findings_.their_names[column.name] = column.their_name;
    } else if (column.kind == ColumnKind::rules) {
      is_compared_[number] = true;
    } else if (column.kind != ColumnKind::as_of) {
      const bool is_in_old = trigger_.could_have(column, old_side);
      is_compared_[number] = is_in_old && trigger_.could_have(column, new_side);
      if (!is_compared_[number])
        findings_.columns_only_in[is_in_old ? old_side : new_side].push_back(column.name);
    }
    compares_rules_ |= is_compared_[number] && column.kind == ColumnKind::rules;
    findings_.has_verdicts |= is_compared_[number] && column.kind == ColumnKind::verdict;
  }
  for (std::vector<std::string>& names : findings_.columns_only_in) std::ranges::sort(names);
}

void Comparison::note_added_rules() {
  const auto& names = trigger_.rule_names;
  if (!names[old_side] || !names[new_side]) return;
  for (const std::size_t side : {old_side, new_side}) {
    for (const std::string& name : *names[side]) {
      if (!names[1 - side]->contains(name)) findings_.rules[name].is_only_in[side] = true;
    }
  }
}

void Comparison::add(BothSides<std::vector<Row>> rows) {
  if (rows[old_side].size() > 1 || rows[new_side].size() > 1) {
    Example example{EventTime::max()};
    for (const std::size_t side : {old_side, new_side}) {
      std::ranges::stable_sort(rows[side], {}, origin_of);
      example.values[side] = std::to_string(rows[side].size());
      for (const Row& row : rows[side]) {
        example.id = row.id;
        if (row.time.finite()) example.time = std::min(example.time, row.time);
      }
    }
    findings_.repeated.add(std::move(example), options_.most_examples);
    pair_by_origin(rows);
    // Looking for an equal row takes a comparison with each of the other side's.
    constexpr std::size_t most_comparisons = 10'000;
    if (rows[old_side].size() * rows[new_side].size() <= most_comparisons) {
      pair_where(rows, [this](const Row& old_row, const Row& new_row) {
        return changes(old_row, new_row).empty() && fired_rules(old_row) == fired_rules(new_row);
      });
    }
  }
  const std::size_t pairs = std::min(rows[old_side].size(), rows[new_side].size());
  for (std::size_t at = 0; at < pairs; ++at) add_pair(rows[old_side][at], rows[new_side][at]);
  for (const std::size_t side : {old_side, new_side}) {
    for (std::size_t at = pairs; at < rows[side].size(); ++at)
      findings_.only[side].add({rows[side][at].time, rows[side][at].id}, options_.most_examples);
  }
}

/// Takes out the pairs that were made from one record. The rows are sorted by their origin.
void Comparison::pair_by_origin(BothSides<std::vector<Row>>& rows) {
  BothSides<std::vector<Row>> rest;
  auto next = rows[new_side].begin();
  const auto end = rows[new_side].end();
  for (Row& row : rows[old_side]) {
    for (; next != end && origin_of(*next) < origin_of(row); ++next)
      rest[new_side].push_back(std::move(*next));
    if (next != end && origin_of(*next) == origin_of(row)) {
      add_pair(row, *next++);
    } else {
      rest[old_side].push_back(std::move(row));
    }
  }
  std::move(next, end, std::back_inserter(rest[new_side]));
  rows = std::move(rest);
}

/// Takes out each old row together with the first new one that fits it.
template <class Fits>
void Comparison::pair_where(BothSides<std::vector<Row>>& rows, Fits fits) {
  std::vector<Row> rest;
  for (Row& row : rows[old_side]) {
    const auto other = std::ranges::find_if(rows[new_side], [&](const Row& each) { return fits(row, each); });
    if (other == rows[new_side].end()) {
      rest.push_back(std::move(row));
      continue;
    }
    add_pair(row, *other);
    rows[new_side].erase(other);
  }
  rows[old_side] = std::move(rest);
}

std::vector<Comparison::Change> Comparison::changes(const Row& old_row, const Row& new_row) {
  std::vector<Change> found;
  if (old_row.cells == new_row.cells) return found;
  std::vector<std::size_t> filled;
  for (const std::size_t side : {old_side, new_side}) {
    for (Unpacker cells((side == old_side ? old_row : new_row).cells); !cells.done();) {
      const std::size_t column = cells.count();
      const std::string_view value = cells.text();
      if (!is_compared_[column]) continue;
      if (values_[column][old_side].empty()) filled.push_back(column);
      values_[column][side] = value;
    }
  }
  const std::size_t theirs = options_.their_side.value_or(old_side);
  for (const std::size_t column : filled) {
    const BothSides<std::string_view> values = std::exchange(values_[column], {});
    if (!matcher_.same(values[1 - theirs], values[theirs])) found.push_back({column, values});
  }
  return found;
}

std::set<std::string> Comparison::fired_rules(const Row& row) const {
  std::set<std::string> names;
  if (!compares_rules_) return names;
  for (const std::string& element : list_elements(row.rules)) names.insert(plain_text(element));
  return names;
}

void Comparison::add_pair(const Row& old_row, const Row& new_row) {
  ++findings_.pairs;
  const bool is_timed_by_old = options_.their_side == new_side || !new_row.time.finite();
  const Example decision{(is_timed_by_old ? old_row : new_row).time, new_row.id};
  const std::vector<Change> found = changes(old_row, new_row);
  for (const auto& [column, values] : found) {
    Example example{decision.time, decision.id, {respelled(values[old_side]), respelled(values[new_side])}};
    if (trigger_.columns[column].kind == ColumnKind::verdict) {
      add_verdict(std::move(example));
    } else {
      changes_[column].add(std::move(example), options_.most_examples);
    }
  }
  const bool rules_differ = add_rules({fired_rules(old_row), fired_rules(new_row)}, decision);
  if (rules_differ || !found.empty()) ++findings_.changed;
}

void Comparison::add_verdict(Example example) {
  ++findings_.changed_verdicts;
  Cases& cases = findings_.verdicts[example.values];
  cases.add(std::move(example), options_.most_examples);
  keep_first_entries(findings_.verdicts);
}

/// Returns whether the sides differ.
bool Comparison::add_rules(const BothSides<std::set<std::string>>& fired, const Example& example) {
  for (const std::size_t side : {old_side, new_side}) {
    for (const std::string& name : fired[side]) {
      RuleFindings& rule = findings_.rules[name];
      ++rule.fires[side];
      if (!fired[1 - side].contains(name)) rule.only[side].add(example, options_.most_examples);
    }
  }
  keep_first_entries(findings_.rules);
  return fired[old_side] != fired[new_side];
}

TriggerFindings Comparison::finish() && {
  std::vector<std::size_t> order(changes_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t number) {
    return std::tie(trigger_.columns[number].kind, trigger_.columns[number].name);
  });
  for (const std::size_t number : order) {
    if (changes_[number].count > 0)
      findings_.columns.push_back({trigger_.columns[number].name, std::move(changes_[number])});
  }
  std::erase_if(findings_.rules, [](const auto& entry) {
    const RuleFindings& rule = entry.second;
    return rule.only[old_side].count + rule.only[new_side].count == 0 && rule.is_only_in == BothSides<bool>{};
  });
  return std::move(findings_);
}

}  // namespace tidegate::diff
