#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "cluster/task/wire_codec.hpp"

// A parcel is what one task puts into another's inbox at a checkpoint.
namespace tidegate::cluster {

/// What a task tells all others of itself. Each parcel repeats it, so nobody has to save it.
struct TaskProgress {
  std::vector<std::pair<std::size_t, Progress>> partitions;  ///< With their sources.
  std::vector<EventTime> horizons;                           ///< For each feature.
};

struct ShuffleBatch {
  /// A reader that had caught up only before `started` counts as not having caught up yet.
  static ShuffleBatch read(const WireCodec& codec, std::string_view bytes, ArrivalTime started);

  std::size_t sender = 0;
  TaskProgress progress;
  std::vector<RemoteMessage> messages;
};

/// Gathers rows and changes for each task until the next checkpoint.
class ShuffleWriter {
 public:
  /// `wire` must outlive it.
  explicit ShuffleWriter(const WireCodec& codec) : codec_(codec) {}

  /// Returns false if it is not something that travels in parcels.
  bool add(const RemoteMessage& remote);
  std::size_t bytes() const { return bytes_; }

  /// For each task.
  std::vector<std::vector<Bytes>> finish(const TaskProgress& task_progress);

 private:
  /// All that one partition has for one actor, with its progress behind it.
  struct Section {
    Progress progress;
    std::size_t count = 0;
    Bytes items;
  };

  Section& section_for(const RemoteMessage& remote, std::uint64_t kind, const Progress& progress);
  void add_rows(const RemoteMessage& remote, std::uint64_t kind, const RowBatch& batch);

  const WireCodec& codec_;
  /// By task, feature, kind and partition.
  std::map<std::tuple<std::size_t, std::size_t, std::uint64_t, std::size_t>, Section> sections_;
  std::size_t bytes_ = 0;
};

}  // namespace tidegate::cluster
