#pragma once

#include "connectors/kafka/topic_outputs.hpp"
#include "connectors/kafka/transaction_state.hpp"

namespace tidegate::kafka {

/// The result of the check at start-up that a state may write to its pipeline's topics.
struct Admission {
  TransactionState transaction_state;  ///< Already saved, if state is kept.
  std::uint64_t run_id;                ///< A random id that this process puts in its markers.
  /// Whether `transaction_state.last_marker` must be written before any record, because the marker topic does
  /// not end with it.
  bool needs_marker;
};

/// Checks that the state includes every commit that the pipeline has made to its topics, and then resolves
/// the checkpoint that a crash may have left in doubt. If the state lacks a commit, it throws a Failure
/// before it has changed anything or fenced any producer.
Admission admit(const Plan& plan, const OutputOptions& options);

/// The read-only form of `admit`: it throws what `admit` would throw without --allow-state-loss. `saved` is
/// null if `directory` holds no state yet, and `directory` is empty if no state is kept.
void check_admission(const Plan& plan, const SavedState* saved, const std::string& directory);

}  // namespace tidegate::kafka
