#include "config/redirect.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/did_you_mean.hpp"
#include "base/failure.hpp"
#include "connectors/file/path_patterns.hpp"
#include "connectors/file/paths.hpp"
#include "formats/input_formats.hpp"
#include "plan/derived_sources.hpp"
#include "plan/destinations.hpp"
#include "plan/finalize_plan.hpp"

namespace tidegate {
namespace {

/// Sets the format of an output's finalized folder. Returns false if it has none.
bool set_folder_format(Plan& plan, std::size_t output, bool is_parquet) {
  const auto found =
      std::ranges::find(plan.finalize, output, [](const auto& table) { return table->output; });
  if (found == plan.finalize.end()) return false;
  FinalizePlan table = **found;
  table.is_parquet = is_parquet;
  *found = std::make_shared<const FinalizePlan>(std::move(table));
  return true;
}

}  // namespace

void redirect_outputs(Plan& plan, const std::string& folder, std::optional<OutputFormat> format) {
  const bool diverts = std::ranges::any_of(plan.triggers, &TriggerPlan::divert_degraded);
  const auto extension_of = [&](const std::string& name) {
    if (name != "decisions" && (name != "diverted" || !diverts)) return ".jsonl";
    return format == OutputFormat::parquet ? ".parquet" : format == OutputFormat::csv ? ".csv" : ".jsonl";
  };
  const auto path_of = [&](const std::string& name) {
    if (name.find('/') != std::string::npos) {
      throw UsageError(
          fmt::format("--out cannot name a file for `{}`: rename the feature without a slash", name));
    }
    std::string path = (std::filesystem::absolute(folder) / (name + extension_of(name))).lexically_normal();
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
  plan.outputs.formats = {format_of_path(plan.outputs.decisions), format_of_path(plan.outputs.diverted)};
  redirect_finalized(plan, folder);
  for (const std::size_t output : {output::decisions, output::diverted}) {
    if (!format || !set_folder_format(plan, output, format == OutputFormat::parquet)) continue;
    if (format == OutputFormat::csv)
      throw UsageError("--format csv: a finalized folder is `jsonl` or `parquet`");
    plan.outputs.formats[output] = OutputFormat::jsonl;
  }
}

const SourcePlan& source_named(const Plan& plan, std::string_view name) {
  const auto source = std::ranges::find(plan.sources, name, &SourcePlan::name);
  if (source != plan.sources.end()) return *source;
  throw UsageError(
      fmt::format("there is no source `{}`; {}", name, did_you_mean(name, names_of(plan.sources))));
}

void redirect_sources(Plan& plan, const std::vector<std::string>& assignments) {
  for (const std::string& assignment : assignments) {
    const std::size_t mark = assignment.find('=');
    if (mark == std::string::npos || mark + 1 == assignment.size())
      throw UsageError(fmt::format("--source: `{}` is not NAME=PATH", assignment));
    const std::string name = assignment.substr(0, mark);
    const auto source = plan.sources.begin() + (&source_named(plan, name) - plan.sources.data());
    if (source->from)
      throw UsageError(fmt::format("the source `{}` is made from a trigger, so it reads nothing", name));
    source->paths = {PipelineFolder("./pipeline").input(assignment.substr(mark + 1))};
    const Format format = format_by_extension(assignment);
    // A file of JSON or Avro may still hold Debezium's messages.
    if (source->format != Format::debezium || format == Format::parquet || format == Format::csv)
      source->format.reset();
    if (source->time.empty() && !source->format)
      throw UsageError(
          fmt::format("the source `{}` needs a `time`, since its replacement has none of its own", name));
    source->kafka.clear();
    // The replacement is the whole input.
    source->history = {};
    for (const std::size_t made :
         descendants_of(plan, static_cast<std::size_t>(source - plan.sources.begin())))
      plan.sources[made].history = {};
    source->schema.reset();
    source->slices.clear();
    source->rolled = source->rolled && has_wildcards(source->paths.front());
  }
}

}  // namespace tidegate
