#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cli/diff/catalog.hpp"
#include "cli/diff/findings.hpp"
#include "cli/diff/value_matcher.hpp"

namespace tidegate::diff {

/// Pairs the rows of one trigger, and counts what differs between them.
class Comparison {
 public:
  struct Options {
    /// Set if columns are matched by name: the side whose columns stand for the other's.
    std::optional<std::size_t> their_side;
    std::size_t most_examples = 0;
  };

  /// Both sides must be in `trigger` already. The references must outlive it.
  Comparison(const TriggerColumns& trigger, const ValueMatcher& matcher, Options options);

  /// Takes all the rows that have one id.
  void add(BothSides<std::vector<Row>> rows);
  TriggerFindings finish() &&;

 private:
  struct Change {
    std::size_t column = 0;
    BothSides<std::string_view> values;
  };

  void choose_columns();
  void note_added_rules();
  template <class Fits>
  void pair_where(BothSides<std::vector<Row>>& rows, Fits fits);
  void pair_by_origin(BothSides<std::vector<Row>>& rows);
  std::vector<Change> changes(const Row& old_row, const Row& new_row);
  std::set<std::string> fired_rules(const Row& row) const;
  void add_pair(const Row& old_row, const Row& new_row);
  void add_verdict(Example example);
  bool add_rules(const BothSides<std::set<std::string>>& fired, const Example& example);

  const TriggerColumns& trigger_;
  const ValueMatcher& matcher_;
  Options options_;
  std::vector<bool> is_compared_;  ///< By column, as are the next two.
  std::vector<Cases> changes_;
  std::vector<BothSides<std::string_view>> values_;  ///< Empty between calls of `changes`.
  bool compares_rules_ = false;
  TriggerFindings findings_;
};

}  // namespace tidegate::diff
