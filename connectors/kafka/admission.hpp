#pragma once

#include "connectors/kafka/topic_outputs.hpp"
#include "connectors/kafka/transaction_state.hpp"

namespace tidegate::kafka {

/// The right of a state to write to its pipeline's topics.
struct Admission {
  TransactionState transaction_state;  ///< It has been saved, if state is kept.
  std::uint64_t run_id;                ///< For the markers of this process.
  /// The newest marker is not `journal.last`, which has to be written before any record.
  bool needs_marker;
};

/// Throws a Failure, having changed nothing and fenced nobody, if the topics hold commits of the pipeline
/// that the state lacks. Otherwise it settles the checkpoint that a crash may have left in doubt.
Admission admit(const Plan& plan, const OutputOptions& options);

/// Throws what `admit` would without --allow-state-loss, and never changes anything. `saved` is null if
/// `directory` holds no state yet, and `directory` is empty if none is kept.
void check_admission(const Plan& plan, const SavedState* saved, const std::string& directory);

}  // namespace tidegate::kafka
