#include "cli/tune/tuning.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <limits>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "cli/tune/baseline.hpp"
#include "cli/tune/disorder.hpp"
#include "cli/tune/past_commits.hpp"
#include "cli/tune/round_durations.hpp"
#include "config/load.hpp"
#include "config/setting.hpp"
#include "plan/derived_sources.hpp"

namespace tidegate {
namespace {

/// Keeps later replays from repeating the warnings of the first.
class QuietLog {
 public:
  QuietLog() : level_(log_level()) { set_log_level(std::max(level_, LogLevel::error)); }
  QuietLog(const QuietLog&) = delete;
  QuietLog& operator=(const QuietLog&) = delete;
  ~QuietLog() { set_log_level(level_); }

 private:
  LogLevel level_;
};

void refuse_pipe(const Plan& plan, const SourcePlan& source) {
  for (const std::string& path : source.paths) {
    std::error_code absent;
    if (path != "-" && !std::filesystem::is_other(path, absent)) continue;
    throw UsageError(
        fmt::format("{}: tune reads its input many times, but the source `{}` is a pipe; save it to a file",
                    plan.file, source.name));
  }
}

void require_recording(const Plan& plan) {
  if (!is_recorded(plan)) {
    throw UsageError(fmt::format(
        "{}: tune needs recorded traffic: set `arrival` on every source, to the field with the time at which "
        "each record arrived",
        plan.file));
  }
  for (const SourcePlan& source : plan.sources) refuse_pipe(plan, source);
}

/// The plan as it would load with the recommended `out_of_order`, which also changes the default of
/// `expire_after`.
Plan with_recommended_delays(const Tuning& tuning) {
  Plan plan = tuning.plan;
  for (std::size_t source = 0; source < plan.sources.size(); ++source)
    plan.sources[source].out_of_order = tuning.sources[root_source(plan, source)].out_of_order;
  const Setting document = parse_settings(read_small_file(plan.file, "pipeline"), plan.file);
  const Setting* tables = document.find("triggers");
  for (TriggerPlan& trigger : plan.triggers) {
    const Setting* table = tables == nullptr ? nullptr : tables->find(trigger.name);
    if (table == nullptr) throw Failure(plan.file + " could not be read a second time, or has changed");
    if (table->find("expire_after") == nullptr)
      trigger.expire_after = default_expiry(plan.sources[trigger.source]);
  }
  return plan;
}

/// Measures each source's disorder and late records. Only this replay logs the input's warnings.
void measure_sources(Tuning& tuning) {
  Plan plan = tuning.plan;
  plan.features.clear();
  for (TriggerPlan& trigger : plan.triggers) {
    trigger.needs.clear();
    trigger.derive.clear();
    trigger.rules.clear();
  }
  const RunResult result = replay_and_observe(plan, [](const ObservedDecision& /*decision*/) {});
  ++tuning.replays;
  for (std::size_t index = 0; index < plan.sources.size(); ++index) {
    // A source that is made from a trigger has no setting to tune.
    if (plan.sources[index].from) {
      tuning.sources.emplace_back();
      continue;
    }
    if (const std::uint64_t rejected = result.sources[index].rejected; rejected > 0)
      log_warning("`{}`: {} rejected, and left out of the figures", plan.sources[index].name, rejected);
    Tuning::Source& source = tuning.sources.emplace_back(measure_disorder(plan, index));
    source.late_now = result.sources[index].late;
    source.out_of_order = plan.sources[index].out_of_order;
    // Producers that send watermarks know what is complete, and a guess could only overtake them.
    const bool by_watermarks = !source.out_of_order && source.watermark_records > 0;
    if (source.records > 0 && !by_watermarks)
      source.out_of_order = round_up(source.disorder.covering(tuning.allowed));
  }
}

void try_candidates(const Plan& written, const Baseline& baseline, const TuneOptions& options,
                    Tuning& tuning) {
  std::size_t row = 0;
  for (const std::optional<Duration>& timeout : tuning.candidates) {
    options.on_step(fmt::format("replaying row {} of {}", ++row, tuning.candidates.size()));
    Plan plan = written;
    for (TriggerPlan& trigger : plan.triggers) {
      trigger.timeout = timeout.value_or(trigger.timeout);
      for (NeedPlan& need : trigger.needs) need.until = timeout ? need.until : Until::none;
    }
    const auto trials = baseline.compare(plan).first;
    ++tuning.replays;
    for (std::size_t trigger = 0; trigger < trials.size(); ++trigger) {
      for (std::size_t need = 0; need < trials[trigger].answers.size(); ++need) {
        auto& slices = tuning.triggers[trigger].needs[need].slices;
        for (std::size_t slice = 0; slice < slices.size(); ++slice)
          slices[slice].trials.push_back(trials[trigger].answers[need][slice]);
      }
    }
  }
}

/// Sets each trigger's timeout from its waits. Returns how many of its decisions may then time out.
std::vector<std::size_t> choose_timeouts(Plan& plan, const Baseline& baseline, Tuning& tuning) {
  std::vector<std::size_t> limits;
  for (std::size_t index = 0; index < plan.triggers.size(); ++index) {
    Tuning::Trigger& trigger = tuning.triggers[index];
    DurationDistribution waits = baseline.waits(index);
    trigger.decisions = waits.size();
    trigger.never_met = waits.endless();
    trigger.meets_target = trigger.never_met <= allowance(waits.size(), tuning.allowed);
    // No timeout helps those that are never met, so the target is then held for the others.
    if (!trigger.meets_target) waits = waits.without_endless();
    limits.push_back(allowance(waits.size(), tuning.allowed) +
                     (trigger.meets_target ? 0 : trigger.never_met));
    if (waits.size() > 0 && !trigger.needs.empty())
      plan.triggers[index].timeout = round_up(waits.covering(tuning.allowed));
  }
  return limits;
}

void recommend(Plan plan, const Baseline& baseline, Tuning& tuning) {
  const std::vector<std::size_t> limits = choose_timeouts(plan, baseline, tuning);
  auto check = baseline.compare(plan);
  ++tuning.replays;
  // Waits are known to the millisecond, so the true one may lie just past a round timeout.
  bool raised = false;
  for (std::size_t trigger = 0; trigger < limits.size(); ++trigger) {
    if (check.first[trigger].decisions.timed_out <= limits[trigger]) continue;
    plan.triggers[trigger].timeout = round_up(plan.triggers[trigger].timeout + std::chrono::milliseconds{1});
    raised = true;
  }
  if (raised) {
    check = baseline.compare(plan);
    ++tuning.replays;
  }

  for (std::size_t index = 0; index < limits.size(); ++index) {
    Tuning::Trigger& trigger = tuning.triggers[index];
    const Baseline::Trial& trial = check.first[index];
    trigger.timeout = plan.triggers[index].timeout;
    trigger.effects = trial.decisions;
    trigger.meets_target = trial.decisions.timed_out <= allowance(trigger.decisions, tuning.allowed);
    for (std::size_t need = 0; need < trigger.needs.size(); ++need) {
      auto& slices = trigger.needs[need].slices;
      if (slices.size() != trial.answers[need].size()) throw Failure(input_changed);
      for (std::size_t slice = 0; slice < slices.size(); ++slice)
        slices[slice].recommended = trial.answers[need][slice];
    }
  }
  for (std::size_t index = 0; index < tuning.sources.size(); ++index) {
    if (plan.sources[index].from) continue;
    Tuning::Source& source = tuning.sources[index];
    source.late = check.second.sources[index].late;
    source.meets_target = source.late <= allowance(source.records, tuning.allowed);
  }
}

}  // namespace

Tuning tune(const std::string& pipeline, const TuneOptions& options) {
  Tuning tuning{.plan = load_pipeline(pipeline), .allowed = options.allowed};
  for (const auto& table : tuning.plan.finalize) {
    if (table->is_written() || table->rules.strategy != Strategy::statistics) continue;
    if (table->source) refuse_pipe(tuning.plan, tuning.plan.sources[*table->source]);
    options.on_step(fmt::format("reading the commits of `{}`", table->name));
    tuning.tables.push_back(tune_table(*table, past_commits(tuning.plan, *table), options.allowed));
  }
  if (!tuning.tables.empty() && (tuning.plan.sources.empty() || !is_recorded(tuning.plan))) return tuning;
  require_recording(tuning.plan);
  measure_sources(tuning);
  const QuietLog quiet;
  // Measuring holds triggers for longer than the pipeline would, so it lifts the limit on them. The replay
  // that checks the recommendation keeps the pipeline's limit.
  const auto unlimited = [](Plan plan) {
    plan.limits.held_triggers_hard = Limits::none;
    return plan;
  };

  options.on_step("measuring the waits");
  std::optional<Baseline> baseline(unlimited(tuning.plan));
  tuning.replays += Baseline::replays;
  for (std::size_t trigger = 0; trigger < tuning.plan.triggers.size(); ++trigger)
    tuning.triggers.push_back({baseline->needs(trigger)});
  std::vector<Duration> timeouts = options.timeouts.empty() ? choose_candidates(tuning) : options.timeouts;
  std::ranges::sort(timeouts);
  tuning.candidates.emplace_back();
  std::ranges::unique_copy(timeouts, std::back_inserter(tuning.candidates));
  try_candidates(unlimited(tuning.plan), *baseline, options, tuning);

  options.on_step("checking the recommendation");
  const Plan tuned = with_recommended_delays(tuning);
  if (!std::ranges::equal(tuned.sources, tuning.plan.sources, {}, &SourcePlan::out_of_order,
                          &SourcePlan::out_of_order)) {
    baseline.emplace(unlimited(tuned));
    tuning.replays += Baseline::replays;
  }
  recommend(tuned, *baseline, tuning);
  return tuning;
}

}  // namespace tidegate
