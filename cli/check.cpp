#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "cli/commands.hpp"
#include "cli/report.hpp"
#include "messages/counted.hpp"
#include "messages/json_text.hpp"
#include "messages/log.hpp"
#include "runtime/connectors/source_reader.hpp"
#include "runtime/pipeline/load.hpp"
#include "runtime/pipeline/warnings.hpp"
#include "runtime/state/redeployment.hpp"
#include "storage/snapshot_store.hpp"

namespace tidegate::cli {
namespace {

struct CheckOptions {
  std::string pipeline;
  std::string state;
  bool json = false;
};

std::string text_report(const Plan& plan, const std::vector<std::string>& warnings) {
  return fmt::format("{} is valid: {}, {}, {}; {}", plan.file, counted(plan.sources.size(), "source"),
                     counted(plan.features.size(), "feature"), counted(plan.triggers.size(), "trigger"),
                     counted(warnings.size(), "warning"));
}

std::string json_report(const Plan& plan, const std::vector<std::string>& warnings,
                        const std::vector<Redeployment::Item>& fates) {
  std::vector<std::string> state(fates.size());
  std::ranges::transform(fates, state.begin(), [](const Redeployment::Item& item) {
    return fmt::format(R"({{"fate":"{}","kind":"{}","name":{},"reason":{},"loses_state":{}}})",
                       name_of(item.fate), item.kind, json_string(item.name), json_string(item.reason),
                       item.loses);
  });
  std::vector<std::string> quoted(warnings.size());
  std::ranges::transform(warnings, quoted.begin(), json_string);
  return fmt::format(
      R"({{"pipeline":{},"valid":true,"sources":{},"features":{},"triggers":{},"warnings":[{}],"state":[{}]}})",
      json_string(plan.file), plan.sources.size(), plan.features.size(), plan.triggers.size(),
      fmt::join(quoted, ","), fmt::join(state, ","));
}

std::vector<Redeployment::Item> preview(const Plan& plan, const std::string& state,
                                        std::vector<std::string>& warnings) {
  std::optional<Manifest> saved;
  if (SnapshotStore::exists(state)) saved = Manifest::read(SnapshotStore(state, SnapshotStore::Access::read));
  if (!saved) {
    warnings.push_back(state + " holds no state yet, so everything starts from the beginning");
    return {};
  }
  const Redeployment redeployment(*saved, Manifest::describe(plan, {.from = saved->from, .to = saved->to}),
                                  can_rewind_fully);
  if (std::string refusal = redeployment.refusal(); !refusal.empty()) warnings.push_back(std::move(refusal));
  return redeployment.items();
}

void check(const CheckOptions& options) {
  const Plan plan = load_pipeline(options.pipeline);
  std::vector<std::string> warnings = missing_input_warnings(plan);
  for (std::string& warning : pipeline_warnings(plan)) warnings.push_back(std::move(warning));
  std::vector<Redeployment::Item> fates;
  if (!options.state.empty()) fates = preview(plan, options.state, warnings);
  for (const std::string& warning : warnings) log_warning("{}", warning);
  if (options.json) return print_report(json_report(plan, warnings, fates));
  std::string report = text_report(plan, warnings);
  for (const Redeployment::Item& item : fates) report += "\n" + describe(item);
  print_report(report);
}

}  // namespace

void add_check(CLI::App& app) {
  const auto options = std::make_shared<CheckOptions>();
  CLI::App* command = app.add_subcommand("check", "Validate a pipeline, and warn of what will hurt");
  command->add_option("PIPELINE", options->pipeline, "The pipeline file")->required();
  command
      ->add_option("--state", options->state,
                   "Show what a start with this state would keep, rebuild and drop")
      ->type_name("DIR");
  add_json_flag(*command, options->json);
  command->footer(
      "Example:\n"
      "  tidegate check pipeline.toml\n\n"
      "Exits with 0 if it is valid, warnings or not, and 2 if not.");
  command->callback([options] { check(*options); });
}

}  // namespace tidegate::cli
