#include "runtime/monitor/recent_decisions.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "actors/trigger/decider.hpp"
#include "actors/trigger/written_answers.hpp"
#include "base/cells.hpp"
#include "base/display_text.hpp"
#include "base/json_path.hpp"
#include "base/json_text.hpp"
#include "messages/outputs.hpp"

namespace tidegate {
namespace {

std::string_view words_for(std::string_view wait) {
  if (wait == "complete") return "the watermark passed its read time";
  if (wait == "ingested") return "the record that it waited for was read";
  if (wait == "caught_up") return "its source had been read to the end";
  if (wait == "idle") return "the partitions that held it were idle";
  if (wait == "timeout") return "the timeout came first";
  if (wait == "lagging") return "its source was further behind than `max_lag`";
  return "it does not wait";
}

/// Holds the trigger again as it was when it was decided, and asks its rules what they read.
void add_rules(const Topology& topology, const RecentOutput::Found& found, RecentDecision& decision) {
  const std::size_t trigger = found.label.trigger;
  if (!has_verdicts(topology.plan.triggers[trigger])) return;
  const Decider decider(topology, trigger);
  const Bytes line(found.line);
  TriggerBatch batch{.trigger = trigger, .times = {1, found.label.time}, .expired = {1, false}};
  batch.fields = {decider.program().fields.size(), 1};
  set_row(batch.fields, 0, Bytes(found.fields).view());
  HeldBatch held(topology, NeedRange::of_trigger(topology, trigger), std::move(batch), 0);
  take_written_answers(member_at(line.view(), "features"), held, 0);
  held.slot(0).degraded = member_at(line.view(), "degraded") == "true";
  decision.rules = decider.explain(held, 0);
  if (const std::string_view verdict = member_at(line.view(), "verdict"); verdict != "null")
    decision.verdict = unquote(verdict);
}

}  // namespace

std::vector<RecentDecision> find_decisions(const Topology& topology, const RecentOutput& recent,
                                           const std::string& id, std::vector<RecentDecision> hints) {
  constexpr std::size_t most = 20;
  std::vector<RecentDecision> decisions;
  for (const std::size_t output : {output::decisions, output::diverted}) {
    for (const RecentOutput::Found& found : recent.find(output, key_text_of(id), most)) {
      const OutputBatch::Label& label = found.label;
      const TriggerPlan& trigger = topology.plan.triggers[label.trigger];
      RecentDecision& decision = decisions.emplace_back(
          RecentDecision{.trigger = trigger.name,
                         .id = id,
                         .waited = std::chrono::floor<std::chrono::milliseconds>(label.waited),
                         .reason = "it has no needs",
                         .decision_json = found.line});
      add_rules(topology, found, decision);
      if (trigger.needs.empty()) continue;
      const auto hint = std::ranges::find(hints, trigger.name, &RecentDecision::trigger);
      const bool is_hinted = hint != hints.end();
      decision.need = is_hinted ? hint->need : trigger.needs[label.need].name;
      decision.released_by = is_hinted ? hint->released_by : wait_names[static_cast<std::size_t>(label.wait)];
      decision.reason = fmt::format("`{}` was answered{}: {}", decision.need, is_hinted ? " last" : "",
                                    words_for(decision.released_by));
      if (is_hinted) hints.erase(hint);
    }
  }
  return decisions;
}

}  // namespace tidegate
