#pragma once

#include "connectors/output/disk.hpp"
#include "runtime/finalize/folder_claim.hpp"
#include "runtime/node/node_options.hpp"
#include "storage/checkpoint/redeployment.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

// The checks that a node makes before it changes anything. `check --state` makes the same ones.
namespace tidegate {

/// Throws a Failure if the state, the outputs and the options do not fit together, and changes nothing.
/// `store` is null if there is no state yet. `plan` is as it will run.
void check_start(const Plan& plan, const NodeOptions& options, Disk& disk, const SnapshotStore* store);

/// What the start would keep, rebuild and drop. `check_start` does not raise its `refusal`.
Redeployment plan_redeployment(const Plan& plan, const NodeOptions& options, const SnapshotStore& store,
                               const Manifest& saved, const Redeployment::CanRewind& can_rewind);

/// Opens each input that the state has read, as a `run` would, and throws what that throws. It leaves out
/// pipes, whose writers would notice.
void check_saved_inputs(const Plan& plan, const Manifest& saved, const Redeployment& redeployment);

/// Throws a Failure if degraded decisions would be diverted to nowhere.
void check_diverted_output(const Plan& plan);

/// Whether a state has written to a topic or a store, as far as it can tell.
bool has_written_live(const Manifest& saved, const SavedState& state);

/// What the `[finalize]` tables are told of a start. `saved` is null if `state` holds no checkpoint.
FinalizerStart finalizer_start(const NodeOptions& options, const Manifest* saved, const SavedState* state);

/// The name under which a node labels its output files. `id` is its state's.
std::string output_writer(const NodeOptions& options, std::string_view id);

}  // namespace tidegate
