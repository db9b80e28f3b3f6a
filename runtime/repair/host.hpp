#pragma once

#include <functional>
#include <stdexcept>

namespace tidegate {

struct Environment;
class Feeder;
class Gate;
class Stores;
struct Topology;

/// The node, as its repairs see it. Only its driving thread uses this.
struct RepairHost {
  const Topology& topology;
  const Environment& environment;
  Gate& gate;
  Feeder& feeder;
  Stores& stores;
  bool is_live = false;
  bool has_threads = false;
  /// Returns when no actor runs and every receipt is counted.
  std::function<void()> drain;
  /// Returns when the present cut is on the disk, if state is kept.
  std::function<void()> checkpoint;
};

/// A step that cannot be taken. Nothing has changed, and the node goes on.
class RepairRefused : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The same, where the request itself is at fault.
class RepairUsageError : public RepairRefused {
 public:
  using RepairRefused::RepairRefused;
};

}  // namespace tidegate
