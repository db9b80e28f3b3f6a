#include <fmt/core.h>

#include "config/sections.hpp"
#include "config/table_reader.hpp"
#include "plan/destinations.hpp"

namespace tidegate {

OutputsPlan read_outputs(const TableReader& root, const PipelineFolder& folder, const Plan& plan) {
  const TableReader table(root.find("outputs"), "[outputs]",
                          {"decisions", "diverted", "late", "rejects", "corrections", "alerts", "version"},
                          root.errors());
  const auto read = [&](std::string_view name, std::string& path) {
    const Setting* value = table.find(name);
    if (value == nullptr) return OutputFormat::jsonl;
    if (value->kind != Setting::Kind::table) {
      path = folder.output(table.text(name));
      return format_of_path(path);
    }
    const TableReader target(value, fmt::format("the `{}` output", name), {"path", "kafka", "format"},
                             root.errors());
    path = read_destination(target, folder, R"(give a file, "-" for standard output, or a topic as `kafka`)");
    if (!target.has("kafka") && target.has("format")) {
      target.add_error("format", "only a topic takes a `format`", "end the path in .parquet or .csv");
    } else if (target.one_of("format", {"jsonl", "avro"}) == 1U) {
      if (!plan.registry)
        target.add_error("format", "Avro on a topic needs a schema registry",
                         R"(add [registry] with a `url`)");
      return OutputFormat::avro;
    }
    return format_of_path(path);
  };
  const auto read_lines = [&](std::string_view name, std::string& path) {
    if (read(name, path) == OutputFormat::jsonl) return;
    table.add_error(name,
                    fmt::format("`{}` is written as JSON lines, since only decisions can be flat", name),
                    "end its path in .jsonl, and give it no `format`");
  };
  OutputsPlan outputs;
  outputs.formats = {read("decisions", outputs.decisions), read("diverted", outputs.diverted)};
  read_lines("late", outputs.late);
  read_lines("rejects", outputs.rejects);
  read_lines("corrections", outputs.corrections);
  read_lines("alerts", outputs.alerts);
  outputs.names_version = table.flag("version").value_or(false);
  return outputs;
}

}  // namespace tidegate
