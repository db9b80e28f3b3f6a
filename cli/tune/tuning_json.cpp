#include <fmt/core.h>

#include "base/json_text.hpp"
#include "base/time_text.hpp"
#include "cli/tune/tuning.hpp"

namespace tidegate {
namespace {

/// Joins `item(0)` to `item(count - 1)` as a JSON array.
template <class Item>
std::string array_of(std::size_t count, const Item& item) {
  std::string out = "[";
  for (std::size_t index = 0; index < count; ++index) out.append(index == 0 ? "" : ",").append(item(index));
  return out + "]";
}

std::string duration_json(std::optional<Duration> span) {
  return span ? json_string(format_duration(*span)) : "null";
}

std::string percentiles_json(const DurationDistribution& spread) {
  const auto at = [&](double allowed) {
    const Duration span = spread.covering(allowed);
    return span == forever || spread.size() == 0 ? "null"
                                                 : fmt::format("{}", static_cast<double>(span.count()) / 1e6);
  };
  return fmt::format(R"({{"p50":{},"p90":{},"p99":{},"p99.9":{},"max":{}}})", at(0.5), at(0.1), at(0.01),
                     at(0.001), at(0));
}

std::string effects_members(const Effects& effects) {
  return fmt::format(R"("timed_out":{},"differ":{},"degraded":{})", effects.timed_out, effects.differ,
                     effects.degraded);
}

std::string slice_json(const Tuning& tuning, const Tuning::Slice& slice) {
  const std::string trials = array_of(slice.trials.size(), [&](std::size_t at) {
    return fmt::format(R"({{"timeout":{},{}}})", duration_json(tuning.candidates[at]),
                       effects_members(slice.trials[at]));
  });
  return fmt::format(
      R"({{"slice":{},"triggers":{},"never_met":{},"wait_ms":{},"candidates":{},"recommended":{{{}}}}})",
      slice.name ? '"' + *slice.name + '"' : "null", slice.waits.size(), slice.waits.endless(),
      percentiles_json(slice.waits), trials, effects_members(slice.recommended));
}

std::string trigger_json(const Tuning& tuning, const TriggerPlan& plan, const Tuning::Trigger& trigger) {
  const std::string needs = array_of(plan.needs.size(), [&](std::size_t need) {
    const auto& slices = trigger.needs[need].slices;
    return fmt::format(
        R"({{"name":{},"slices":{}}})", json_string(plan.needs[need].name),
        array_of(slices.size(), [&](std::size_t at) { return slice_json(tuning, slices[at]); }));
  });
  return fmt::format(
      R"({{"name":{},"decisions":{},"timeout":{},"recommended":{{"timeout":{},{},"never_met":{},"meets_target":{}}},"needs":{}}})",
      json_string(plan.name), trigger.decisions, duration_json(plan.timeout), duration_json(trigger.timeout),
      effects_members(trigger.effects), trigger.never_met, trigger.meets_target, needs);
}

std::string source_json(const SourcePlan& plan, const Tuning::Source& source) {
  return fmt::format(
      R"({{"name":{},"records":{},"watermark_records":{},"disorder_ms":{},"out_of_order":{},"late":{},)"
      R"("recommended":{{"out_of_order":{},"late":{},"meets_target":{}}}}})",
      json_string(plan.name), source.records, source.watermark_records, percentiles_json(source.disorder),
      duration_json(plan.out_of_order), source.late_now, duration_json(source.out_of_order), source.late,
      source.meets_target);
}

}  // namespace

std::string tuning_json(const Tuning& tuning) {
  const Plan& plan = tuning.plan;
  return fmt::format(
      R"({{"pipeline":{},"target":{:.12g},"replays":{},"sources":{},"triggers":{}}})", json_string(plan.file),
      1 - tuning.allowed, tuning.replays,
      array_of(plan.sources.size(),
               [&](std::size_t at) { return source_json(plan.sources[at], tuning.sources[at]); }),
      array_of(plan.triggers.size(),
               [&](std::size_t at) { return trigger_json(tuning, plan.triggers[at], tuning.triggers[at]); }));
}

}  // namespace tidegate
