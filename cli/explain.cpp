#include <fmt/core.h>
#include <memory>

#include "base/terminal_text.hpp"
#include "cli/commands.hpp"
#include "cli/explain/measure.hpp"
#include "cli/explain/reports.hpp"
#include "cli/report.hpp"
#include "config/load.hpp"
#include "plan/destinations.hpp"
#include "plan/flat_plan.hpp"
#include "runtime/flat/prepare.hpp"

namespace tidegate::cli {
namespace {

struct ExplainOptions {
  std::string pipeline;
  bool json = false;
  bool dot = false;
  bool measure = false;
  bool columns = false;
};

std::string describe_columns(Plan plan) {
  plan.outputs.formats = {OutputFormat::parquet};
  find_flat_columns(plan, TypeSearch::whole_input);
  std::string text;
  for (const auto& [path, type] : flat_table_of(plan, output::decisions)->row.fields())
    text += fmt::format("{}{:<40} {}", text.empty() ? "" : "\n", printable(path), type.spelling());
  return text;
}

void explain(const ExplainOptions& options) {
  const Plan plan = load_pipeline(options.pipeline);
  if (options.columns) return print_report(describe_columns(plan));
  std::vector<PlanStep> steps = steps_of(plan);
  if (options.measure) measure(plan, steps);
  if (options.json) return print_report(steps_as_json(plan.file, steps));
  print_report(options.dot ? steps_as_dot(steps) : steps_as_text(steps));
}

}  // namespace

void add_explain(CLI::App& app) {
  const auto options = std::make_shared<ExplainOptions>();
  CLI::App* command = app.add_subcommand("explain", "Show a pipeline's steps and what each one keeps");
  command->add_option("PIPELINE", options->pipeline, "The pipeline file")->required();
  CLI::Option* json = add_json_flag(*command, options->json);
  CLI::Option* dot = command->add_flag("--dot", options->dot, "Report as a Graphviz graph")->excludes(json);
  CLI::Option* measure =
      command->add_flag("--measure", options->measure,
                        "Run the input as a backfill in a scratch folder, and show rows, state and records");
  command
      ->add_flag("--columns", options->columns,
                 "List the columns and types that a replay gives a flat output")
      ->excludes(json, dot, measure);
  command->footer(
      "Examples:\n"
      "  tidegate explain pipeline.toml --measure\n"
      "  tidegate explain pipeline.toml --dot | dot -Tsvg > plan.svg");
  command->callback([options] { explain(*options); });
}

}  // namespace tidegate::cli
