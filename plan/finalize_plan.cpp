#include "plan/finalize_plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "plan/destinations.hpp"

namespace tidegate {

std::optional<EventTime> FinalizeRules::plausible_time(EventTime time, EventTime written) const {
  if (!written.finite()) return time;
  // Even synchronized clocks differ a little.
  constexpr Duration skew = std::chrono::minutes{1};
  if (time > written + max_ahead.value_or(skew)) return std::nullopt;
  return std::min(time, limit_for(written));
}

std::string& destination_of(Plan& plan, std::size_t output) {
  if (output == output::decisions) return plan.outputs.decisions;
  if (output == output::diverted) return plan.outputs.diverted;
  std::optional<PublishPlan>& publication = plan.features.at(output - output::first_feature).publish;
  if (!publication) publication.emplace();
  return publication->path;
}

std::vector<std::size_t> sources_behind(const Plan& plan, std::size_t output) {
  if (output >= output::first_feature) return {plan.features[output - output::first_feature].source};
  std::vector<std::size_t> sources;
  for (const TriggerPlan& trigger : plan.triggers) {
    if (output == output::diverted && !trigger.divert_degraded) continue;
    if (std::ranges::find(sources, trigger.source) == sources.end()) sources.push_back(trigger.source);
  }
  return sources;
}

std::vector<std::size_t> sources_behind(const Plan& plan, const FinalizePlan& table) {
  if (table.output) return sources_behind(plan, *table.output);
  return {table.land.value_or(table.source.value_or(0))};
}

std::size_t landed_output(const Plan& plan, std::size_t table) {
  return output::first_feature + plan.features.size() + table;
}

bool has_readers(const Plan& plan, std::size_t source) {
  return std::ranges::count(plan.features, source, &FeaturePlan::source) > 0 ||
         std::ranges::count(plan.triggers, source, &TriggerPlan::source) > 0;
}

bool writes_catalog(const Plan& plan) {
  return std::ranges::any_of(plan.finalize,
                             [](const auto& table) { return table->is_written() && table->iceberg; });
}

const FeaturePlan* tumble_of(const Plan& plan, std::size_t output) {
  if (output < output::first_feature) return nullptr;
  const FeaturePlan& feature = plan.features[output - output::first_feature];
  return feature.tumble ? &feature : nullptr;
}

bool is_partitioned(const Plan& plan, std::size_t output) {
  return std::ranges::any_of(plan.finalize, [&](const auto& table) {
    return table->output == output && destinations_of(plan)[output].path == table->destination();
  });
}

void redirect_finalized(Plan& plan, const std::string& root) {
  const auto under_root = [&](const std::string& name) -> std::string {
    return root.empty() ? name : (std::filesystem::absolute(root) / name).lexically_normal().string();
  };
  for (auto& shared : plan.finalize) {
    FinalizePlan table = *shared;
    if (table.output) {
      table.folder = under_root(destinations_of(plan)[*table.output].name);
      destination_of(plan, *table.output) = table.folder;
    } else if (table.source || table.land) {
      table.folder = under_root("finalize-" + table.name);
    }
    if (table.is_written()) table.iceberg.reset();
    table.late = under_root(fmt::format("finalize-{}-late.jsonl", table.name));
    shared = std::make_shared<const FinalizePlan>(std::move(table));
  }
}

void detach_written_catalogs(Plan& plan) {
  for (const auto& table : plan.finalize) {
    if (table->output && table->iceberg)
      destination_of(plan, *table->output) = table->output == output::decisions ? "-" : "";
  }
  std::erase_if(plan.finalize, [](const auto& table) { return table->is_written() && table->iceberg; });
}

void detach_catalogs(Plan& plan) {
  detach_written_catalogs(plan);
  std::erase_if(plan.finalize, [](const auto& table) { return table->folder.empty(); });
  for (auto& shared : plan.finalize) {
    FinalizePlan table = *shared;
    table.iceberg.reset();
    shared = std::make_shared<const FinalizePlan>(std::move(table));
  }
}

}  // namespace tidegate
