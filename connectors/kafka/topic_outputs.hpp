#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "plan/plan.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate::kafka {

/// The outputs that go to topics. The sink writes, the node's thread cuts while nothing is written, and any
/// one thread then commits that cut while writing goes on. Every fault is a Failure.
class TopicOutputs {
 public:
  virtual ~TopicOutputs() = default;

  virtual void write(std::size_t output, std::string_view lines) = 0;
  /// The same, but it may move the lines away.
  virtual void take(std::size_t output, Bytes& lines) { write(output, lines.view()); }
  /// So much waits for the next cut that no more should be read before it.
  virtual bool is_full() const { return false; }
  virtual void cut() = 0;
  /// Makes the lines before the cut durable and, if state is kept, the snapshot that was taken at it.
  virtual void commit(Snapshot& snapshot) = 0;
  /// After the last commit.
  virtual void finish() {}
};

struct OutputOptions {
  SnapshotStore* store = nullptr;  ///< Null if no state is kept. It must outlive the outputs.
  bool allow_state_loss = false;
  std::function<bool()> stop_requested;
};

/// Refuses a state that lacks what the pipeline has written to its topics, before anything is fenced or
/// written. Settles a checkpoint that a crash left in doubt, so call it before the state is read, even if the
/// plan no longer writes to a topic. Null in that case.
std::unique_ptr<TopicOutputs> open_topic_outputs(const Plan& plan, const OutputOptions& options);

}  // namespace tidegate::kafka
