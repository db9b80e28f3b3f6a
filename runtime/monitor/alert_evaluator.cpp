#include "runtime/monitor/alert_evaluator.hpp"

#include <fmt/core.h>

#include "base/display_text.hpp"
#include "storage/history/view.hpp"

namespace tidegate {

Duration AlertEvaluator::interval(const Plan& plan) {
  if (!plan.alerts) return forever;
  Duration least = forever;
  for (const AlertRule& rule : plan.alerts->rules) {
    least = std::min({least, rule.defaults.max_lag, rule.defaults.max_silence});
    for (const auto& [slice, own] : rule.slices) least = std::min({least, own.max_lag, own.max_silence});
  }
  for (const FinalizeAlertRule& rule : plan.alerts->tables) least = std::min(least, rule.max_lag);
  return std::clamp<Duration>(least / 60, std::chrono::milliseconds{100}, std::chrono::minutes{1});
}

std::set<std::string> AlertEvaluator::slices_of(std::size_t source, const AlertRule* rule) const {
  std::set<std::string> slices = progress_.slices_of(source);
  if (rule == nullptr || rule->slices.empty()) return slices;
  slices.erase("");
  for (const auto& expected : rule->slices) slices.insert(expected.first);
  return slices;
}

void AlertEvaluator::check(EventTime now) {
  const Plan& plan = topology_.plan;
  for (std::size_t number = 0; topology_.runs_shard(0) && plan.alerts && number < plan.alerts->rules.size();
       ++number) {
    const AlertRule& rule = plan.alerts->rules[number];
    for (const std::string& slice : slices_of(rule.source, &rule)) {
      const SliceProgress view = progress_.of_slice(rule.source, rule.feature, slice, &rule);
      const AlertInfo alert{rule.name, rule.feature ? plan.features[*rule.feature].name : "",
                            plan.sources[rule.source].name, display_key(slice)};
      // The time that a slice may go without a first record counts from the start of each run. A restart must
      // not close an open alert for that reason, so such a slice is also checked as if the run began in 1970.
      SliceProgress since_ever = view;
      if (log_.find({alert.alert, alert.slice}) != nullptr) since_ever.started = EventTime{0};
      const bool by_clock = !topology_.options.backfill;
      auto diagnosis = check_freshness(view, rule.of(slice), by_clock);
      if (!diagnosis) diagnosis = check_freshness(since_ever, rule.of(slice), by_clock);
      log_.update(alert, view, diagnosis, rule.contacts);
    }
  }
  log_.close_unwatched(now);
}

std::vector<const AlertRule*> AlertEvaluator::rules_of(std::size_t feature) const {
  std::vector<const AlertRule*> rules;
  if (!topology_.plan.alerts) return rules;
  for (const AlertRule& rule : topology_.plan.alerts->rules) {
    if (rule.feature ? rule.feature == feature : rule.source == topology_.plan.features[feature].source)
      rules.push_back(&rule);
  }
  std::ranges::stable_partition(rules, [](const AlertRule* rule) { return rule->feature.has_value(); });
  return rules;
}

const AlertRule* AlertEvaluator::rule_of(std::size_t feature) const {
  const std::vector<const AlertRule*> rules = rules_of(feature);
  return rules.empty() ? nullptr : rules.front();
}

void AlertEvaluator::add_slices(std::size_t feature, std::vector<SliceInfo>& rows) const {
  const FeaturePlan& plan = topology_.plan.features[feature];
  const AlertRule* rule = rule_of(feature);
  const std::vector<const AlertRule*> rules = rules_of(feature);
  std::set<std::string> slices = slices_of(plan.source, rule);
  for (const AlertRule* other : rules) slices.merge(slices_of(plan.source, other));
  if (slices.size() > 1) slices.erase("");
  for (const std::string& slice : slices) {
    const SliceProgress view = progress_.of_slice(plan.source, feature, slice, rule);
    // Records from a publisher are published already, so the newest time that it has seen is in its upstream
    // source.
    const EventTime seen = std::max(view.seen, view.upstream_seen.value_or(view.seen));
    SliceInfo row{plan.name,
                  topology_.plan.sources[plan.source].name,
                  display_key(slice),
                  seen,
                  view.complete,
                  view.published,
                  view.lag_of(seen),
                  view.lag_of(view.complete),
                  view.lag_of(view.published)};
    row.held_by = view.slowest_partition;
    for (const AlertRule* one : rules) {
      if (one->of(slice).max_lag < row.max_lag.value_or(forever)) row.max_lag = one->of(slice).max_lag;
      const AlertInfo* open = log_.find({one->name, row.slice});
      if (open != nullptr && row.alert_owner.empty()) row.alert_owner = open->owner;
    }
    rows.push_back(std::move(row));
  }
}

void AlertEvaluator::explain(HeldNeed& need) const {
  if (!need.answer_json.empty() || need.waits_for == "key") return;
  const auto& features = topology_.plan.features;
  const auto plan = std::ranges::find(features, need.feature, &FeaturePlan::name);
  const auto feature = static_cast<std::size_t>(plan - features.begin());
  const AlertRule* rule = rule_of(feature);
  SliceProgress view = progress_.of_slice(plan->source, feature, key_text_of(need.slice), rule);
  need.watermark = view.complete;
  need.partition = view.slowest_partition;
  need.partition_name = view.slowest_name;
  const EventTime last = view_at(*plan, need.read_time).last;
  const bool needs_watermark = need.until == "complete" || need.until == "either";
  if (needs_watermark && view.complete.finite() && view.complete <= last)
    need.short_by = last + Duration{plan->tumble ? 1 : 0} - view.complete;

  view.awaits_watermark = needs_watermark;
  Diagnosis diagnosis = diagnose_lag(view);
  const bool is_read = view.unread_reason.empty() && !view.unreachable;
  if (need.waits_for == "store") {
    diagnosis = {Owner::publisher, "the wait is over, but the store has not yet given the value"};
  } else if (needs_watermark && view.complete > last) {
    need.waits_for = "answer";
    diagnosis = {Owner::tidegate, "the watermark has passed, and the answer is on its way"};
  } else if (need.waits_for == "backlog" && is_read) {
    diagnosis = {Owner::tidegate, "tidegate is reading what the source held when the trigger came"};
  } else if (need.waits_for == "notification" && is_read && view.seen > need.read_time) {
    diagnosis = {Owner::publisher, "later records have arrived, but none for this key"};
  }
  need.owner = owner_names[static_cast<std::size_t>(diagnosis.owner)];
  if (rule != nullptr) need.contact = rule->contacts[static_cast<std::size_t>(diagnosis.owner)];
  need.reason = std::move(diagnosis.reason);
}

}  // namespace tidegate
