#include "actors/trigger/releases.hpp"

#include <algorithm>
#include <deque>
#include <optional>

#include "actors/trigger/deferred_lookups.hpp"
#include "actors/trigger/known_triggers.hpp"
#include "actors/trigger/written_answers.hpp"
#include "base/failure.hpp"
#include "base/json_text.hpp"
#include "base/keys.hpp"
#include "base/time_text.hpp"

namespace tidegate {
namespace {

/// The key that a need looked up. Nothing if it had none, or if its answer is more than one read of that key.
std::optional<std::string> key_read(const Topology& topology, const TriggerProgram& program,
                                    const HeldBatch& held, std::uint32_t index, std::size_t need) {
  if (held.asks_for(need)) {
    const LookupColumns& lookup = held.lookup(need);
    return lookup.flags[index].null_key ? std::nullopt
                                        : std::optional<std::string>(held.batch().bytes[lookup.keys[index]]);
  }
  const DeferredNeed& deferred = *std::ranges::find(program.deferred, need, &DeferredNeed::need);
  const auto is_complete = [&](std::size_t upstream) {
    const AnswerOutcome outcome = held.answers()[upstream].outcomes[index];
    return !outcome.degraded() && outcome.wait == Wait::complete;
  };
  if (program.is_list[need] || !std::ranges::all_of(deferred.upstream, is_complete)) return std::nullopt;
  const std::optional<DeferredKeys::Key> key =
      deferred_keys(topology, deferred, held, {&index, 1}).front().keys.front();
  return key ? std::optional(key->text) : std::nullopt;
}

/// Reads decisions back into the answers that they were written from.
class DecisionParser {
 public:
  explicit DecisionParser(const Topology& topology) : topology_(topology) {
    for (std::size_t trigger = 0; trigger < topology.plan.triggers.size(); ++trigger) {
      makers_.emplace_back(topology, trigger);
      programs_.emplace_back(topology.plan, topology.plan.triggers[trigger]);
    }
  }

  void parse(std::string_view line, Releases& releases) {
    ensure(decision_.read(line) == nullptr, "a recovered decision is not JSON");
    const std::vector<TriggerPlan>& triggers = topology_.plan.triggers;
    const auto trigger = std::ranges::find(triggers, unquote(decision_[trigger_]), &TriggerPlan::name);
    if (trigger == triggers.end()) return;
    const KnownTrigger known{.time = times_.read_or_min(scalar_text(decision_[time_])),
                             .position = {std::stoll(std::string(decision_[position_]))},
                             .id = scalar_text(decision_[id_]),
                             .event = decision_[event_text_]};
    const auto number = static_cast<std::size_t>(trigger - triggers.begin());
    std::optional<TriggerBatch> batch =
        makers_[number].make(std::stoull(std::string(decision_[partition_])), {&known, 1});
    if (!batch) return;
    HeldBatch held(topology_, NeedRange::of_trigger(topology_, number), std::move(*batch), 0);
    take_written_answers(decision_[features_], held, 0);
    add_releases(topology_, programs_[number], held, 0, releases);
  }

 private:
  const Topology& topology_;
  TimeReader times_{{}};
  std::deque<KnownTriggerMaker> makers_;
  std::vector<TriggerProgram> programs_;
  FieldReader decision_;
  FieldId trigger_ = decision_.want("trigger");
  FieldId id_ = decision_.want("id");
  FieldId partition_ = decision_.want("partition");
  FieldId position_ = decision_.want("position");
  FieldId time_ = decision_.want("time");
  FieldId event_text_ = decision_.want("event");
  FieldId features_ = decision_.want("features");
};

}  // namespace

void add_releases(const Topology& topology, const TriggerProgram& program, const HeldBatch& held,
                  std::uint32_t index, Releases& releases) {
  const TriggerBatch& batch = held.batch();
  for (std::size_t number = 0; number < held.answers().size(); ++number) {
    const Need& need = held.need(number);
    const AnswerColumns& answers = held.answers()[number];
    const AnswerOutcome outcome = answers.outcomes[index];
    // A store has no past in which to look again.
    if (outcome.status == Status::unmet || outcome.status == Status::expired || need.reads_store) continue;
    std::optional<std::string> key = key_read(topology, program, held, index, number);
    if (!key) continue;
    // Without a row, the values in a decision's line are the need's default.
    const bool has_row =
        !topology.plan.features[need.plan->feature].aggregates.empty() || answers.as_of[index].finite();
    ReleasedAnswers& shard =
        releases[{need.plan->feature, shard_of(hash_text(*key), topology.options.shards)}];
    shard.answers.push_back(
        {.need = static_cast<std::uint32_t>(held.first_need() + number),
         .id = std::string(batch.id(index)),
         .partition = batch.partition,
         .position = batch.positions[index],
         .time = batch.times[index],
         .key = std::move(*key),
         .wait = outcome.wait,
         .watermark = answers.watermark(index),
         .value = {outcome.status, answers.as_of[index], has_row ? held.values_json(index, number) : ""}});
  }
}

Releases releases_of_lines(const Topology& topology, const Bytes& lines) {
  Releases releases;
  if (lines.empty()) return releases;
  DecisionParser parser(topology);
  for (std::string_view rest = lines.view(); !rest.empty(); rest.remove_prefix(rest.find('\n') + 1))
    parser.parse(rest.substr(0, rest.find('\n')), releases);
  return releases;
}

}  // namespace tidegate
