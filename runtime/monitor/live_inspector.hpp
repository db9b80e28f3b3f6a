#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <vector>

#include "runtime/monitor/inspector.hpp"

namespace tidegate {

/// The queue of admin requests for one running node. Other threads add requests, and the node's driving
/// thread takes them in `Monitor::step`. Create it before the node, and pass it as `NodeOptions::inspector`.
/// While no node is attached, every request fails at once as `unavailable`.
class LiveInspector final : public Inspector {
 public:
  using Reply = std::function<void(AdminResponse)>;
  struct Call {
    AdminRequest request;
    Reply reply;
  };

  AdminResponse ask(const AdminRequest& request, Duration timeout) override;
  /// Does not block. `reply` is called once, on this thread or on the node's.
  void submit(AdminRequest request, Reply reply);

  /// Only the node's monitor calls these three. `wake` is called for each new request, and `detach` fails
  /// those that are still queued.
  void attach(std::function<void()> wake);
  void detach();
  std::vector<Call> take();

 private:
  using Steady = std::chrono::steady_clock;

  /// Until then, the last answer to `ready` stands in for a late one.
  std::atomic<Steady::time_point> ready_until_;
  std::mutex mutex_;
  std::function<void()> wake_;
  std::vector<Call> calls_;
  std::atomic<bool> has_calls_ = false;
};

}  // namespace tidegate
