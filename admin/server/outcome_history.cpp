#include "admin/server/outcome_history.hpp"

#include <condition_variable>

#include "base/json.hpp"
#include "base/time_text.hpp"
#include "messages/answers.hpp"

namespace tidegate::http {
namespace {

constexpr std::chrono::seconds interval{5};
constexpr std::size_t samples_kept = std::chrono::minutes{30} / interval;

std::string sample_of(const AdminResponse& response) {
  Json waits = Json::object();
  for (std::size_t wait = 0; wait < wait_names.size(); ++wait) {
    std::uint64_t count = 0;
    for (const NeedInfo& need : response.needs) count += wait < need.waits.size() ? need.waits[wait] : 0;
    waits.add(wait_names[wait], count);
  }
  const auto of_source = [](const SourceInfo& row) {
    return Json::object(
        {{"source", row.source}, {"records", row.records}, {"late", row.late}, {"rejected", row.rejected}});
  };
  const auto of_rule = [](const RuleCount& row) {
    return Json::object({{"rule", row.rule}, {"fired", row.fired}});
  };
  const auto of_trigger = [&](const TriggerInfo& row) {
    return Json::object({{"trigger", row.trigger},
                         {"decisions", row.decisions},
                         {"degraded", row.degraded},
                         {"rules", Json::array(row.rules, of_rule)}});
  };
  return Json::object({{"now", format_time({response.now.nanos})},
                       {"waits", std::move(waits)},
                       {"sources", Json::array(response.sources, of_source)},
                       {"triggers", Json::array(response.triggers, of_trigger)}})
      .dump();
}

}  // namespace

OutcomeHistory::OutcomeHistory(Inspector& inspector)
    : sampler_([this, &inspector](const std::stop_token& stop) { sample_until(stop, inspector); }) {}

std::string OutcomeHistory::json() {
  const std::lock_guard lock(mutex_);
  return Json::object({{"samples", Json::array(samples_, Json::raw)}}).dump() + '\n';
}

void OutcomeHistory::sample_until(const std::stop_token& stop, Inspector& inspector) {
  std::condition_variable_any sleep;
  std::unique_lock lock(mutex_);
  while (!sleep.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) {
    lock.unlock();
    const AdminResponse response =
        inspector.ask({.kind = AdminRequest::Kind::status}, std::chrono::seconds{2});
    lock.lock();
    if (response.fault == AdminResponse::Fault::none && response.now.finite())
      samples_.push_back(sample_of(response));
    if (samples_.size() > samples_kept) samples_.pop_front();
  }
}

}  // namespace tidegate::http
