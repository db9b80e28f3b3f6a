#include "cli/tune/baseline.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "plan/trigger_program.hpp"

namespace tidegate {
namespace {

/// A need, and then those that its key comes from, however long the chain.
std::vector<NeedPlan> with_upstream(const Plan& plan, const TriggerPlan& trigger, std::size_t need) {
  const TriggerProgram program(plan, trigger);
  std::vector<std::size_t> chain{need};
  std::vector<NeedPlan> needs;
  while (needs.size() < chain.size()) {
    const std::size_t next = chain[needs.size()];
    needs.push_back(trigger.needs[next]);
    const auto deferred = std::ranges::find(program.deferred, next, &DeferredNeed::need);
    if (deferred == program.deferred.end()) continue;
    for (const std::size_t upstream : deferred->upstream) {
      if (std::ranges::count(chain, upstream) == 0) chain.push_back(upstream);
    }
  }
  return needs;
}

}  // namespace

Baseline::Baseline(const Plan& plan) : triggers_(plan.triggers.size()) {
  learn_answers(plan);
  learn_waits(plan);
}

std::size_t Baseline::Trigger::find(const ObservedDecision& decision) const {
  const auto found = decisions.find(decision.origin);
  if (found == decisions.end()) throw Failure(input_changed);
  return found->second;
}

// Waits for complete answers as a backfill does, but keeps `arrival`, so that `max_ahead` rejects the same
// records as in the other replays.
void Baseline::learn_answers(Plan plan) {
  for (SourcePlan& source : plan.sources) source.idle_after = forever;
  for (std::size_t trigger = 0; trigger < triggers_.size(); ++trigger) {
    plan.triggers[trigger].timeout = forever;
    for (NeedPlan& need : plan.triggers[trigger].needs) {
      need.until = Until::complete;
      need.max_lag.reset();
    }
    triggers_[trigger].needs.resize(plan.triggers[trigger].needs.size());
  }
  replay_and_observe(std::move(plan), [&](const ObservedDecision& decision) {
    Trigger& trigger = triggers_[decision.trigger];
    const bool is_new = trigger.decisions.emplace(decision.origin, trigger.decisions.size()).second;
    ensure(is_new, "a trigger was decided twice");

    for (std::size_t need = 0; need < trigger.needs.size(); ++need) {
      const std::size_t& number =
          trigger.needs[need].slices[std::optional<std::string>(decision.answers[need].slice)];
      trigger.needs[need].answers.push_back({.values = decision.answers[need].values, .slice = &number});
    }
  });
  for (Trigger& trigger : triggers_) {
    for (Need& need : trigger.needs) {
      std::size_t next = 0;
      for (auto& [name, number] : need.slices) number = next++;
    }
  }
}

// A decision shows only its slowest need's wait, so each need gets a copy of its trigger. Its timeout is long
// but finite: without one, the end of the recording would meet every open need.
void Baseline::learn_waits(Plan plan) {
  constexpr Duration far = std::chrono::years{20};
  std::vector<std::pair<std::size_t, std::size_t>> origins;
  const std::vector<TriggerPlan> originals = plan.triggers;
  // The sources that are made from triggers still need those, with all their needs.
  if (std::ranges::none_of(plan.sources, [](const SourcePlan& source) { return source.from.has_value(); }))
    plan.triggers.clear();
  for (TriggerPlan& trigger : plan.triggers) trigger.timeout = far;
  const std::size_t first_copy = plan.triggers.size();
  for (std::size_t trigger = 0; trigger < originals.size(); ++trigger) {
    const std::vector<NeedPlan>& needs = originals[trigger].needs;
    // A trigger without needs is copied too, since it rejects the records that lack its id.
    for (std::size_t need = 0; need < std::max<std::size_t>(needs.size(), 1); ++need) {
      TriggerPlan& copy = plan.triggers.emplace_back(originals[trigger]);
      copy.name += fmt::format(" (need {})", need + 1);
      copy.timeout = far;
      copy.derive.clear();
      copy.rules.clear();
      if (!needs.empty()) copy.needs = with_upstream(plan, originals[trigger], need);
      origins.emplace_back(trigger, need);
    }
  }
  replay_and_observe(std::move(plan), [&](const ObservedDecision& decision) {
    if (decision.trigger < first_copy || decision.answers.empty()) return;
    const auto [original, need] = origins[decision.trigger - first_copy];
    Trigger& trigger = triggers_[original];
    trigger.needs[need].answers[trigger.find(decision)].wait =
        decision.answers.front().timed_out ? forever : decision.waited;
  });
}

std::vector<Tuning::Need> Baseline::needs(std::size_t trigger) const {
  std::vector<Tuning::Need> all;
  for (const Need& need : triggers_[trigger].needs) {
    std::vector<std::vector<Duration>> waits(need.slices.size());
    for (const Answer& answer : need.answers) waits[*answer.slice].push_back(answer.wait);
    all.emplace_back();
    for (const auto& [name, number] : need.slices)
      all.back().slices.push_back({name, DurationDistribution(std::move(waits[number]))});
  }
  return all;
}

DurationDistribution Baseline::waits(std::size_t trigger) const {
  std::vector<Duration> slowest(triggers_[trigger].decisions.size());
  for (const Need& need : triggers_[trigger].needs) {
    for (std::size_t at = 0; at < slowest.size(); ++at)
      slowest[at] = std::max(slowest[at], need.answers[at].wait);
  }
  return DurationDistribution(std::move(slowest));
}

std::pair<std::vector<Baseline::Trial>, RunResult> Baseline::compare(const Plan& plan) const {
  std::vector<Trial> trials(triggers_.size());
  std::size_t expected = 0;
  for (std::size_t trigger = 0; trigger < triggers_.size(); ++trigger) {
    if (plan.triggers[trigger].has_output) expected += triggers_[trigger].decisions.size();
    for (const Need& need : triggers_[trigger].needs)
      trials[trigger].answers.emplace_back(need.slices.size());
  }
  const auto count = [](Effects& effects, const Effects& more) {
    effects.timed_out += more.timed_out > 0 ? 1 : 0;
    effects.differ += more.differ > 0 ? 1 : 0;
    effects.degraded += more.degraded > 0 ? 1 : 0;
  };
  RunResult result = replay_and_observe(plan, [&](const ObservedDecision& decision) {
    const Trigger& trigger = triggers_[decision.trigger];
    const std::size_t index = trigger.find(decision);
    Effects all;
    for (std::size_t need = 0; need < trigger.needs.size(); ++need) {
      const Answer& complete = trigger.needs[need].answers[index];
      const ObservedDecision::Answer& seen = decision.answers[need];
      const Effects one{seen.timed_out, seen.values != complete.values, seen.degraded};
      count(trials[decision.trigger].answers[need][*complete.slice], one);
      count(all, one);
    }
    count(trials[decision.trigger].decisions, all);
  });
  if (result.counters.decisions != expected) throw Failure(input_changed);
  return {std::move(trials), std::move(result)};
}

}  // namespace tidegate
