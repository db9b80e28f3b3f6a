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

/// A read of one key for a `get` or `look_up` request, and not for a trigger.
struct KeyRead {
  /// Has one need with default settings for each feature, in the features' order.
  const Topology* topology = nullptr;
  std::string key;
  EventTime at;
  Wait wait_if_unmet = Wait::none;  ///< The answer's `wait` if the watermark has not passed `at`.
};

/// Collects the actors' replies to one admin request. The driving thread and the probes share it, and any
/// thread may post to it.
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
  /// Removes and returns the replies so far. The last part lists the actors.
  std::vector<AdminResponse> take() {
    const std::lock_guard lock(mutex_);
    parts_.push_back({.actors = std::exchange(actors_, {})});
    return std::exchange(parts_, {});
  }

  const AdminRequest request;
  const ArrivalTime now;
  ArrivalTime started;   ///< When this run began. It and the next two are set before any probe is sent.
  bool stopped = false;  ///< The actors were restored from a checkpoint only to be inspected.
  KeyRead read;
  AnswerBatch answer;              ///< The answer to `read`. Do not access it before `done` is set.
  std::atomic<bool> done = false;  ///< Every probe has been handled.

 private:
  std::mutex mutex_;
  std::vector<AdminResponse> parts_;
  std::vector<ActorInfo> actors_;
};

}  // namespace tidegate
