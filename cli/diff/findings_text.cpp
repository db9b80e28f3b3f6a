#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <string>
#include <vector>

#include "base/count_text.hpp"
#include "base/json_text.hpp"
#include "base/terminal_text.hpp"
#include "base/time_text.hpp"
#include "base/utf8.hpp"
#include "cli/diff/findings.hpp"
#include "cli/diff/value_matcher.hpp"

namespace tidegate::diff {
namespace {

constexpr BothSides<const char*> side_words{"old", "new"};

/// A record can hold megabytes, which `--json` gives in full.
std::string excerpt(std::string_view text) {
  return shortened(text, 80);
}

std::string value_text(const std::string& json) {
  return json.empty() ? "null" : excerpt(json);
}

std::string verdict_text(const std::string& json) {
  return json == R"("")" ? json : value_text(plain_text(json));
}

template <class Names>
std::string names_line(std::string_view label, const Names& names) {
  constexpr std::size_t most_names = 50;
  if (names.empty()) return {};
  const std::size_t count = std::min(names.size(), most_names);
  const std::string more = count < names.size() ? fmt::format(" and {} more", names.size() - count) : "";
  const auto end = std::next(names.begin(), static_cast<std::ptrdiff_t>(count));
  return printable(fmt::format("{}: {}{}", label, fmt::join(names.begin(), end, ", "), more)) + '\n';
}

std::string side_text(const SideFindings& side, const char* word) {
  std::string text =
      fmt::format("{}: {}, {}\n", word, printable(side.name), counted_with_commas(side.rows, "decision"));
  if (side.unusable > 0)
    text += fmt::format("  {} could not be used\n", counted_with_commas(side.unusable, "more record"));
  for (const std::string& fault : side.faults) text += "    " + printable(fault) + '\n';
  return text + names_line("  not compared", side.unmatched_columns);
}

std::string summary_text(const TriggerFindings& trigger) {
  std::string text = fmt::format("{}: {} in both, {} changed", printable(trigger.name),
                                 with_commas(trigger.pairs), with_commas(trigger.changed));
  if (trigger.has_verdicts)
    text += fmt::format(", {} with another verdict", with_commas(trigger.changed_verdicts));
  for (const std::size_t side : {old_side, new_side}) {
    if (trigger.only[side].count > 0)
      text += fmt::format("; {} only in {}", with_commas(trigger.only[side].count), side_words[side]);
  }
  if (trigger.repeated.count > 0) text += "; " + counted_with_commas(trigger.repeated.count, "repeated id");
  std::vector<std::string> compared;
  compared.reserve(trigger.their_names.size());
  for (const auto& [ours, theirs] : trigger.their_names)
    compared.push_back(ours == theirs ? ours : fmt::format("{}={}", theirs, ours));
  return text + '\n' + names_line("compared", compared) +
         names_line("added", trigger.columns_only_in[new_side]) +
         names_line("removed", trigger.columns_only_in[old_side]);
}

/// The tables of one trigger. The last has the examples of all the others.
class FindingsTables {
 public:
  explicit FindingsTables(const TriggerFindings& trigger) {
    for (const auto& [values, cases] : trigger.verdicts) {
      verdicts_.add(
          {verdict_text(values[old_side]), verdict_text(values[new_side]), with_commas(cases.count)});
      add_examples("verdict", cases, verdict_text);
    }
    for (const auto& [name, rule] : trigger.rules) add_rule(name, rule);
    for (const ColumnFindings& column : trigger.columns) {
      columns_.add({column.name, with_commas(column.changes.count)});
      add_examples(column.name, column.changes, value_text);
    }
    add_examples("only in old", trigger.only[old_side], {});
    add_examples("only in new", trigger.only[new_side], {});
    add_examples("repeated id", trigger.repeated,
                 [](const std::string& count) { return count + (count == "1" ? " row" : " rows"); });
  }

  std::string text() const {
    std::string text;
    for (const TextTable* table : {&verdicts_, &rules_, &columns_, &examples_}) {
      if (const std::string lines = table->text(); !lines.empty()) text += '\n' + lines;
    }
    return text;
  }

 private:
  void add_rule(const std::string& name, const RuleFindings& rule) {
    const char* note = rule.is_only_in[new_side] ? "added" : rule.is_only_in[old_side] ? "removed" : "";
    rules_.add({excerpt(name), with_commas(rule.fires[old_side]), with_commas(rule.fires[new_side]),
                with_commas(rule.only[new_side].count), with_commas(rule.only[old_side].count), note});
    for (const Example& example : rule.only[new_side].examples)
      add_example("rule " + name, example, "-", "fires");
    for (const Example& example : rule.only[old_side].examples)
      add_example("rule " + name, example, "fires", "-");
  }

  void add_examples(const std::string& subject, const Cases& cases, std::string (*show)(const std::string&)) {
    for (const Example& example : cases.examples) {
      add_example(subject, example, show != nullptr ? show(example.values[old_side]) : "",
                  show != nullptr ? show(example.values[new_side]) : "");
    }
  }

  void add_example(const std::string& subject, const Example& example, const std::string& old_text,
                   const std::string& new_text) {
    examples_.add({excerpt(subject), excerpt(unquote('"' + example.id + '"')),
                   example.time.finite() ? format_time(example.time) : "", old_text, new_text});
  }

  TextTable verdicts_ = TextTable({"OLD VERDICT", "NEW VERDICT", "DECISIONS"});
  TextTable rules_ = TextTable({"RULE", "OLD", "NEW", "NEWLY FIRES", "STOPS FIRING", "NOTE"});
  TextTable columns_ = TextTable({"VALUE", "CHANGES"});
  TextTable examples_ = TextTable({"EXAMPLE OF", "ID", "TIME", "OLD", "NEW"});
};

}  // namespace

std::string findings_text(const Findings& findings) {
  std::string text;
  for (const std::size_t side : {old_side, new_side})
    text += side_text(findings.sides[side], side_words[side]);
  for (const TriggerFindings& trigger : findings.triggers)
    text += '\n' + summary_text(trigger) + FindingsTables(trigger).text();
  if (!findings.differs()) return text + "\nThe decisions are the same.";
  text.pop_back();
  return text;
}

}  // namespace tidegate::diff
