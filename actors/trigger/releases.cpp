#include "actors/trigger/releases.hpp"

#include <algorithm>
#include <deque>
#include <optional>

#include "actors/source/source_schema.hpp"
#include "base/failure.hpp"
#include "base/json_members.hpp"
#include "base/json_text.hpp"
#include "base/time_text.hpp"

namespace tidegate {
namespace {

/// Fills in what the batch knows of the trigger.
void add(const Topology& topology, const TriggerBatch& batch, std::size_t index, std::size_t need,
         ReleasedAnswer answer, Releases& releases) {
  answer.need = static_cast<std::uint32_t>(topology.first_need[batch.trigger] + need);
  const Need& wanted = topology.needs[answer.need];
  const LookupColumns& lookup = batch.lookups[wanted.lookup];
  // A store has no past in which to look again.
  if (lookup.flags[index].null_key || answer.value.status == Status::expired || wanted.reads_store) return;
  // Without a row, the values in a decision's line are the need's default.
  if (topology.plan.features[wanted.plan->feature].aggregates.empty() && !answer.value.as_of.finite())
    answer.value.values.clear();
  answer.id = batch.id(index);
  answer.partition = batch.partition;
  answer.position = batch.positions[index];
  answer.time = batch.times[index];
  answer.key = batch.bytes[lookup.keys[index]];
  releases[{wanted.plan->feature, shard_of(lookup.hashes[index], topology.options.shards)}].answers.push_back(
      std::move(answer));
}

/// Reads decisions back into the answers that they were written from.
class DecisionParser {
 public:
  explicit DecisionParser(const Topology& topology) : topology_(topology) {
    for (std::size_t trigger = 0; trigger < topology.plan.triggers.size(); ++trigger)
      makers_.emplace_back(topology, trigger);
  }

  void parse(std::string_view line, Releases& releases) {
    ensure(decision_.read(line) == nullptr, "a recovered decision is not JSON");
    const std::vector<TriggerPlan>& triggers = topology_.plan.triggers;
    const auto trigger = std::ranges::find(triggers, unquote(decision_[trigger_]), &TriggerPlan::name);
    if (trigger == triggers.end()) return;
    const KnownTrigger known{.time = time_of(decision_[time_]),
                             .position = {std::stoll(std::string(decision_[position_]))},
                             .id = scalar_text(decision_[id_]),
                             .event = decision_[event_text_]};
    const std::optional<TriggerBatch> batch =
        makers_[static_cast<std::size_t>(trigger - triggers.begin())].make(
            std::stoull(std::string(decision_[partition_])), {&known, 1});
    if (!batch) return;
    for_each_member(decision_[features_], [&](std::string_view name, std::string_view json) {
      const auto need = std::ranges::find(trigger->needs, unquote(name), &NeedPlan::name);
      std::optional<ReleasedAnswer> answer = answer_of(json);
      if (need == trigger->needs.end() || !answer) return;
      add(topology_, *batch, 0, static_cast<std::size_t>(need - trigger->needs.begin()), std::move(*answer),
          releases);
    });
  }

 private:
  EventTime time_of(std::string_view json) const {
    return times_.read(scalar_text(json)).value_or(EventTime::min());
  }

  /// Nothing if its status or its wait is unknown.
  std::optional<ReleasedAnswer> answer_of(std::string_view json) const {
    ReleasedAnswer answer;
    AnswerValue& reading = answer.value;
    for_each_member(json, [&](std::string_view name, std::string_view value) {
      const auto number_in = [&](const auto& names) {
        return std::ranges::find(names, scalar_text(value)) - names.begin();
      };
      if (name == R"("status")") reading.status = static_cast<Status>(number_in(status_names));
      if (name == R"("wait")") answer.wait = static_cast<Wait>(number_in(wait_names));
      if (name == R"("as_of")") reading.as_of = time_of(value);
      if (name == R"("watermark")") answer.watermark = time_of(value);
      if (name == R"("values")") reading.values = value;
    });
    if (reading.status == Status::unmet || answer.wait > Wait::none) return std::nullopt;
    if (reading.status != Status::found && reading.status != Status::partial) reading.values.clear();
    return answer;
  }

  const Topology& topology_;
  TimeReader times_{{}};
  std::deque<KnownTriggerMaker> makers_;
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

void add_releases(const Topology& topology, const HeldBatch& held, std::size_t index, Releases& releases) {
  for (std::size_t need = 0; need < held.answers().size(); ++need) {
    const AnswerColumns& answers = held.answers()[need];
    const AnswerOutcome outcome = answers.outcomes[index];
    add(topology, held.batch(), index, need,
        {.wait = outcome.wait,
         .watermark = answers.watermark(index),
         .value = {outcome.status, answers.as_of[index], held.values_json(index, need)}},
        releases);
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
