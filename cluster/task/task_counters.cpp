#include "cluster/task/task_counters.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/pack.hpp"

namespace tidegate::cluster {
namespace {

constexpr const char* counters_stream = "counters";

/// Calls `visit` with each counter's name and a reference to its value. The names are part of the state
/// format.
template <class Visit>
void for_each_counter(AdminResponse& response, Visit visit) {
  visit("checkpoints", response.health.checkpoints);
  double seconds = std::chrono::duration<double>(response.health.checkpoint_time).count();
  visit("checkpoint_seconds", seconds);
  constexpr double most_seconds = 9e9;
  response.health.checkpoint_time =
      std::chrono::duration_cast<Duration>(std::chrono::duration<double>(std::min(seconds, most_seconds)));
  for (SourceInfo& row : response.sources) {
    visit("records/" + row.source, row.records);
    visit("late/" + row.source, row.late);
    visit("rejected/" + row.source, row.rejected);
    visit("duplicates/" + row.source, row.duplicates);
  }
  for (TriggerInfo& row : response.triggers) {
    visit("decisions/" + row.trigger, row.decisions);
    visit("degraded/" + row.trigger, row.degraded);
    for (RuleCount& rule : row.rules) visit(fmt::format("rule/{}/{}", row.trigger, rule.rule), rule.fired);
  }
  for (NeedInfo& row : response.needs) {
    const auto visit_all = [&](std::string_view kind, std::vector<std::uint64_t>& counts) {
      for (std::size_t index = 0; index < counts.size(); ++index)
        visit(fmt::format("{}/{}/{}/{}", kind, index, row.trigger, row.need), counts[index]);
    };
    visit_all("status", row.statuses);
    visit_all("wait", row.waits);
    visit_all("bucket", row.buckets);
    visit(fmt::format("waited/{}/{}", row.trigger, row.need), row.waited_seconds);
  }
  for (FinalizeInfo& row : response.finalized) {
    visit("late_commits/" + row.table, row.late_commits);
    visit("rescued_rows/" + row.table, row.rescued_rows);
  }
}

}  // namespace

TaskCounters TaskCounters::of(AdminResponse response) {
  TaskCounters counters;
  for_each_counter(response, [&](const std::string& name, auto number) {
    if (number > 0) counters.values_[name] = static_cast<double>(number);
  });
  return counters;
}

TaskCounters TaskCounters::read(const SavedState& saved) {
  TaskCounters counters;
  saved.read(counters_stream, [&](std::string_view block) {
    for (Unpacker in(block); !in.done();) {
      double& value = counters.values_[std::string(in.text())];
      value = in.real();
      constexpr double beyond_any_count = 1e18;
      if (!(value >= 0 && value < beyond_any_count))
        throw Failure("the state is damaged: a counter is out of range");
    }
  });
  return counters;
}

StreamWrite TaskCounters::write() const {
  Bytes block;
  Packer out(block);
  for (const auto& [name, value] : values_) out.text(name).real(value);
  return replace_stream(counters_stream, std::move(block));
}

void TaskCounters::add(const TaskCounters& more) {
  for (const auto& [name, value] : more.values_) values_[name] += value;
}

void TaskCounters::raise_to(const TaskCounters& other) {
  for (const auto& [name, value] : other.values_) values_[name] = std::max(values_[name], value);
}

void TaskCounters::fill(AdminResponse& response) const {
  for_each_counter(response, [&]<class Number>(const std::string& name, Number& number) {
    const auto known = values_.find(name);
    number = known == values_.end() ? Number{0} : static_cast<Number>(known->second);
  });
}

}  // namespace tidegate::cluster
