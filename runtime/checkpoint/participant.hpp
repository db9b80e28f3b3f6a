#pragma once

#include "messages/snapshot.hpp"

namespace tidegate {

/// A part of a node that has state in each checkpoint. It is asked only if state is kept, and only on the
/// node's thread.
class CheckpointParticipant {
 public:
  virtual ~CheckpointParticipant() = default;

  /// Whether its state has changed although no record has been read or decided since the last checkpoint.
  virtual bool is_unsaved() const { return false; }
  /// Adds what has changed since the last checkpoint. No message is in flight.
  virtual void save(Snapshot& snapshot) = 0;
};

}  // namespace tidegate
