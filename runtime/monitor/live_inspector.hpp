#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <vector>

#include "runtime/monitor/inspector.hpp"

namespace tidegate {

/// The door to one running node: other threads leave inquiries here, and its driving thread takes them in
/// `Node::step`. Make it first and give it to the node as `NodeOptions::inspector`. While no node is
/// attached, every inquiry is `unavailable` at once.
class LiveInspector final : public Inspector {
 public:
  using Reply = std::function<void(AdminResponse)>;
  struct Call {
    AdminRequest request;
    Reply reply;
  };

  AdminResponse ask(const AdminRequest& inquiry, Duration timeout) override;
  /// Does not block. `reply` is called once, on this thread or on the node's.
  void submit(AdminRequest inquiry, Reply reply);

  /// These three are for the node.
  void attach(std::function<void()> wake);
  void detach();
  std::vector<Call> take();

 private:
  std::mutex mutex_;
  std::function<void()> wake_;
  std::vector<Call> calls_;
  std::atomic<bool> has_calls_ = false;
};

}  // namespace tidegate
