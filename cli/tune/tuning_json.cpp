#include <fmt/core.h>

#include "base/json.hpp"
#include "base/time_text.hpp"
#include "cli/tune/tuning.hpp"

namespace tidegate {
namespace {

/// An array of `convert(planned[i], found[i])`, for two lists in the same order.
template <class Planned, class Found, class Convert>
Json array_of_pairs(const std::vector<Planned>& planned, const std::vector<Found>& found,
                    const Convert& convert) {
  Json array = Json::array();
  for (std::size_t index = 0; index < found.size(); ++index)
    array.push_back(convert(planned[index], found[index]));
  return array;
}

Json duration_json(std::optional<Duration> span) {
  return span ? Json(format_duration(*span)) : Json();
}

Json percentiles_json(const DurationDistribution& durations) {
  const auto millis = [&](double allowed) {
    const Duration span = durations.covering(allowed);
    if (span == forever || durations.size() == 0) return Json();
    // The shortest form would write a million as 1e+06.
    return Json::raw(fmt::format("{}", static_cast<double>(span.count()) / 1e6));
  };
  return Json::object({{"p50", millis(0.5)},
                       {"p90", millis(0.1)},
                       {"p99", millis(0.01)},
                       {"p99.9", millis(0.001)},
                       {"max", millis(0)}});
}

Json with_effects(Json object, const Effects& effects) {
  object.add("timed_out", effects.timed_out).add("differ", effects.differ).add("degraded", effects.degraded);
  return object;
}

Json timeout_json(std::optional<Duration> timeout, const Effects& effects) {
  return with_effects(Json::object({{"timeout", duration_json(timeout)}}), effects);
}

Json slice_json(const Tuning& tuning, const Tuning::Slice& slice) {
  return Json::object({{"slice", slice.name ? Json::raw('"' + *slice.name + '"') : Json()},
                       {"triggers", slice.waits.size()},
                       {"never_met", slice.waits.endless()},
                       {"wait_ms", percentiles_json(slice.waits)},
                       {"candidates", array_of_pairs(tuning.candidates, slice.trials, timeout_json)},
                       {"recommended", with_effects(Json::object(), slice.recommended)}});
}

Json trigger_json(const Tuning& tuning, const TriggerPlan& plan, const Tuning::Trigger& trigger) {
  const auto need_json = [&](const NeedPlan& need, const Tuning::Need& found) {
    const auto convert = [&](const Tuning::Slice& slice) { return slice_json(tuning, slice); };
    return Json::object({{"name", need.name}, {"slices", Json::array(found.slices, convert)}});
  };
  Json recommended = timeout_json(trigger.timeout, trigger.effects);
  recommended.add("never_met", trigger.never_met).add("meets_target", trigger.meets_target);
  return Json::object({{"name", plan.name},
                       {"decisions", trigger.decisions},
                       {"timeout", duration_json(plan.timeout)},
                       {"recommended", std::move(recommended)},
                       {"needs", array_of_pairs(plan.needs, trigger.needs, need_json)}});
}

Json source_json(const SourcePlan& plan, const Tuning::Source& source) {
  return Json::object({{"name", plan.name},
                       {"records", source.records},
                       {"watermark_records", source.watermark_records},
                       {"disorder_ms", percentiles_json(source.disorder)},
                       {"out_of_order", duration_json(plan.out_of_order)},
                       {"late", source.late_now},
                       {"recommended", Json::object({{"out_of_order", duration_json(source.out_of_order)},
                                                     {"late", source.late},
                                                     {"meets_target", source.meets_target}})}});
}

Json trial_json(const TableTuning::Trial& trial) {
  return Json::object({{"commits", trial.commits},
                       {"margin", format_duration(trial.margin)},
                       {"late", trial.late},
                       {"lag_ms", percentiles_json(trial.lag)}});
}

Json table_json(const TableTuning& table) {
  return Json::object(
      {{"name", table.name},
       {"past_commits", table.past_commits},
       {"now", trial_json(table.now)},
       {"candidates", Json::array(table.candidates, trial_json)},
       {"recommended", table.candidates.empty() ? Json() : trial_json(table.candidates.front())}});
}

}  // namespace

std::string tuning_json(const Tuning& tuning) {
  const Plan& plan = tuning.plan;
  const auto convert_trigger = [&](const TriggerPlan& trigger, const Tuning::Trigger& found) {
    return trigger_json(tuning, trigger, found);
  };
  // Twelve digits hide the rounding error of the subtraction.
  return Json::object({{"pipeline", plan.file},
                       {"target", Json::raw(fmt::format("{:.12g}", 1 - tuning.allowed))},
                       {"replays", tuning.replays},
                       {"sources", array_of_pairs(plan.sources, tuning.sources, source_json)},
                       {"triggers", array_of_pairs(plan.triggers, tuning.triggers, convert_trigger)},
                       {"tables", Json::array(tuning.tables, table_json)}})
      .dump();
}

}  // namespace tidegate
