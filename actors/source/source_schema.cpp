#include "actors/source/source_schema.hpp"

#include <algorithm>
#include <utility>

namespace tidegate {
namespace {

/// The slice, and the primary key or else the key of the source's first feature that keeps the newest row.
std::vector<std::string> versioned_fields(const Plan& plan, std::size_t source) {
  std::vector<std::string> fields = plan.sources[source].primary_key;
  for (const FeaturePlan& feature : plan.features) {
    if (fields.empty() && feature.source == source && feature.aggregates.empty()) fields = feature.key;
  }
  fields.insert(fields.begin(), plan.sources[source].slice);
  return fields;
}

}  // namespace

SourceSchema::SourceSchema(const Topology& topology, std::size_t source, const SourcePlan* reading)
    : plan_(reading != nullptr ? *reading : topology.plan.sources[source]),
      reader_(plan_, projection_),
      expressions_(plan_, projection_) {
  if (plan_.format == Format::debezium) {
    record_key_ = expressions_.want_key(plan_.primary_key);
  } else if (plan_.dedup) {
    record_key_ = expressions_.want_key({plan_.dedup->id});
  }
  if (plan_.format != Format::debezium && !plan_.revision.empty())
    versioned_key_ = expressions_.want_key(versioned_fields(topology.plan, source));
  for (std::size_t row_set = 0; row_set < topology.row_sets.size(); ++row_set) {
    if (topology.row_sets[row_set].source == source)
      row_makers_.emplace_back(topology, row_set, expressions_);
  }
  for (std::size_t trigger = 0; trigger < topology.plan.triggers.size(); ++trigger) {
    if (topology.plan.triggers[trigger].source == source)
      trigger_makers_.emplace_back(topology, trigger, expressions_);
  }
  for (std::size_t table = 0; plan_.is_landed && table < topology.plan.finalize.size(); ++table) {
    if (topology.plan.finalize[table]->land == source)
      landers_.emplace_back(topology.plan, table, plan_, projection_);
  }
  is_only_landed_ = !landers_.empty() && !has_readers(topology.plan, source);
  if (!landers_.empty() && plan_.format == Format::debezium)
    revision_fields_ = {projection_.want(plan_.revision, true), projection_.want(plan_.revision)};
  computer_.emplace(plan_, projection_, expressions_.key_fields());
}

SourceBatch SourceSchema::evaluate(RecordBatch records, std::size_t partition) const {
  SourceBatch batch = computer_->read(reader_, std::move(records), partition);
  expressions_.evaluate(batch);
  if (plan_.format == Format::debezium && !plan_.computed.empty()) drop_needless_deletes(batch);
  for (const TriggerMaker& maker : trigger_makers_) {
    for (std::size_t row = 0, rows = batch.size(); row < rows; ++row) {
      if (maker.lacks_id(batch, row) && maker.matches(batch, row)) batch.flags[row].is_ordinary = false;
    }
  }
  return batch;
}

std::string SourceSchema::stated_revision(const SourceBatch& batch, std::size_t row) const {
  for (const FieldId field : revision_fields_) {
    if (const Value value = batch.records.value(field, row); !value.is_null()) return value.json();
  }
  return {};
}

void SourceSchema::follow_time(SourceBatch& batch, std::size_t row) const {
  if (!computer_->reads_time()) return;
  computer_->compute_again(batch, row);
  expressions_.evaluate_again(batch, row);
}

/// An update of the fields that a primary key is computed from may leave the key as it was. The delete that
/// the decoder has put before it is then passed over, as any such delete with a fault is.
void SourceSchema::drop_needless_deletes(SourceBatch& batch) const {
  const KeyColumn& key = key_column(batch, record_key_);
  for (std::size_t row = 0; row + 1 < batch.size(); ++row) {
    if (batch.records.frames[row].change != ChangeKind::erase_old_key ||
        batch.slice(row) != batch.slice(row + 1) ||
        batch.text(key.texts[row]) != batch.text(key.texts[row + 1]))
      continue;
    batch.flags[row].is_faulty = true;
    batch.faults[row] = {"the key has not changed"};
  }
}

}  // namespace tidegate
