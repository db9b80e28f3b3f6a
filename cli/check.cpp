#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <iostream>
#include <memory>

#include "cli/commands.hpp"
#include "messages/failure.hpp"
#include "messages/json_text.hpp"
#include "runtime/pipeline/load.hpp"
#include "runtime/pipeline/warnings.hpp"

namespace tidegate::cli {
namespace {

struct CheckOptions {
  std::string pipeline;
  bool json = false;
};

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string text_report(const Plan& plan, const std::vector<std::string>& warnings) {
  return fmt::format("{} is valid: {}, {}, {}; {}", plan.file, counted(plan.sources.size(), "source"),
                     counted(plan.features.size(), "feature"), counted(plan.triggers.size(), "trigger"),
                     counted(warnings.size(), "warning"));
}

std::string json_report(const Plan& plan, const std::vector<std::string>& warnings) {
  std::string list;
  for (const std::string& warning : warnings)
    list.append(list.empty() ? "" : ",").append(json_string(warning));
  return fmt::format(
      R"({{"pipeline":{},"valid":true,"sources":{},"features":{},"triggers":{},"warnings":[{}]}})",
      json_string(plan.file), plan.sources.size(), plan.features.size(), plan.triggers.size(), list);
}

void check(const CheckOptions& options) {
  const Plan plan = load_pipeline(options.pipeline);
  std::vector<std::string> warnings = missing_input_warnings(plan);
  for (std::string& warning : pipeline_warnings(plan)) warnings.push_back(std::move(warning));
  for (const std::string& warning : warnings) spdlog::warn("{}", warning);
  std::cout << (options.json ? json_report(plan, warnings) : text_report(plan, warnings)) << '\n'
            << std::flush;
  if (!std::cout) throw Failure("cannot write the report to standard output");
}

}  // namespace

void add_check(CLI::App& app) {
  const auto options = std::make_shared<CheckOptions>();
  CLI::App* command = app.add_subcommand("check", "Validate a pipeline, and warn of what will hurt");
  command->add_option("PIPELINE", options->pipeline, "The pipeline file")->required();
  command->add_flag("--json", options->json, "Report as one JSON object");
  command->footer(
      "Example:\n  tidegate check pipeline.toml\n\nExits with 0 if it is valid, warnings or not, and 2 if "
      "not.");
  command->callback([options] { check(*options); });
}

}  // namespace tidegate::cli
