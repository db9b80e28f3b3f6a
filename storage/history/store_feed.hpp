#pragma once

#include <vector>

#include "messages/outputs.hpp"
#include "storage/history/history.hpp"

namespace tidegate {

/// Whether a feature's changes go out as its rows come in, and do not wait for the watermark.
inline bool publishes_at_once(const FeaturePlan& feature) {
  return feature.publish && feature.publish->store && !feature.tumble;
}

/// What a store is told of a batch that has just been added: each key's value at the time of each of its
/// rows, so that every row has its notification, and at its newest time too. An older row may have changed
/// that value, and a store that has evicted the key would take the older one if it came alone.
/// Call it before `progress` has heard of the batch.
std::vector<ValueChange> changes_for_store(const RowBatch& batch, const Topology& topology,
                                           std::size_t number, const SourceProgress& progress,
                                           History& history);

}  // namespace tidegate
