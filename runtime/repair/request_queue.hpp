#pragma once

#include <functional>
#include <future>
#include <mutex>
#include <utility>
#include <vector>

#include "runtime/repair/report.hpp"
#include "runtime/repair/request.hpp"

namespace tidegate {

/// Where other threads leave requests for a node's driving thread. It must outlive the node.
class RepairRequestQueue {
 public:
  struct QueuedRequest {
    RepairRequest request;
    std::promise<RepairReport> reply;
  };

  /// The promise is broken if no node is there, or it ends before it has answered.
  std::future<RepairReport> submit(RepairRequest request) {
    QueuedRequest queued{std::move(request)};
    std::future<RepairReport> reply = queued.reply.get_future();
    const std::lock_guard lock(mutex_);
    if (!wake_) return reply;
    queued_.push_back(std::move(queued));
    wake_();
    return reply;
  }

  /// These two are for the node. Null says that it is gone.
  void attach(std::function<void()> wake) {
    const std::lock_guard lock(mutex_);
    wake_ = std::move(wake);
    queued_.clear();
  }
  std::vector<QueuedRequest> take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(queued_, {});
  }

 private:
  std::mutex mutex_;
  std::function<void()> wake_;
  std::vector<QueuedRequest> queued_;
};

}  // namespace tidegate
