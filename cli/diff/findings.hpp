#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "cli/diff/row.hpp"

namespace tidegate::diff {

/// One decision in which something was found.
struct Example {
  EventTime time;
  std::string id;                 ///< As key text.
  BothSides<std::string> values;  ///< As JSON. Empty for null.

  friend auto operator<=>(const Example&, const Example&) = default;
};

/// How often something was found, and the earliest cases, which are the same in whatever order they come.
struct Cases {
  void add(Example example, std::size_t most_examples) {
    ++count;
    const auto place = std::ranges::upper_bound(examples, example);
    if (static_cast<std::size_t>(place - examples.begin()) >= most_examples) return;
    examples.insert(place, std::move(example));
    if (examples.size() > most_examples) examples.pop_back();
  }

  std::uint64_t count = 0;
  std::vector<Example> examples;
};

struct RuleFindings {
  BothSides<std::uint64_t> fires{};  ///< Among the decisions that both sides have.
  BothSides<Cases> only;             ///< Where it fires on that side alone.
  BothSides<bool> is_only_in{};      ///< Whether the other pipeline lacks the rule.
};

struct ColumnFindings {
  std::string name;
  Cases changes;
};

/// What differs in the decisions of one trigger.
struct TriggerFindings {
  std::string name;
  BothSides<std::uint64_t> rows{};
  std::uint64_t pairs = 0;
  std::uint64_t changed = 0;  ///< Pairs that differ in a column or a rule.
  BothSides<Cases> only;
  Cases repeated;  ///< Ids that a side has more than once. The values are each side's count.
  bool has_verdicts = false;
  std::uint64_t changed_verdicts = 0;
  std::map<BothSides<std::string>, Cases> verdicts;  ///< By the old and the new one, as JSON.
  std::map<std::string, RuleFindings> rules;
  std::vector<ColumnFindings> columns;                  ///< Those with changes.
  BothSides<std::vector<std::string>> columns_only_in;  ///< These count as no decision's change.
  std::map<std::string, std::string> their_names;       ///< By ours, if columns were matched by name.

  bool differs() const {
    return changed + only[old_side].count + only[new_side].count > 0 || !columns_only_in[old_side].empty() ||
           !columns_only_in[new_side].empty();
  }
};

/// What was read of one side.
struct SideFindings {
  std::string name;  ///< As the user gave it.
  std::uint64_t rows = 0;
  std::uint64_t unusable = 0;
  std::vector<std::string> faults;  ///< The place and cause of the first unusable records.
  std::set<std::string> unmatched_columns;
};

struct Findings {
  BothSides<SideFindings> sides;
  std::vector<TriggerFindings> triggers;  ///< By name.

  bool differs() const {
    return sides[old_side].unusable + sides[new_side].unusable > 0 ||
           std::ranges::any_of(triggers, &TriggerFindings::differs);
  }
};

/// Both are safe to print to a terminal, and have no final newline.
std::string findings_text(const Findings& findings);
std::string findings_json(const Findings& findings);

}  // namespace tidegate::diff
