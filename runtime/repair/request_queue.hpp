#pragma once

#include <functional>
#include <future>
#include <mutex>
#include <utility>
#include <vector>

#include "runtime/repair/report.hpp"
#include "runtime/repair/request.hpp"

namespace tidegate {

/// Carries repair requests from other threads, such as the HTTP server's, to a node's driving thread. Any
/// thread may use it. It must outlive the node.
class RepairRequestQueue {
 public:
  struct QueuedRequest {
    RepairRequest request;
    std::promise<RepairReport> reply;
  };

  /// The future throws `std::future_error` if no node is attached, or if the node ends before it has
  /// answered.
  std::future<RepairReport> submit(RepairRequest request) {
    QueuedRequest queued{std::move(request)};
    std::future<RepairReport> reply = queued.reply.get_future();
    const std::lock_guard lock(mutex_);
    if (!wake_) return reply;
    queued_.push_back(std::move(queued));
    wake_();
    return reply;
  }

  /// The node passes the function that wakes its driving thread, or null when it stops. Queued requests are
  /// dropped.
  void attach(std::function<void()> wake) {
    const std::lock_guard lock(mutex_);
    wake_ = std::move(wake);
    queued_.clear();
  }
  /// The node calls this, and must answer each request.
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
