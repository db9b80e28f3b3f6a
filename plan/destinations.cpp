#include "plan/destinations.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/failure.hpp"
#include "connectors/file/paths.hpp"
#include "plan/finalize_plan.hpp"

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

void name_outputs(Plan& plan, const std::function<std::string(const std::string&)>& path_of) {
  plan.outputs = {path_of("decisions"),
                  path_of("diverted"),
                  path_of("late"),
                  path_of("rejects"),
                  plan.outputs.corrections.empty() ? "" : path_of("corrections"),
                  plan.alerts ? path_of("alerts") : ""};
  for (FeaturePlan& feature : plan.features) {
    if (feature.publish) feature.publish->path = path_of("feature-" + feature.name);
  }
}

void redirect_outputs(Plan& plan, const std::string& folder) {
  const auto path_of = [&](const std::string& name) {
    if (name.find('/') != std::string::npos) {
      throw UsageError(
          fmt::format("--out cannot name a file for `{}`: rename the feature without a slash", name));
    }
    std::string path = (std::filesystem::absolute(folder) / (name + ".jsonl")).lexically_normal();
    for (const SourcePlan& source : plan.sources) {
      for (const std::string& pattern : source.paths) {
        if (pattern == "-" || !would_read(pattern, path)) continue;
        throw UsageError(fmt::format(
            "--out would write {}, which the source `{}` reads; choose another folder", path, source.name));
      }
    }
    return path;
  };
  name_outputs(plan, path_of);
  redirect_finalized(plan, folder);
}

}  // namespace tidegate
