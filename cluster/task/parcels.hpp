#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "cluster/task/wire.hpp"

// A parcel is what one task puts into another's inbox at a checkpoint.
namespace tidegate::cluster {

/// What a task tells all others of itself. Each parcel repeats it, so nobody has to save it.
struct Bulletin {
  std::vector<std::pair<std::size_t, Progress>> partitions;  ///< With their sources.
  std::vector<EventTime> horizons;                           ///< For each feature.
};

struct Parcel {
  /// A reader that had caught up only before `started` counts as not having caught up yet.
  static Parcel read(const Wire& wire, std::string_view bytes, ArrivalTime started);

  std::size_t sender = 0;
  Bulletin bulletin;
  std::vector<Crossing> crossings;
};

/// Gathers rows and changes for each task until the next checkpoint.
class ParcelPacker {
 public:
  /// `wire` must outlive it.
  explicit ParcelPacker(const Wire& wire) : wire_(wire) {}

  /// Returns false if it is not something that travels in parcels.
  bool add(const Crossing& crossing);
  std::size_t bytes() const { return bytes_; }

  /// For each task.
  std::vector<std::vector<Bytes>> finish(const Bulletin& bulletin);

 private:
  /// All that one partition has for one actor, with its progress behind it.
  struct Bundle {
    Progress progress;
    std::size_t count = 0;
    Bytes items;
  };

  Bundle& bundle_for(const Crossing& crossing, std::uint64_t kind, const Progress& progress);
  void add_rows(const Crossing& crossing, std::uint64_t kind, const RowBatch& batch);

  const Wire& wire_;
  /// By task, feature, kind and partition.
  std::map<std::tuple<std::size_t, std::size_t, std::uint64_t, std::size_t>, Bundle> bundles_;
  std::size_t bytes_ = 0;
};

}  // namespace tidegate::cluster
