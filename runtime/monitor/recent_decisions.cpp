#include "runtime/monitor/recent_decisions.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/display_text.hpp"
#include "base/json_members.hpp"
#include "base/json_text.hpp"
#include "messages/outputs.hpp"

namespace tidegate {
namespace {

std::string_view member(std::string_view object, std::string_view quoted_name) {
  std::string_view found;
  for_each_member(object, [&](std::string_view name, std::string_view value) {
    if (name == quoted_name) found = value;
  });
  return found;
}

std::string_view words_for(std::string_view wait) {
  if (wait == "complete") return "the watermark passed its read time";
  if (wait == "ingested") return "the record that it waited for was read";
  if (wait == "caught_up") return "its source had been read to the end";
  if (wait == "idle") return "the partitions that held it were idle";
  if (wait == "timeout") return "the timeout came first";
  if (wait == "lagging") return "its source was further behind than `max_lag`";
  return "it does not wait";
}

/// Names the need that released the decision: the hinted one, or else the one whose `wait` is the most
/// informative.
void name_release(RecentDecision& decision) {
  constexpr std::array<std::string_view, 7> telling{"none", "complete", "caught_up", "ingested",
                                                    "idle", "lagging",  "timeout"};
  const std::string hinted = std::exchange(decision.need, {});
  std::ptrdiff_t best = -1;
  for_each_member(member(decision.decision_json, R"("features")"), [&](std::string_view name,
                                                                       std::string_view answer) {
    const std::string_view wait = scalar_text(member(answer, R"("wait")"));
    const std::ptrdiff_t rank =
        unquote(name) == hinted ? std::ssize(telling) : std::ranges::find(telling, wait) - telling.begin();
    if (rank <= best) return;
    best = rank;
    decision.need = unquote(name);
    decision.released_by = wait;
  });
  decision.reason = decision.need.empty()
                        ? "it has no needs"
                        : fmt::format("`{}` was answered{}: {}", decision.need, hinted.empty() ? "" : " last",
                                      words_for(decision.released_by));
}

}  // namespace

std::vector<RecentDecision> find_decisions(const RecentOutput& recent, const std::string& id,
                                           std::vector<RecentDecision> hints) {
  constexpr std::size_t most = 20;
  const std::string id_json = '"' + key_text_of(id) + '"';
  const std::string text = R"(,"id":)" + id_json + R"(,"partition":)";
  std::vector<RecentDecision> decisions;
  for (const std::size_t output : {output::decisions, output::diverted}) {
    for (std::string& line : recent.find(output, text, most)) {
      // The text may have matched inside another trigger's event.
      if (member(line, R"("id")") != id_json) continue;
      RecentDecision decision{
          unquote(member(line, R"("trigger")")), id,
          std::chrono::milliseconds{std::stoll(std::string(member(line, R"("waited_ms")")))}};
      const auto hint = std::ranges::find(hints, decision.trigger, &RecentDecision::trigger);
      if (hint != hints.end()) {
        decision.need = hint->need;
        hints.erase(hint);
      }
      decision.decision_json = std::move(line);
      name_release(decision);
      decisions.push_back(std::move(decision));
    }
  }
  return decisions;
}

}  // namespace tidegate
