#pragma once

#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "messages/remote_message.hpp"
#include "plan/topology.hpp"

namespace tidegate::cluster {

/// The asks and watches that this task's router has sent to one other task, and has no answer to yet. It
/// ensures that the router gets exactly one reply to each, even if the other task restarts or never responds.
class PendingAsks {
 public:
  /// `topology` must outlive it.
  explicit PendingAsks(const Topology& topology) : topology_(topology) {}

  bool empty() const { return asks_.empty() && watches_.empty(); }

  void track(AskBatch batch);
  void track(const std::vector<Watch>& watches);
  void track(const TimedOutWatches& overdue);

  /// Removes the replies that are not pending, and marks the rest as answered.
  void accept(ReplyBatch& replies);
  bool accept(const Wakeup& reply) { return watches_.erase(reply.answer.id) > 0; }

  /// Returns every pending ask and watch, to be sent again in a new session.
  std::vector<RemoteMessage> to_resend() const;

  /// Call this while the other task has been silent since `since`. It adds an `unavailable` answer to
  /// `replies` for each ask whose deadline has passed and each overdue watch, and returns the next deadline.
  /// Triggers that wait out backlogs have no deadline if they were read by `backlog_end`.
  ArrivalTime expire(ArrivalTime since, ArrivalTime backlog_end, ArrivalTime now,
                     std::vector<RemoteMessage>& replies);

 private:
  struct Asked {
    std::shared_ptr<const AskBatch> batch;  ///< Shared by its needs.
    std::vector<bool> answered;
    std::size_t open = 0;

    Selection unanswered() const;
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
