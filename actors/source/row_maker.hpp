#pragma once

#include "actors/source/record_reader.hpp"
#include "actors/source/selectors.hpp"
#include "plan/topology.hpp"
#include "storage/aggregate/cells.hpp"

namespace tidegate {

/// Turns one partition's records into one feature's rows, batched by shard.
class RowMaker {
 public:
  RowMaker(const Topology& topology, std::size_t feature, FieldReader& fields);

  std::size_t feature() const { return feature_; }

  const Filter& where() const { return where_; }

  void start_chunk(std::size_t records);
  void add(const Record& record, const FieldReader& fields);
  /// What was wrong with a value of a record that has been added all the same. Empty if nothing was.
  std::string& flaw() { return flaw_; }
  /// One for each shard, or one in all for a table stage.
  std::vector<RowBatch> finish_chunk() { return std::move(batches_); }

 private:
  void append_payload(const Record& record, const FieldReader& fields, Stamp& stamp, Bytes& out);
  [[gnu::cold]] void note_not_a_number(const Column& column, std::string_view json);
  void append_carried(const FieldReader& fields, Bytes& out) const;

  std::size_t feature_;
  const FeaturePlan& plan_;
  const SourcePlan& source_;
  const FeatureLayout& layout_;
  std::size_t batch_count_;
  bool has_placeholders_;
  bool tracks_versions_;
  Filter where_;
  std::vector<FieldId> key_;
  KeyShape key_shape_;
  KeyShape primary_key_shape_;
  FieldId partial_ = FieldId::none;  ///< Of a record that tidegate has published.
  std::vector<FieldId> primary_key_;
  std::vector<Column> columns_;
  std::unique_ptr<const TimeReader> times_;  ///< For the columns.
  std::vector<FieldId> values_;              ///< Of `values`, or of the columns.
  std::vector<std::string> labels_;          ///< What goes before each of `values` in the answer.
  std::vector<FieldId> carried_;  ///< For a store: `values`, or each of them, inside a notification.
  std::vector<std::vector<FieldId>> matches_;
  std::vector<RowBatch> batches_;
  std::size_t share_ = 0;
  Bytes key_text_;
  std::string flaw_;
};

}  // namespace tidegate
