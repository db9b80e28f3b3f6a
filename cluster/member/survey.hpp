#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "cluster/agreement/roster.hpp"
#include "cluster/member/status.hpp"
#include "cluster/task/counters.hpp"
#include "runtime/monitor/live_inspector.hpp"

// How one node comes to show the whole cluster.
namespace tidegate::cluster {

/// An inquiry for some of a node's tasks; with none, only the node's status is wanted.
struct Question {
  std::vector<std::uint64_t> tasks;
  Inquiry inquiry;
  TIDEGATE_FIELDS(tasks, inquiry)
};

struct Reply {
  NodeStatus status;
  std::vector<Findings> findings;  ///< For each task of the question.
  TIDEGATE_FIELDS(status, findings)
};

/// A cluster as one of its nodes knows it. Any thread may use it.
class Surveyed {
 public:
  struct Outlook {
    std::string cluster;
    std::size_t tasks = 0;
    std::vector<Announcement> nodes;
  };

  virtual ~Surveyed() = default;
  virtual Outlook outlook() const = 0;
  virtual NodeStatus own_status() const = 0;
  /// Nothing if the node does not answer in time.
  virtual std::optional<Reply> ask(const Announcement& node, const Question& question, Duration patience) = 0;
};

inline bool shows_counters(const Inquiry& inquiry) {
  return inquiry.topic == Inquiry::Topic::status || inquiry.topic == Inquiry::Topic::top;
}

/// Asks them all at once. One that takes longer than `patience` is `unavailable`.
std::vector<Findings> ask_each(const std::vector<LiveInspector*>& inspectors, const Inquiry& inquiry,
                               Duration patience);

/// Puts each inquiry to every task, and names the nodes that did not answer. Only `ready` is this node's
/// alone.
class Survey final : public Inspector {
 public:
  /// The cluster must outlive it.
  explicit Survey(Surveyed& cluster) : cluster_(cluster) {}

  Findings ask(const Inquiry& inquiry, Duration patience) override;
  ClusterStatus status();

 private:
  /// For each node. Without an inquiry, their tasks are left alone.
  std::vector<Reply> ask_nodes(const std::vector<Announcement>& nodes, const std::optional<Inquiry>& inquiry,
                               Duration patience);
  void remember_counters(const Announcement& node, const Reply& reply);
  /// Counts each task as it last answered, so that no total falls while one is silent.
  void fill_totals(std::size_t tasks, Findings& all);

  Surveyed& cluster_;
  std::mutex mutex_;
  std::map<std::uint64_t, Counters> counters_;  ///< By task.
};

}  // namespace tidegate::cluster
