#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace tidegate {

class PendingRequest;

/// Asks an actor to post what it knows of an inquiry. It overtakes the mailbox, and changes nothing.
struct Probe {
  std::shared_ptr<PendingRequest> pending;  ///< It is done when the last probe is gone.
  std::string name;                         ///< The receiver's, which starts with its kind.
  std::uint64_t order = 0;                  ///< Its place in the tree.
  std::string parent;
  std::size_t held = 0;  ///< For a trigger key: how many triggers its router has with it.
};

}  // namespace tidegate
