#pragma once

#include <string>

#include "messages/erasure.hpp"
#include "messages/snapshot.hpp"
#include "plan/topology.hpp"

// What the erasures from a running node and from a saved state have in common.
namespace tidegate {

class SnapshotStore;

Erasures read_erasures(const SavedState& saved);
StreamWrite write_erasures(const Erasures& erasures);
/// Adds to the report the copies that no erasure can reach. `store` may be null.
void note_lasting_copies(const Topology& topology, const std::string& field, const SnapshotStore* store,
                         ErasureReport& report);

}  // namespace tidegate
