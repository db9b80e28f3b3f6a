#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "actors/output/record_writer.hpp"
#include "plan/plan.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate::kafka {

/// The outputs that go to topics. The sink actor writes lines. The node's thread calls `cut` while nothing is
/// written, and any one thread then commits that cut while writing goes on. Every error throws a Failure.
class TopicOutputs : public RecordWriter {
 public:
  /// Whether so many lines wait for the next cut that no more input should be read before it.
  virtual bool is_full() const { return false; }
  /// As `Sink::awaits_commit`.
  virtual bool awaits_commit() const { return false; }
  virtual void cut() = 0;
  /// Makes the lines before the cut durable and, if state is kept, the snapshot that was taken at it.
  virtual void commit(Snapshot& snapshot) = 0;
  /// Called once, after the last commit.
  virtual void finish() {}
};

struct OutputOptions {
  SnapshotStore* store = nullptr;  ///< Null if no state is kept. It must outlive the outputs.
  bool allow_state_loss = false;
  std::function<bool()> stop_requested;
  std::function<void()> wake = [] {};
};

/// Refuses a state that lacks what the pipeline has written to its topics, before anything is fenced or
/// written. It also resolves a checkpoint that a crash left in doubt, so call it before the state is read,
/// even if the plan no longer writes to a topic. Returns null in that case.
std::unique_ptr<TopicOutputs> open_topic_outputs(const Plan& plan, const OutputOptions& options);

}  // namespace tidegate::kafka
