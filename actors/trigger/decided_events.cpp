#include "actors/trigger/decided_events.hpp"

#include <algorithm>
#include <string_view>

#include "base/json_members.hpp"
#include "base/json_text.hpp"
#include "messages/conclusions.hpp"
#include "plan/derived_sources.hpp"

namespace tidegate {

DecidedEvents::DecidedEvents(const Topology& topology) : topology_(topology) {
  while (sources_.size() < topology.plan.triggers.size())
    sources_.push_back(sources_from(topology.plan, sources_.size()));
  name_derived_values();
}

void DecidedEvents::name_derived_values() {
  names_.clear();
  for (const TriggerPlan& trigger : topology_.plan.triggers) {
    std::vector<std::string>& names = names_.emplace_back();
    for (const DerivedValue& derived : trigger.derive) names.push_back(json_string(derived.name));
  }
}

DecidedEvents::Part& DecidedEvents::part_for(const TriggerBatch& batch) {
  const bool goes_on = !parts_.empty() && parts_.back().trigger == batch.trigger &&
                       parts_.back().partition == batch.partition && parts_.back().read_at == batch.read_at &&
                       parts_.back().records.bytes.size() < Span::full_batch_bytes;
  return goes_on ? parts_.back() : parts_.emplace_back(Part{batch.trigger, batch.partition, batch.read_at});
}

void DecidedEvents::add(const DecisionBatch& decisions) {
  const TriggerBatch& batch = decisions.triggers;
  const Need* const needs = topology_.needs.data() + topology_.first_need[batch.trigger];
  for (std::size_t at = 0; at < decisions.rows.size(); ++at) {
    const std::size_t row = decisions.rows[at];
    Part& part = part_for(batch);
    Bytes& bytes = part.records.bytes;
    const std::size_t begin = bytes.size();
    append_record(decisions, at, bytes);
    Frame frame{.position = batch.positions[row], .text = bytes.since(begin), .time = batch.times[row]};
    if (!batch.meanings.empty()) frame.envelope = bytes.append(batch.bytes[batch.meanings[row]]);
    frame.is_degraded =
        decisions.conclusions != nullptr && decisions.conclusions->degraded[decisions.first_conclusion + at];
    for (std::size_t need = 0; need < decisions.answers.size(); ++need) {
      const AnswerOutcome outcome = decisions.answers[need].outcomes[row];
      frame.is_degraded |= outcome.degraded();
      if (outcome.wait == Wait::timeout || outcome.wait == Wait::lagging) {
        part.weak.advance({.newest_unmet = batch.times[row]});
        continue;
      }
      // An answer to a null key has the wait `none` in every run.
      if (outcome.wait != Wait::complete && (outcome.wait != Wait::none || needs[need].until == Until::none))
        part.weak.advance({outcome.wait, batch.times[row]});
    }
    part.records.frames.push_back(frame);
  }
}

void DecidedEvents::append_record(const DecisionBatch& decisions, std::size_t at, Bytes& out) const {
  const std::string_view event = decisions.triggers.event(decisions.rows[at]);
  const std::vector<std::string>& names = names_[decisions.triggers.trigger];
  if (names.empty()) return static_cast<void>(out.append(event));

  char separator = '{';
  const auto append_name = [&](std::string_view name) {
    out.append(std::exchange(separator, ','));
    out.append(name);
    out.append(':');
  };
  const auto may_be_replaced = [&](const std::string& name) {
    return event.find(name) != std::string_view::npos;
  };
  if (event.find('"') != std::string_view::npos && std::ranges::none_of(names, may_be_replaced)) {
    out.append(event.substr(0, event.rfind('}')));
    separator = ',';
  } else {
    for_each_member(event, [&](std::string_view name, std::string_view json) {
      if (std::ranges::find(names, name) != names.end()) return;
      append_name(name);
      out.append(json);
    });
  }
  for (std::size_t number = 0; number < names.size(); ++number) {
    append_name(names[number]);
    append_json(out, decisions.conclusions->derived_value(number, decisions.first_conclusion + at));
  }
  out.append('}');
}

}  // namespace tidegate
