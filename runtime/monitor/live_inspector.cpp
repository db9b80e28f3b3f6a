#include "runtime/monitor/live_inspector.hpp"

#include <algorithm>
#include <future>
#include <utility>

#include "base/time_text.hpp"

namespace tidegate {
namespace {

AdminResponse unavailable(std::string why) {
  AdminResponse response = AdminResponse::failed(AdminResponse::Fault::unavailable, why);
  response.health.why_not = std::move(why);
  return response;
}

}  // namespace

AdminResponse LiveInspector::ask(const AdminRequest& request, Duration timeout) {
  const auto promise = std::make_shared<std::promise<AdminResponse>>();
  std::future<AdminResponse> future = promise->get_future();
  const bool is_probe = request.kind == AdminRequest::Kind::ready;
  submit(request, [this, promise, is_probe](AdminResponse found) {
    if (is_probe)
      ready_until_ = found.health.ready ? Steady::now() + std::chrono::minutes{1} : Steady::time_point{};
    promise->set_value(std::move(found));
  });
  // A probe waits for about a second, and a node that is only busy must not be taken out of service.
  constexpr std::chrono::milliseconds prompt{300};
  if (is_probe && future.wait_for(prompt) != std::future_status::ready && Steady::now() < ready_until_.load())
    return {.health = {.ready = true}};
  constexpr Duration longest = std::chrono::hours{24};
  const Duration limit = std::min(timeout, longest) + std::clamp(request.wait, Duration{0}, longest);
  if (future.wait_for(limit) == std::future_status::ready) return future.get();
  return unavailable("the node did not answer within " + format_duration(limit) +
                     ": a checkpoint may be waiting for an output that takes no lines");
}

void LiveInspector::submit(AdminRequest request, Reply reply) {
  constexpr std::size_t max_queued = 4096;
  std::unique_lock lock(mutex_);
  if (!wake_ || calls_.size() >= max_queued) {
    const bool is_attached = wake_ != nullptr;
    lock.unlock();
    return reply(
        unavailable(is_attached ? "too many inquiries are waiting" : "the node is starting or stopping"));
  }
  calls_.push_back({std::move(request), std::move(reply)});
  has_calls_ = true;
  wake_();
}

void LiveInspector::attach(std::function<void()> wake) {
  const std::lock_guard lock(mutex_);
  wake_ = std::move(wake);
}

void LiveInspector::detach() {
  attach(nullptr);
  for (const Call& call : take()) call.reply(unavailable("the node is stopping"));
}

std::vector<LiveInspector::Call> LiveInspector::take() {
  if (!has_calls_) return {};
  const std::lock_guard lock(mutex_);
  has_calls_ = false;
  return std::exchange(calls_, {});
}

}  // namespace tidegate
