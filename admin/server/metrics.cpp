#include "admin/server/metrics.hpp"

#include <prometheus/text_serializer.h>

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <set>

#include "base/terminal_text.hpp"
#include "messages/answers.hpp"
#include "plan/alerts_plan.hpp"

namespace tidegate::http {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;
using prometheus::MetricType;

constexpr double infinity = std::numeric_limits<double>::infinity();

double seconds(Duration span) {
  return span == forever ? infinity : std::chrono::duration<double>(span).count();
}

double seconds_since_1970(EventTime time) {
  return time == EventTime::min() ? -infinity : seconds(Duration{time.nanos});
}

Labels with(Labels labels, std::string name, std::string_view value) {
  labels.push_back({std::move(name), std::string(value)});
  return labels;
}

/// The format has an escape for a newline, and none for any other control character.
std::string label_text(std::string_view value) {
  std::string text;
  for (std::size_t end = value.find('\n'); end != std::string_view::npos; end = value.find('\n')) {
    text.append(printable(value.substr(0, end))).append("\n");
    value.remove_prefix(end + 1);
  }
  return text + printable(value);
}

/// Collects samples into metric families, in the order in which they are first added.
class Exposition {
 public:
  explicit Exposition(bool has_counters) : has_counters_(has_counters) {}

  /// A name that ends in `_total` is a counter's.
  template <class Number>
  void add(std::string_view name, std::string_view help, Labels labels, Number number) {
    const auto value = static_cast<double>(number);
    put(name, help, name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge,
        {.label = std::move(labels), .counter = {value}, .gauge = {value}});
  }

  void put(std::string_view name, std::string_view help, MetricType type, prometheus::ClientMetric sample) {
    if (type != MetricType::Gauge && !has_counters_) return;
    for (auto& label : sample.label) label.value = label_text(label.value);
    // After escaping, two slices may have the same label, and a repeated series would fail the whole scrape.
    if (!written_.emplace(name, sample.label).second) return;
    const auto [place, is_new] = places_.emplace(name, families_.size());
    if (is_new) families_.push_back({std::string("tidegate_").append(name), std::string(help), type});
    families_[place->second].metric.push_back(std::move(sample));
  }

