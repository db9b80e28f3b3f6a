#include "runtime/monitor/recent_decisions.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/display_text.hpp"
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

}  // namespace

std::vector<RecentDecision> find_decisions(const Plan& plan, const RecentOutput& recent,
                                           const std::string& id, std::vector<RecentDecision> hints) {
  constexpr std::size_t most = 20;
  std::vector<RecentDecision> decisions;
  for (const std::size_t output : {output::decisions, output::diverted}) {
    for (auto& [label, line] : recent.find(output, key_text_of(id), most)) {
      const TriggerPlan& trigger = plan.triggers[label.trigger];
      RecentDecision& decision = decisions.emplace_back(
          RecentDecision{.trigger = trigger.name,
                         .id = id,
                         .waited = std::chrono::floor<std::chrono::milliseconds>(label.waited),
                         .reason = "it has no needs",
                         .decision_json = std::move(line)});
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
