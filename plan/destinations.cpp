#include "plan/destinations.hpp"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

namespace tidegate {

std::vector<Destination> destinations_of(const Plan& plan) {
  const OutputsPlan& outputs = plan.outputs;
  std::vector<Destination> all{
      {"decisions", outputs.decisions}, {"diverted", outputs.diverted},       {"late", outputs.late},
      {"rejects", outputs.rejects},     {"corrections", outputs.corrections}, {"alerts", outputs.alerts}};
  for (const FeaturePlan& feature : plan.features) {
    all.push_back({"feature-" + feature.name, feature.publish ? feature.publish->path : ""});
  }
  return all;
}

std::string describe_destination(const std::string& path) {
  if (path.empty()) return "no output";
  if (path.starts_with(topic_prefix)) return fmt::format("the topic `{}`", path.substr(topic_prefix.size()));
  return path == "-" ? "standard output" : path;
}

OutputFormat format_of_path(const std::string& path) {
  const std::string lower = path.starts_with(topic_prefix) ? "" : absl::AsciiStrToLower(path);
  return lower.ends_with(".parquet") ? OutputFormat::parquet
         : lower.ends_with(".csv")   ? OutputFormat::csv
                                     : OutputFormat::jsonl;
}

void name_outputs(Plan& plan, const std::function<std::string(const std::string&)>& path_of) {
  plan.outputs = {path_of("decisions"),
                  path_of("diverted"),
                  path_of("late"),
                  path_of("rejects"),
                  plan.outputs.corrections.empty() ? "" : path_of("corrections"),
                  plan.alerts ? path_of("alerts") : "",
                  {},
                  plan.outputs.names_version};
  for (FeaturePlan& feature : plan.features) {
    if (feature.publish) feature.publish->path = path_of("feature-" + feature.name);
  }
}

void replace_outputs(Plan& plan, OutputsPlan outputs) {
  plan.outputs = std::move(outputs);
  plan.finalize.clear();
  plan.alerts.reset();
  for (FeaturePlan& feature : plan.features) feature.publish.reset();
  for (TriggerPlan& trigger : plan.triggers) trigger.divert_degraded = false;
}

}  // namespace tidegate
