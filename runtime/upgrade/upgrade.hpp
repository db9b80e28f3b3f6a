#pragma once

#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate {

/// If the store holds a state of format 1, stages the writes that make it one of today's format. Nothing is
/// written until a checkpoint commits them, all at once, so a crash leaves the one format or the other. Call
/// it before the state is read, and again after anything else has been committed. Throws a Failure if the
/// state is damaged.
void stage_upgrade(SnapshotStore& store);

}  // namespace tidegate
