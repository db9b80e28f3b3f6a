#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/text_map.hpp"
#include "cli/diff/row.hpp"

namespace tidegate::diff {

/// The parts of a decision, in the order in which they are reported. A `fact` is `time` or `degraded`.
enum class ColumnKind : std::uint8_t { verdict, rules, fact, status, value, derived, event, as_of };

/// One part of a trigger's decisions.
struct Column {
  ColumnKind kind = ColumnKind::value;
  std::string name;      ///< Such as `verdict`, `card.n_1h`, `status.card` or `derived.z`.
  std::size_t need = 0;  ///< For a value, the column of its need's status.
  BothSides<bool> is_present{};
  BothSides<bool> has_values{};  ///< For a status, whether any answer of its need had values.
  std::string their_name;        ///< The column that it is compared with, if columns are matched by name.
};

/// The dotted form of a column's name, which may also be written as a flat table's `card__n` or as `$card.n`.
std::string dotted_name(std::string_view name);

/// The columns of one trigger, on either side. They are numbered as they are first seen.
class TriggerColumns {
 public:
  explicit TriggerColumns(std::string_view trigger) : name(trigger) {}

  /// The number of the column `PREFIX.MEMBER`, or `MEMBER` if there is no prefix, which is added if it is
  /// new. Throws a Failure if there are too many.
  std::size_t add(ColumnKind kind, std::string_view prefix, std::string_view member);
  /// The column that a user means by this name. It is added if it could be a value of a need that has had
  /// none on `side`, since the names of those cannot be known.
  std::optional<std::size_t> find(std::string_view wanted, std::size_t side);
  /// Whether this side's decisions have the column, or may have it where their answers have values.
  bool could_have(const Column& column, std::size_t side) const;

  std::string name;
  std::vector<Column> columns;
  BothSides<std::uint64_t> rows{};
  BothSides<std::optional<std::set<std::string>>> rule_names;  ///< Known only for a pipeline.

 private:
  TextMap<std::size_t> numbers_;  ///< By kind and name.
  TextMap<std::size_t> by_dotted_name_;
  std::string key_;
};

/// The triggers that are compared.
class Catalog {
 public:
  /// With `only`, no other trigger is compared.
  explicit Catalog(std::string only) : only_(std::move(only)) {}

  /// The trigger's number, or nothing if it is left out. Throws a Failure if there are too many.
  std::optional<std::size_t> add(std::string_view trigger);
  bool knows(std::string_view trigger) const { return numbers_.contains(trigger); }
  /// Throws a UsageError if there are triggers, but not the one that was asked for.
  void check_selection() const;
  /// The trigger of rows that name none. Throws a UsageError if several could be meant.
  std::size_t sole_trigger();
  /// Throws a UsageError if this side has rows, and no trigger has the column.
  void check_column(const std::string& name, std::size_t side);

  std::deque<TriggerColumns> triggers;

 private:
  std::string hint(std::string_view trigger) const;

  std::string only_;
  TextMap<std::optional<std::size_t>> numbers_;
};

/// As `did_you_mean`, but of many names it gives only the nearest.
std::string hint_among(std::string_view name, const std::set<std::string>& known);

}  // namespace tidegate::diff
