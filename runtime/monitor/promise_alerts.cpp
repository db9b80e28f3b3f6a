#include "runtime/monitor/promise_alerts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/time_text.hpp"
#include "plan/alerts_plan.hpp"

namespace tidegate {
namespace {

/// The contacts of the first alert on the source, if it has one.
std::array<std::string, owner_names.size()> contacts_of_source(const Plan& plan, std::size_t source) {
  if (!plan.alerts) return {};
  const auto rule = std::ranges::find(plan.alerts->rules, source, &AlertRule::source);
  return rule == plan.alerts->rules.end() ? std::array<std::string, owner_names.size()>() : rule->contacts;
}

}  // namespace

void PromiseAlerts::check(ArrivalTime now, EventTime date) {
  constexpr Duration stays_open = std::chrono::minutes{1};
  seen_ = feeder_.broken_promises();
  next_step_ = ArrivalTime::max();
  for (const InputPartition& partition : feeder_.partitions()) {
    const SourcePlan& source = topology_.plan.sources[partition.source];
    if (!source.max_delay || topology_.options.backfill) continue;
    const AlertInfo alert{fmt::format("max_delay/{}/{}", source.name, partition.number), "", source.name};
    Breach& breach = breaches_[alert.alert];
    const bool was_left_open = !breach.last.finite() && log_.find({alert.alert, ""}) != nullptr;
    if (std::exchange(breach.records, partition.broken_promises) != partition.broken_promises ||
        was_left_open)
      breach.last = now;
    std::optional<Diagnosis> diagnosis;
    if (now < breach.last + stays_open) {
      next_step_ = std::min(next_step_, breach.last + stays_open);
      diagnosis = {Owner::source, fmt::format("a record reached {} more than `max_delay` ({}) after its "
                                              "time, so answers that were `complete` lack it",
                                              partition.reader->name(), format_duration(*source.max_delay))};
    }
    log_.update(alert, {.now = date}, diagnosis, contacts_of_source(topology_.plan, partition.source));
  }
}

}  // namespace tidegate
