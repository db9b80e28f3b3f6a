#pragma once

#include <map>
#include <utility>
#include <vector>

#include "messages/remote_message.hpp"
#include "plan/topology.hpp"

namespace tidegate::cluster {

/// What a task's router has asked of one other task's shards, and has no answer to. It sees to it that the
/// router gets exactly one reply to each ask and each watch, whatever becomes of that task.
class PendingAsks {
 public:
  /// `topology` must outlive it.
  explicit PendingAsks(const Topology& topology) : topology_(topology) {}

  bool empty() const { return asks_.empty() && watches_.empty(); }

  void track(AskBatch batch);
  void track(const std::vector<Watch>& watches);
  void track(const TimedOutWatches& overdue);

  /// Takes out the replies that are not awaited.
  void accept(AnswerBatch& replies);
  bool accept(const Wakeup& reply) { return watches_.erase(reply.answer.id) > 0; }

  /// All of it again, for a new session.
  std::vector<RemoteMessage> to_resend() const;

  /// For a shard that has been silent since `since`: answers `unavailable` where the deadline has come.
  /// Triggers that were read up to `backlog_end` have no deadline, if they wait out backlogs. Returns the
  /// next deadline.
  ArrivalTime expire(ArrivalTime since, ArrivalTime backlog_end, ArrivalTime now,
                     std::vector<RemoteMessage>& replies);

 private:
  struct Asked {
    AskBatch batch;
    std::vector<bool> answered;
    std::size_t open = 0;
  };
  struct Watched {
    Watch watch;
    bool overdue = false;
  };

  bool accept(NeedId id);
  std::size_t feature_of(std::uint32_t need) const { return topology_.needs[need].plan->feature; }

  const Topology& topology_;
  std::map<std::pair<std::uint32_t, std::uint64_t>, Asked> asks_;  ///< By need and first ticket.
  std::map<NeedId, Watched> watches_;
  std::size_t newly_overdue_ = 0;
  ArrivalTime last_backlog_end_;
};

}  // namespace tidegate::cluster
