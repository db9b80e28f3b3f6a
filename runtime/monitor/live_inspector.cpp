#include "runtime/monitor/live_inspector.hpp"

#include <algorithm>
#include <future>
#include <utility>

#include "base/time_text.hpp"

namespace tidegate {
namespace {

Findings unavailable(std::string why) {
  Findings findings = Findings::failed(Findings::Fault::unavailable, why);
  findings.health.why_not = std::move(why);
  return findings;
}

}  // namespace

Findings LiveInspector::ask(const Inquiry& inquiry, Duration patience) {
  const auto promise = std::make_shared<std::promise<Findings>>();
  std::future<Findings> findings = promise->get_future();
  submit(inquiry, [promise](Findings found) { promise->set_value(std::move(found)); });
  constexpr Duration longest = std::chrono::hours{24};
  const Duration limit = std::min(patience, longest) + std::clamp(inquiry.wait, Duration{0}, longest);
  if (findings.wait_for(limit) == std::future_status::ready) return findings.get();
  return unavailable("the node did not answer within " + format_duration(limit) +
                     ": a checkpoint may be waiting for an output that takes no lines");
}

void LiveInspector::submit(Inquiry inquiry, Reply reply) {
  constexpr std::size_t most_requests = 4096;
  std::unique_lock lock(mutex_);
  if (!wake_ || requests_.size() >= most_requests) {
    const bool is_attached = wake_ != nullptr;
    lock.unlock();
    return reply(
        unavailable(is_attached ? "too many inquiries are waiting" : "the node is starting or stopping"));
  }
  requests_.push_back({std::move(inquiry), std::move(reply)});
  has_requests_ = true;
  wake_();
}

void LiveInspector::attach(std::function<void()> wake) {
  const std::lock_guard lock(mutex_);
  wake_ = std::move(wake);
}

void LiveInspector::detach() {
  attach(nullptr);
  for (const Request& request : take()) request.reply(unavailable("the node is stopping"));
}

std::vector<LiveInspector::Request> LiveInspector::take() {
  if (!has_requests_) return {};
  const std::lock_guard lock(mutex_);
  has_requests_ = false;
  return std::exchange(requests_, {});
}

}  // namespace tidegate
