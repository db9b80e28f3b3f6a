#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <vector>

#include "actors/shared_status.hpp"
#include "connectors/output/disk.hpp"
#include "messages/snapshot.hpp"

namespace tidegate {

/// Makes snapshots durable, one at a time, while the node goes on. One thread drives it.
class Checkpointer {
 public:
  struct Checkpoint {
    std::uint64_t number = 0;
    std::chrono::steady_clock::time_point started;
    Snapshot snapshot;
  };

  /// Makes a snapshot durable, together with whatever has to be committed with it.
  using Save = std::function<void(Snapshot&)>;

  /// The outputs and the board must outlive it. A commit that fails is posted to the board.
  Checkpointer(Save save, std::vector<OutputFile*> outputs, SharedStatus& shared_status)
      : save_(std::move(save)), outputs_(std::move(outputs)), shared_status_(shared_status) {}

  bool busy() const {
    return running_.valid() && running_.wait_for(std::chrono::seconds{0}) != std::future_status::ready;
  }
  void wait() {
    if (running_.valid()) running_.get();
  }

  void commit(Checkpoint checkpoint);
  void commit_in_background(Checkpoint checkpoint);

 private:
  Save save_;
  std::vector<OutputFile*> outputs_;
  SharedStatus& shared_status_;
  std::future<void> running_;
};

}  // namespace tidegate
