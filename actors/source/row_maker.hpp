#pragma once

#include <map>
#include <string>
#include <vector>

#include "actors/source/expressions.hpp"
#include "plan/topology.hpp"

namespace tidegate {

/// Turns records into the rows of one row set, batched by shard. Any thread may use it.
class RowMaker {
 public:
  /// The topology must outlive it.
  RowMaker(const Topology& topology, std::size_t row_set, Expressions& expressions);

  std::size_t row_set() const { return number_; }

  /// Makes rows of these records, which must be stamped. Returns a batch for each shard, or one in all for a
  /// table stage.
  std::vector<RowBatch> make(const SourceBatch& batch, SelectionView rows) const;
  /// Whether the record is one of the features' own: it has their key and passes their `where`.
  bool is_own(const SourceBatch& batch, std::size_t row) const {
    return !key_column(batch, key_).flags[row].is_null && filter_column(batch, where_)[row];
  }
  /// What is wrong with a value that one of the row set's features takes from a record all the same. Empty if
  /// nothing is.
  std::string flaw(const SourceBatch& batch, std::size_t row, std::size_t feature) const;

 private:
  /// The flaw that has kept a record with the features' key from passing their `where`, or null. Such a
  /// record is still a row, with no values, so that the answers which might have counted it are `partial`.
  const std::string* find_excluding_flaw(const SourceBatch& batch, std::size_t row) const;
  void want_doubts(Projection& projection);
  static bool is_doubted(const SourceBatch& batch, std::size_t row, const std::vector<FieldId>& fields);
  void append_left_out(Bytes& out) const;
  std::string describe_flaw(const SourceBatch& batch, std::size_t row, std::size_t feature) const;
  void append_cells(const SourceBatch& batch, std::size_t row, Bytes& out) const;
  bool is_degraded(const SourceBatch& batch, std::size_t row) const;
  bool is_unfilled(const SourceBatch& batch, std::size_t row) const;
  void append_whole_value(const SourceBatch& batch, std::size_t row, Bytes& out) const;
  std::string carried_json(const RecordBatch& records, std::size_t row) const;
  void add_in_full(const SourceBatch& batch, std::size_t row, RowBatch& out, Bytes& spare) const;
  std::string describe_bad_number(const FeaturePlan& feature, const std::string& field,
                                  const Value& value) const;

  const Topology& topology_;
  std::size_t number_;
  const RowSet& rows_;
  const FeaturePlan& plan_;  ///< That of its first feature.
  const SourcePlan& source_;
  bool has_placeholders_;
  bool tracks_versions_;
  bool can_be_plain_;  ///< Its puts need nothing but RowBatch's columns.
  const Expressions& expressions_;
  FilterId where_;
  KeyId key_;
  KeyId primary_key_;
  KeyShape key_shape_;
  KeyShape primary_key_shape_;
  std::vector<CellsId> cells_;       ///< For each column of aggregates.
  std::vector<FieldId> values_;      ///< For each of those columns, or else each of `values`.
  std::vector<FieldId> carried_;     ///< For a store: `values`, or each of them, inside a notification.
  FieldId partial_ = FieldId::none;  ///< The mark of a record that tidegate has published.
  std::vector<KeyId> matches_;
  bool can_be_doubted_ = false;
  std::map<std::size_t, std::vector<FieldId>> feature_fields_;  ///< What the rows of each feature rest on.
  /// The same by the number of each column of doubts. Without aggregates, it has one entry for the whole row.
  std::map<std::size_t, std::vector<FieldId>> doubt_fields_;
};

}  // namespace tidegate
