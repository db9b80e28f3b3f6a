#pragma once

#include <vector>

#include "scenarios/script/readers.hpp"

namespace tidegate {

/// Reads the statements about a cluster. The statements must stay valid until `finish`.
class ClusterReader {
 public:
  explicit ClusterReader(Scenario& scenario) : scenario_(scenario), cluster_(scenario.cluster) {}

  /// Reads the rest of a `nodes` statement.
  void read_size(Statement& in, Token first);
  /// Reads the rest of a statement whose `subject` is `node`, `links` or `commits`.
  void read_step(Statement& in, Token subject, Period when);
  /// Sorts the steps by time, and rejects impossible ones, such as stopping a node that is not running.
  void finish();

 private:
  struct Placed {
    ClusterStep step;
    const Statement* statement;
    Token word;
  };

  Scenario& scenario_;
  ClusterScript& cluster_;
  std::vector<Placed> steps_;
};

}  // namespace tidegate