  std::string text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  bool has_counters_;
  std::vector<prometheus::MetricFamily> families_;
  std::map<std::string_view, std::size_t> places_;
  std::set<std::pair<std::string_view, Labels>> written_;
};

void add_health(Exposition& out, const AdminResponse& response) {
  const Health& health = response.health;
  out.add("uptime_seconds", "Time since the node started.", {}, seconds(health.uptime));
  out.add("held_triggers_limit", "Held triggers from which reading slows down.", {},
          health.held_limit == 0 ? infinity : static_cast<double>(health.held_limit));
  constexpr std::string_view pressure = "1 while reading is slowed down for this cause.";
  out.add("backpressure", pressure, {{"cause", "held_triggers"}}, health.at_held_limit);
  out.add("backpressure", pressure, {{"cause", "outputs"}}, health.sink_is_behind);
  out.add("unwritten_bytes", "Output that waits to be written.", {}, health.unwritten_bytes);
  out.add("chunks_in_flight", "Chunks of input that the actors are working on.", {}, health.chunks_under_way);
  out.add("state_bytes", "Size of the state on disk.", {}, health.state_bytes);
  out.add("checkpoints_total", "Checkpoints committed.", {}, health.checkpoints);
  out.add("checkpoint_seconds_total", "Time spent on checkpoints.", {}, seconds(health.checkpoint_time));
  if (!response.checkpoints.empty()) {
    const CheckpointInfo& last = response.checkpoints.front();
    out.add("checkpoint_duration_seconds", "How long the last checkpoint took.", {}, seconds(last.took));
    out.add("checkpoint_age_seconds", "Time since the last checkpoint.", {},
            seconds(response.now - last.taken_at));
  }
  for (const NodeInfo& node : response.nodes) {
    out.add("node_up", "1 if this node of the cluster answers.", {{"node", node.node}}, node.reachable);
    out.add("node_tasks", "Tasks that this node of the cluster runs.", {{"node", node.node}},
            node.tasks.size());
  }
}

void add_source(Exposition& out, const SourceInfo& row, const std::vector<PartitionInfo>& partitions) {
  const Labels labels{{"source", row.source}};
  out.add("records_total", "Usable records read.", labels, row.records);
  out.add("late_records_total", "Records that came behind their watermark.", labels, row.late);
  out.add("rejected_records_total", "Records that could not be used.", labels, row.rejected);
  out.add("duplicate_triggers_total", "Triggers that dedup dropped.", labels, row.duplicates);
  out.add("source_paused", "1 while an operator has paused the source.", labels, row.paused);
  // A glob may match ever more files, so partitions are counted and not named.
  for (const char* state : partition_states) {
    out.add("partitions", "Partitions in this state.", with(labels, "state", state),
            std::count_if(partitions.begin(), partitions.end(), [&](const PartitionInfo& partition) {
              return partition.source == row.source && partition.state == state;
            }));
  }
}

void add_slice(Exposition& out, const SliceInfo& row) {
  const Labels labels{{"feature", row.feature}, {"slice", row.slice}};
  // A time that is still at minus infinity lags infinitely. Leaving its series out would fire no alerting
  // rule.
  const auto lag = [](EventTime time, std::optional<Duration> behind) {
    return time == EventTime::max() ? 0.0 : seconds(behind.value_or(forever));
  };
  out.add("seen_lag_seconds", "How far the newest event time seen is behind the clock.", labels,
          lag(row.seen, row.seen_lag));
  out.add("complete_lag_seconds", "How far the watermark is behind the clock.", labels,
          lag(row.complete, row.complete_lag));
  out.add("published_lag_seconds", "How far the newest time published is behind the clock.", labels,
          lag(row.published, row.published_lag));
  if (row.max_lag)
    out.add("allowed_lag_seconds", "The lag that opens an alert.", labels, seconds(*row.max_lag));
}

void add_alerts(Exposition& out, const std::vector<AlertInfo>& alerts) {
  std::map<std::string, std::size_t> open;
  for (const std::string_view owner : owner_names) open.emplace(owner, 0);
  for (const AlertInfo& row : alerts) {
    if (!row.open) continue;
    ++open[row.owner];
    out.add("alert_open", "Is there, with the value 1, while this freshness alert is open.",
            {{"alert", row.alert},
             {"feature", row.feature},
             {"source", row.source},
             {"slice", row.slice},
             {"owner", row.owner}},
            1);
  }
  for (const auto& [owner, alert_count] : open)
    out.add("open_alerts", "Open freshness alerts that name this owner.", {{"owner", owner}}, alert_count);
}

void add_table(Exposition& out, const FinalizeInfo& row) {
  const Labels labels{{"table", row.table}};
  out.add("finalization_watermark_seconds", "The time, from 1970, up to which the table is final.", labels,
          seconds_since_1970(row.watermark));
  out.add("finalization_late_commits_total", "Commits that added rows behind that time.", labels,
          row.late_commits);
  out.add("finalization_failing", "1 while the table's catalog cannot be used.", labels, !row.fault.empty());
  if (!row.slowest_slice.empty()) {
    out.add("finalization_slowest_slice_seconds", "The watermark of the slice that holds the table back.",
            with(labels, "slice", row.slowest_slice), seconds_since_1970(row.slowest_watermark));
  }
  out.add("finalization_retired_slices", "Slices that no longer count.", labels, row.retired.size());
  out.add("finalization_unwritten_bytes", "Rows that wait for their files.", labels, row.unwritten_bytes);
  out.add("finalization_rescued_rows_total", "Rows with a value that no column takes.", labels,
          row.rescued_rows);
}

void add_memory(Exposition& out, const MemoryInfo& row) {
  if (row.kind != "process") {
    const Labels labels{{"kind", row.kind}, {"name", row.name}};
    out.add("memory_bytes", "An estimate of what its history or held triggers take in memory.", labels,
            row.memory_bytes);
    return out.add("spilled_bytes", "What of them is on disk instead.", labels, row.disk_bytes);
  }
  const Labels labels = row.name.empty() ? Labels{} : Labels{{"node", row.name}};
  out.add("resident_bytes", "What the process has in memory.", labels, row.memory_bytes);
  out.add("memory_limit_bytes", "Its --memory.", labels, row.limit_bytes);
}

void add_trigger(Exposition& out, const TriggerInfo& row) {
  const Labels labels{{"trigger", row.trigger}};
  out.add("decisions_total", "Decisions released.", labels, row.decisions);
  out.add("degraded_decisions_total", "Decisions that were degraded.", labels, row.degraded);
  for (const RuleCount& rule : row.rules)
    out.add("rule_matches_total", "Decisions in which the rule was true.", with(labels, "rule", rule.rule),
            rule.fired);
  out.add("held_triggers", "Triggers that wait.", labels, row.held);
  out.add("oldest_held_seconds", "How long the oldest held trigger has waited.", labels,
          seconds(row.oldest_held));
  out.add("timeout_seconds", "The trigger's timeout.", labels, seconds(row.timeout));
}

void add_need(Exposition& out, const NeedInfo& row) {
  const Labels labels{{"trigger", row.trigger}, {"need", row.need}};
  const auto count = [](const std::vector<std::uint64_t>& counts, std::size_t index) {
    return index < counts.size() ? counts[index] : 0;
  };
  out.add("open_needs", "Held triggers that lack this answer.", labels, row.open);
  for (std::size_t index = 0; index < status_names.size(); ++index) {
    out.add("answers_total", "Answers, by their status.", with(labels, "status", status_names[index]),
            count(row.statuses, index));
  }
  for (std::size_t index = 0; index < wait_names.size(); ++index) {
    out.add("wait_outcomes_total", "Answers, by how the wait ended.", with(labels, "wait", wait_names[index]),
            count(row.waits, index));
  }
  prometheus::ClientMetric::Histogram waits{.sample_sum = row.waited_seconds};
  for (std::size_t index = 0; index <= wait_bounds_ms.size(); ++index) {
    waits.sample_count += count(row.buckets, index);
    const bool is_last = index == wait_bounds_ms.size();
    waits.bucket.push_back(
        {waits.sample_count, is_last ? infinity : seconds(std::chrono::milliseconds{wait_bounds_ms[index]})});
  }
  out.put("wait_seconds", "Time from reading a trigger to this need's answer.", MetricType::Histogram,
          {.label = labels, .histogram = std::move(waits)});
}

}  // namespace

std::string metrics_text(const AdminResponse& response) {
  Exposition out(std::ranges::find(response.notes, incomplete_counters) == response.notes.end());
  out.add("ready", "1 once the node has recovered and caught up.", {}, response.health.ready);
  if (response.fault != AdminResponse::Fault::none) return out.text();
  add_health(out, response);
  add_alerts(out, response.alerts);
  for (const SourceInfo& row : response.sources) add_source(out, row, response.partitions);
  for (const SliceInfo& row : response.slices) add_slice(out, row);
  for (const TriggerInfo& row : response.triggers) add_trigger(out, row);
  for (const NeedInfo& row : response.needs) add_need(out, row);
  for (const MemoryInfo& row : response.memory) add_memory(out, row);
  for (const FinalizeInfo& row : response.finalized) add_table(out, row);
  return out.text();
}

}  // namespace tidegate::http
