#include "config/load.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "base/failure.hpp"
#include "base/json_text.hpp"
#include "base/keys.hpp"
#include "config/sections.hpp"
#include "config/table_reader.hpp"
#include "plan/agreed_settings.hpp"
#include "plan/destinations.hpp"
#include "plan/finalize_plan.hpp"

namespace tidegate {
namespace {

/// The tables under `[sources]`, `[features]` or `[triggers]`. Their names become parts of file names.
const std::vector<Setting>& named_tables(const TableReader& root, std::string_view section) {
  const auto& tables = root.entries(section, fmt::format("[{}.NAME] above each one", section));
  for (const Setting& table : tables) {
    const auto unfit = [](unsigned char byte) { return byte < ' ' || byte == '/'; };
    if (table.name.empty() || std::ranges::any_of(table.name, unfit)) {
      root.errors().add(table.name_location, fmt::format("{} cannot be a name", json_string(table.name)),
                        "use letters, digits, `_` and `-`");
    }
    if (table.kind != Setting::Kind::table) {
      root.errors().add(table.location, fmt::format("`{}` is not a table of settings", table.name),
                        fmt::format("write [{}.NAME] above each one's settings", section));
    }
  }
  return tables;
}

void add_lacking_path(Setting& document, const std::string& assignment) {
  const auto sources = std::ranges::find(document.items, "sources", &Setting::name);
  if (sources == document.items.end()) return;
  for (Setting& source : sources->items) {
    const auto has = [&](const char* name) { return source.find(name) != nullptr; };
    if (assignment.starts_with(source.name + '=') && !has("path") && !has("kafka") && !has("from"))
      source.items.push_back({.name = "path", .kind = Setting::Kind::text, .text = assignment});
  }
}

std::uint64_t digest_without_rules(Setting document) {
  const auto is_of_rules = [](const Setting& item) {
    return item.name == "derive" || item.name == "rules" || item.name == "otherwise";
  };
  for (Setting& section : document.items) {
    if (section.name != "triggers") continue;
    for (Setting& trigger : section.items) std::erase_if(trigger.items, is_of_rules);
  }
  return hash_text(document.json());
}

/// A marker says that its partition lacks nothing, so the time from which that holds has to be known.
void check_finalized_starts(const Setting& document, const Plan& plan, FileErrors& errors) {
  const auto holds_decisions = [](const auto& table) {
    return table->output == output::decisions || table->output == output::diverted;
  };
  if (std::ranges::none_of(plan.finalize, holds_decisions)) return;
  for (const TriggerPlan& trigger : plan.triggers) {
    if (!trigger.starts_at_latest || !trigger.has_output) continue;
    errors.add(document.find("triggers")->find(trigger.name)->find("start")->location,
               "with `latest`, it is not known which partitions of the finalized decisions are whole",
               "give a time");
  }
}

Limits read_limits(const TableReader& root) {
  const TableReader table(root.find("limits"), "[limits]",
                          {"held_triggers", "held_triggers_hard", "slices", "record_bytes"}, root.errors());
  const auto soft = table.positive_integer("held_triggers");
  const auto hard = table.positive_integer("held_triggers_hard");
  Limits limits;
  // If only one limit is set, the other's default is adjusted to fit it.
  limits.held_triggers_hard = hard.value_or(std::max(limits.held_triggers_hard, soft.value_or(0)));
  limits.held_triggers = soft.value_or(std::min(limits.held_triggers, limits.held_triggers_hard));
  if (limits.held_triggers > limits.held_triggers_hard) {
    table.add_error("held_triggers_hard", "`held_triggers_hard` is less than `held_triggers`", "raise it");
  }
  limits.slices = table.positive_integer("slices").value_or(limits.slices);
  limits.record_bytes = table.positive_integer("record_bytes").value_or(limits.record_bytes);
  return limits;
}

}  // namespace

Plan parse_pipeline(std::string_view text, const std::string& file,
                    const std::vector<std::string>& assignments) {
  Setting document = parse_settings(text, file);
  for (const std::string& assignment : assignments) add_lacking_path(document, assignment);
  const PipelineFolder folder(file);
  FileErrors errors(file);
  const TableReader root(
      &document, "the pipeline",
      {"sources", "features", "triggers", "outputs", "kafka", "registry", "limits", "alerts", "finalize"},
      errors);

  Plan plan{.file = file};
  plan.registry = read_registry(root, folder);
  for (const Setting& table : named_tables(root, "sources"))
    plan.sources.push_back(read_source(table, folder, plan.registry, errors));
  const std::vector<Setting>& finalized = named_tables(root, "finalize");
  if (plan.sources.empty() && finalized.empty()) {
    // Nothing else can be checked without a source.
    if (errors.empty()) errors.add({}, "the pipeline has no source", "add a [sources.NAME] table");
    errors.throw_if_any();
  }
  resolve_derived_sources(document, plan, errors);
  for (const Setting& table : named_tables(root, "features")) {
    plan.features.push_back(read_feature(table, plan, folder, errors));
  }
  for (const Setting& table : named_tables(root, "triggers"))
    plan.triggers.push_back(read_trigger(table, plan, errors));
  plan.alerts = read_alerts(named_tables(root, "alerts"), finalized, plan, errors);
  plan.outputs = read_outputs(root, folder, plan);
  for (const Setting& table : finalized) read_finalize(table, document, folder, plan, errors);
  plan.kafka = read_kafka(root, plan);
  plan.limits = read_limits(root);
  errors.throw_if_any();
  check_programs(document, plan, errors);
  errors.throw_if_any();
  complete_derived_sources(document, plan, errors);
  list_named_fields(plan);
  pass_named_fields_to_roots(plan);
  check_message_parts(root, plan);
  check_across_sections(document, plan, errors);
  check_upto_sources(document, plan, errors);
  check_finalized_starts(document, plan, errors);
  errors.throw_if_any();
  plan.version = version_of(plan);
  plan.fixed_settings = digest_without_rules(std::move(document));
  return plan;
}

std::string read_small_file(const std::string& file, std::string_view kind) {
  // Stops early on a data file that was named by mistake.
  constexpr std::size_t max_bytes = std::size_t{16} << 20U;
  std::ifstream in(file, std::ios::binary);
  std::string text;
  std::array<char, 4096> block{};
  while (in && text.size() <= max_bytes) {
    in.read(block.data(), block.size());
    text.append(block.data(), static_cast<std::size_t>(in.gcount()));
  }
  if (text.size() > max_bytes)
    throw UsageError(fmt::format("{}: over 16 MiB is too large for a {}", file, kind));
  if (!in.eof()) {
    throw UsageError(
        fmt::format("{}: cannot read the {}: {}", file, kind, std::generic_category().message(errno)));
  }
  return text;
}

Plan load_pipeline(const std::string& file, const std::vector<std::string>& assignments) {
  return parse_pipeline(read_small_file(file, "pipeline"), file, assignments);
}

}  // namespace tidegate
