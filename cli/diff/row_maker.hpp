#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/text_map.hpp"
#include "base/time_text.hpp"
#include "cli/diff/catalog.hpp"

namespace tidegate::diff {

/// One `--column THEIRS=OURS`.
struct ColumnPair {
  std::string theirs;
  std::string ours;
};

/// What is to be compared.
struct Selection {
  std::string id = "id";  ///< The column of another engine's output that holds the id.
  std::vector<ColumnPair> columns;
  EventTime from = EventTime::min();
  EventTime to = EventTime::max();
};

/// Whether a valid JSON object has the form of a decision.
bool is_decision(std::string_view json);

/// Makes rows of one side's records, which are valid JSON objects, and enters their columns in the catalog.
class RowMaker {
 public:
  enum class Reading : std::uint8_t {
    ours,     ///< Decisions, with all their columns.
    renamed,  ///< Decisions, of which the named columns stand for the other side's.
    foreign,  ///< Another engine's rows, whose columns stand for the other side's.
  };
  /// A record gives a row, or a fault, or neither if it is not selected.
  struct Made {
    std::optional<Row> row;
    std::string fault;
  };

  /// Unless `reading` is `ours`, the other side must be in the catalog already. The references must outlive
  /// it.
  RowMaker(Catalog& catalog, const Selection& selection, std::size_t side, Reading reading, TimeRules times);

  Made make(std::string_view json);
  /// Call after the last record. Throws a UsageError if the records lack a column that was named, or have
  /// none to compare. `file` names them in the message.
  void check_names(const std::string& file) const;
  /// The columns of another engine's output that stand for none of ours.
  std::set<std::string> unmatched_names() const;

 private:
  Made of_decision(std::string_view json);
  Made of_foreign_row(std::string_view json);
  void take_decision_member(Row& row, std::string_view name, std::string_view value);
  void take_answer(Row& row, std::string_view need, std::string_view answer);
  std::size_t take(Row& row, ColumnKind kind, std::string_view prefix, std::string_view member,
                   std::string_view value);
  void take_theirs(Row& row, const std::string& name, std::string_view value);
  std::optional<std::size_t> target_of(std::size_t trigger, const std::string& name);
  void put(Row& row, std::size_t column, std::string_view value);
  void note_name(const std::string& name);
  bool is_in_range(const Row& row) const;
  Made finish(Row row);

  Catalog& catalog_;
  const Selection& selection_;
  std::size_t side_;
  Reading reading_;
  TimeReader times_;
  Bytes cells_;
  /// For each trigger, which of our columns each of their names stands for.
  std::vector<TextMap<std::optional<std::size_t>>> targets_;
  TextSet names_;  ///< Theirs, up to a limit.
  TextSet matched_names_;
  bool has_ids_ = false;
};

}  // namespace tidegate::diff
