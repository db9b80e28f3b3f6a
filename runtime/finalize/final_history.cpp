#include "runtime/finalize/final_history.hpp"

#include <algorithm>

#include "base/display_text.hpp"
#include "base/time_text.hpp"

namespace tidegate {
namespace {

void keep_newest(auto& entries) {
  if (entries.size() > FinalHistory::most_entries) entries.erase(entries.begin());
}

}  // namespace

FinalHistory FinalHistory::parse(std::string_view text) {
  const Json all = Json::parse(text).value_or(Json());
  const TimeReader times({});
  const auto time = [&](const Json& entry, const char* name) {
    return times.read(entry[name].string()).value_or(EventTime::min());
  };
  FinalHistory history;
  for (const Json& entry : all["changed"].items()) {
    if (!time(entry, "changed_at").finite()) continue;
    history.add({entry["partition"].string(), time(entry, "from"), time(entry, "to"),
                 time(entry, "changed_at"), entry["cause"].string()});
  }
  for (const Json& entry : all["forced"].items())
    history.add_forced({time(entry, "from"), time(entry, "to")});
  return history;
}

Json FinalHistory::json() const {
  const auto time = [](EventTime at) { return Json::raw(time_json(at)); };
  const auto of_change = [&](const ChangedPartition& change) {
    return Json::object({{"partition", change.partition},
                         {"from", time(change.from)},
                         {"to", time(change.to)},
                         {"changed_at", time(change.changed_at)},
                         {"cause", change.cause}});
  };
  const auto of_span = [&](const TimeSpan& span) {
    return Json::object({{"from", time(span.from)}, {"to", time(span.to)}});
  };
  return Json::object(
      {{"changed", Json::array(changed, of_change)}, {"forced", Json::array(forced, of_span)}});
}

void FinalHistory::add(ChangedPartition change) {
  // Many readers keep only microseconds.
  constexpr Duration step = std::chrono::microseconds{1};
  change.changed_at = window_start(change.changed_at, step);
  if (!changed.empty()) change.changed_at = std::max(change.changed_at, changed.back().changed_at + step);
  std::erase_if(changed, [&](const ChangedPartition& old) { return old.from == change.from; });
  changed.push_back(std::move(change));
  keep_newest(changed);
}

void FinalHistory::add_forced(TimeSpan span) {
  if (span.empty() || std::ranges::count(forced, span) > 0) return;
  forced.insert(std::ranges::upper_bound(forced, span.to, {}, &TimeSpan::to), span);
  keep_newest(forced);
}

void FinalHistory::merge(const FinalHistory& other) {
  std::vector<ChangedPartition> all;
  std::ranges::merge(changed, other.changed, std::back_inserter(all), {}, &ChangedPartition::changed_at,
                     &ChangedPartition::changed_at);
  changed.clear();
  for (ChangedPartition& change : all) {
    const bool is_known = !changed.empty() && changed.back().from == change.from &&
                          changed.back().changed_at >= change.changed_at;
    if (!is_known) add(std::move(change));
  }
  for (const TimeSpan& span : other.forced) add_forced(span);
}

bool FinalHistory::is_forced(TimeSpan partition) const {
  return std::ranges::any_of(forced, [&](const TimeSpan& span) { return span.overlaps(partition); });
}

}  // namespace tidegate
