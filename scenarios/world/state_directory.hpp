#pragma once

#include <string>

namespace tidegate {

/// A temporary directory for one run's state, in memory where the system offers that. The destructor removes
/// it.
class StateDirectory {
 public:
  /// Throws a Failure if none can be made.
  StateDirectory();
  StateDirectory(const StateDirectory&) = delete;
  StateDirectory& operator=(const StateDirectory&) = delete;
  ~StateDirectory();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace tidegate
