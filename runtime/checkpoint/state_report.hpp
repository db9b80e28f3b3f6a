#pragma once

#include <string>

#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate {

/// What a state holds: its checkpoint, and every source, feature, trigger and output.
std::string inspect_state(const SnapshotStore& store, bool as_json);

}  // namespace tidegate
