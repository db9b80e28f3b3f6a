#pragma once

#include <optional>
#include <vector>

#include "actors/source/field_computer.hpp"
#include "actors/source/lander.hpp"
#include "actors/source/record_reader.hpp"
#include "actors/source/row_maker.hpp"
#include "actors/source/trigger_maker.hpp"
#include "formats/record_decoder.hpp"

namespace tidegate {

/// All that a pipeline takes from the records of one source, compiled once. Any thread may use it.
class SourceSchema {
 public:
  /// The topology must outlive it. `reading` stands in for the source's own settings, as for an export.
  SourceSchema(const Topology& topology, std::size_t source, const SourcePlan* reading = nullptr);
  SourceSchema(const SourceSchema&) = delete;
  SourceSchema& operator=(const SourceSchema&) = delete;

  const SourcePlan& plan() const { return plan_; }
  const Projection& projection() const { return projection_; }
  const RecordReader& reader() const { return reader_; }
  const Expressions& expressions() const { return expressions_; }
  const std::vector<RowMaker>& row_makers() const { return row_makers_; }
  const std::vector<TriggerMaker>& trigger_makers() const { return trigger_makers_; }
  const std::vector<Lander>& landers() const { return landers_; }
  /// Whether its records are only landed, so that nothing need be known of their keys.
  bool is_only_landed() const { return is_only_landed_; }
  /// The revision that a change states, as JSON. Only for a Debezium source that is landed.
  std::string stated_revision(const SourceBatch& batch, std::size_t row) const;
  /// The source's primary key without its slice or, if it has `dedup`, the id of that.
  KeyId record_key() const { return record_key_; }
  /// The key whose versions a `revision` orders. Only for a source that has one, and is not Debezium's.
  KeyId versioned_key() const { return versioned_key_; }

  /// The schema must outlive it.
  RecordDecoder make_decoder() const { return {plan_, projection_}; }
  /// Does all that needs no earlier record, so the chunks of a partition can be done in parallel.
  SourceBatch evaluate(RecordBatch records, std::size_t partition) const;
  /// Brings what reads `$time` up to date, after a record's time has been changed.
  void follow_time(SourceBatch& batch, std::size_t row) const;

 private:
  void drop_needless_deletes(SourceBatch& batch) const;

  SourcePlan plan_;
  Projection projection_;
  RecordReader reader_;
  Expressions expressions_;
  KeyId record_key_{};
  KeyId versioned_key_{};
  std::vector<RowMaker> row_makers_;
  std::vector<TriggerMaker> trigger_makers_;
  std::vector<Lander> landers_;
  bool is_only_landed_ = false;
  std::vector<FieldId> revision_fields_;
  std::optional<FieldComputer> computer_;  ///< It is made last, when all fields have been asked for.
};

}  // namespace tidegate
