#include "cli/tune/observed_replay.hpp"

#include <fmt/core.h>

#include "base/failure.hpp"
#include "base/field_reader.hpp"
#include "plan/destinations.hpp"
#include "plan/topology.hpp"

namespace tidegate {
namespace {

using Observer = std::function<void(const ObservedDecision&)>;

class DecisionReader {
 public:
  DecisionReader(const Plan& plan, const Observer& observe) : topology_(plan, {}), observe_(observe) {
    objects_.want_digest({});
  }

  void read(const DecisionBatch& decisions) {
    const TriggerBatch& triggers = decisions.triggers;
    decision_.trigger = triggers.trigger;
    decision_.waited = std::chrono::floor<std::chrono::milliseconds>(decisions.waited);
    for (const std::uint32_t row : decisions.rows) {
      decision_.origin = {static_cast<std::int64_t>(triggers.partition), triggers.positions[row].value};
      decision_.answers.clear();
      for (const AnswerColumns& answers : decisions.answers) {
        const Need& need = topology_.needs[topology_.first_need[triggers.trigger] + decision_.answers.size()];
        const AnswerOutcome outcome = answers.outcomes[row];
        decision_.answers.push_back({outcome.wait == Wait::timeout, outcome.degraded(),
                                     hash_values(need, answers, row), slice_read(need, triggers, row)});
      }
      observe_(decision_);
    }
  }

 private:
  static std::optional<std::string_view> slice_read(const Need& need, const TriggerBatch& triggers,
                                                    std::size_t row) {
    if (need.is_deferred) return std::nullopt;
    const LookupColumns& lookup = triggers.lookups[need.lookup];
    const std::string_view key = triggers.bytes[lookup.keys[row]];
    if (need.plan->slice.empty() || (key.empty() && lookup.flags[row].null_key)) return std::nullopt;
    return slice_of(key, true);
  }

  /// A need's default may equal the values that it stands in for, so both are hashed as the objects that they
  /// are.
  std::uint64_t hash_values(const Need& need, const AnswerColumns& answers, std::size_t row) {
    json_.clear();
    if (answers.outcomes[row].has_values) {
      append_values_json(json_, topology_.features[need.plan->feature], answers.values, row);
    } else {
      json_.append(need.plan->default_json);
    }
    return json_.view().starts_with('{') && objects_.read(json_.view()) == nullptr ? objects_.digest()
                                                                                   : hash_text(json_.view());
  }

  Topology topology_;
  const Observer& observe_;
  FieldReader objects_;
  Bytes json_;
  ObservedDecision decision_;
};

}  // namespace

RunResult replay_and_observe(Plan plan, const Observer& observe) {
  replace_outputs(plan, {.decisions = ""});
  for (FeaturePlan& feature : plan.features) {
    // A replay reads no store. That must not affect the measured waits, so a notification without values
    // counts as a value that was found.
    if (feature.store) feature.store->assumes_found = true;
  }

  DecisionReader reader(plan, observe);
  RunResult result =
      replay(plan, {.observe_decisions = [&](const DecisionBatch& decisions) { reader.read(decisions); }});
  if (result.interrupted) throw Failure("tuning was interrupted");
  fail_if_unusable(plan, result);
  return result;
}

}  // namespace tidegate
