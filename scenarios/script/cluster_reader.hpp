#pragma once

#include <vector>

#include "scenarios/script/readers.hpp"

namespace tidegate {

/// Reads the statements about a cluster. Those that it is given must last until `finish`.
class ClusterReader {
 public:
  explicit ClusterReader(Scenario& scenario) : scenario_(scenario), cluster_(scenario.cluster) {}

  /// What follows `nodes`.
  void read_size(Statement& in, Word first);
  /// What follows `node`, `links` or `commits`, which is `subject`.
  void read_step(Statement& in, Word subject, Period when);
  /// Puts the steps in order, and refuses those that make no sense there.
  void finish();

 private:
  struct Placed {
    ClusterStep step;
    const Statement* statement;
    Word word;
  };

  Scenario& scenario_;
  ClusterScript& cluster_;
  std::vector<Placed> steps_;
};

}  // namespace tidegate
