#pragma once

#include <string>
#include <vector>

#include "messages/source_batch.hpp"
#include "plan/plan.hpp"
#include "storage/aggregate/cell_rules.hpp"

namespace tidegate {

enum class KeyId : std::uint32_t {};
enum class FilterId : std::uint32_t {};
enum class CellsId : std::uint32_t {};

/// The columns that are computed from a source's fields: keys, filters and the cells of aggregates. What
/// several features and triggers ask for is computed once. Once all is asked for, any thread may `evaluate`.
class Expressions {
 public:
  /// Both must outlive it.
  Expressions(const SourcePlan& source, Projection& projection) : source_(source), projection_(projection) {}

  Projection& projection() { return projection_; }
  /// The fields' key texts, joined. An empty name, as of a slice that a source does not have, is left out.
  KeyId want_key(std::vector<std::string> fields);
  /// The conditions must outlive it.
  FilterId want_filter(const std::vector<Condition>& where);
  CellsId want_cells(const RowColumn& column);

  const std::vector<FieldId>& fields_of(KeyId key) const { return keys_[static_cast<std::size_t>(key)]; }
  /// Those of all keys.
  std::vector<FieldId> key_fields() const;
  /// The flaw that has kept a row from passing a filter. Null if it passes, or fails a sound condition.
  const std::string* find_excluding_flaw(const SourceBatch& batch, FilterId filter, std::size_t row) const;

  void evaluate(SourceBatch& batch) const;
  /// Computes one row again, after a field of it has been changed.
  void evaluate_again(SourceBatch& batch, std::size_t row) const { evaluate_rows(batch, row, row + 1); }

 private:
  struct Filter {
    const std::vector<Condition>* conditions;
    std::vector<FieldId> fields;
    std::vector<FieldId> meanings;  ///< A value also passes by what it means.
  };
  struct Cells {
    RowColumn column;
    FieldId field;
    CellRules rules;
  };

  void evaluate_rows(SourceBatch& batch, std::size_t begin, std::size_t end) const;

  const SourcePlan& source_;
  Projection& projection_;
  std::vector<std::vector<FieldId>> keys_;
  std::vector<Filter> filters_;
  std::vector<Cells> cells_;
};

inline const KeyColumn& key_column(const SourceBatch& batch, KeyId key) {
  return batch.keys[static_cast<std::size_t>(key)];
}
inline const Buffer<bool>& filter_column(const SourceBatch& batch, FilterId filter) {
  return batch.filters[static_cast<std::size_t>(filter)];
}
inline const Column& cell_column(const SourceBatch& batch, CellsId cells) {
  return batch.cells[static_cast<std::size_t>(cells)];
}

/// Appends the suffix for a feature's `match` number `index`, from the key of its fields. Returns false,
/// having appended only `match_separator`, if one is null.
bool append_match(Bytes& out, std::size_t index, const SourceBatch& batch, KeyId fields, std::size_t row);

/// Finds a key that is an object or a list. No other record is likely to spell it alike, so its look-ups
/// would miss in silence.
class KeyShape {
 public:
  /// `names` must outlive it. They stand for the fields of `key`, a feature's or a source's.
  KeyShape(const std::vector<std::string>& names, const std::vector<std::string>& key, Projection& projection)
      : names_(&names), fields_(projection.want_all(names)), is_published_(is_published(key)) {}

  /// Whether the key is that of published records, where a key of several fields is a list of texts.
  static bool is_published(const std::vector<std::string>& key) { return key.size() == 1 && key[0] == "key"; }
  static bool is_unusable(const Value& part, bool may_be_list) {
    return part.kind == ValueKind::json &&
           (part.text.starts_with('{') || (part.text.starts_with('[') && !may_be_list));
  }

  /// The name of such a field, or null.
  const std::string* find_unusable(const RecordBatch& records, std::size_t row) const;
  static std::string describe(const std::string& name);

 private:
  const std::vector<std::string>* names_;
  std::vector<FieldId> fields_;
  bool is_published_;
};

/// Splits rows among shards, by the hashes of their keys.
std::vector<Selection> split_by_shard(const Buffer<std::uint64_t>& hashes, SelectionView rows,
                                      std::size_t shards);

}  // namespace tidegate
