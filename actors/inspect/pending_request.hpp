#pragma once

#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "messages/admin_request.hpp"
#include "messages/admin_response.hpp"
#include "messages/answers.hpp"
#include "plan/topology.hpp"

namespace tidegate {

/// A read of one key, which no trigger asked for.
struct KeyRead {
  const Topology* topology = nullptr;  ///< It has one plain need for each feature, in their order.
  std::string key;
  EventTime at;
  Wait wait_if_unmet = Wait::none;  ///< If the watermark has not passed.
};

/// One inquiry while actors answer it. Any thread may post to it.
class PendingRequest {
 public:
  PendingRequest(AdminRequest asked, ArrivalTime at) : request(std::move(asked)), now(at) {}

  void post(AdminResponse part) {
    const std::lock_guard lock(mutex_);
    parts_.push_back(std::move(part));
  }
  void post(ActorInfo actor) {
    const std::lock_guard lock(mutex_);
    actors_.push_back(std::move(actor));
  }
  /// What has been posted so far. The last part holds the actors.
  std::vector<AdminResponse> take() {
    const std::lock_guard lock(mutex_);
    parts_.push_back({.actors = std::exchange(actors_, {})});
    return std::exchange(parts_, {});
  }

  const AdminRequest request;
  const ArrivalTime now;
  ArrivalTime started;   ///< With the next two, set before any actor sees it.
  bool stopped = false;  ///< The actors were restored to be looked at, and never run.
  KeyRead read;
  AnswerBatch answer;              ///< To `read`. Look at it once `done`.
  std::atomic<bool> done = false;  ///< Every probe has been handled.

 private:
  std::mutex mutex_;
  std::vector<AdminResponse> parts_;
  std::vector<ActorInfo> actors_;
};

}  // namespace tidegate
