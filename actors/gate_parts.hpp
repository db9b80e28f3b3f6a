#pragma once

#include <vector>

#include "actors/source/row_tap.hpp"

namespace tidegate {

class ChangeMerger;
class FeatureShard;
class Router;
class RowSetShard;
class RowTable;
class SourcePartition;

/// Direct access to the state that a gate's actors own, for work that spans several of them. Only the driving
/// thread may use it, between a `drain` that found no failure and the next message. In a cluster, it holds
/// only the task's own actors.
struct GateParts {
  struct Feature {
    std::vector<FeatureShard*> shards;
    ChangeMerger* publisher = nullptr;
  };

  struct Rows {
    std::vector<RowSetShard*> shards;
    RowTable* table = nullptr;
  };

  std::vector<Feature> features;
  std::vector<Rows> row_sets;
  std::vector<std::vector<SourcePartition*>> partitions;  ///< For each source.
  std::vector<Router*> routers;
  RowTap tap;
};

}  // namespace tidegate
