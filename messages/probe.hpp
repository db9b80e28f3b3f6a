#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace tidegate {

class PendingRequest;
class PendingTrial;

/// Asks an actor to post its part of the response to an admin request. A probe overtakes the other messages
/// in the mailbox, and changes no state.
struct Probe {
  std::shared_ptr<PendingRequest> pending;  ///< Becomes `done` when its last probe is destroyed.
  std::string name;                         ///< The receiving actor's name, which starts with its kind.
  std::uint64_t order = 0;                  ///< That actor's position in the listing of actors.
  std::string parent;
  std::size_t held = 0;     ///< For a trigger key: how many held triggers wait in it, by its router's count.
  std::size_t feature = 0;  ///< For a feature partition, which is listed once for each feature of its group.
  std::shared_ptr<PendingTrial> trial;  ///< Set in place of `pending`, for a round of a trial.
};

}  // namespace tidegate
