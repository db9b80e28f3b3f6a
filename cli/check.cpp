#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "base/count_text.hpp"
#include "base/json.hpp"
#include "base/log.hpp"
#include "cli/check_inputs.hpp"
#include "cli/commands.hpp"
#include "cli/report.hpp"
#include "cli/run_flags.hpp"
#include "cluster/member/join.hpp"
#include "cluster/member/node_directory.hpp"
#include "config/load.hpp"
#include "config/redirect.hpp"
#include "config/warnings.hpp"
#include "connectors/kafka/admission.hpp"
#include "connectors/kafka/client.hpp"
#include "connectors/kafka/settings_check.hpp"
#include "connectors/redis/redis_tls.hpp"
#include "connectors/source_reader.hpp"
#include "runtime/node/lost_starts.hpp"
#include "runtime/node/start_check.hpp"
#include "runtime/upgrade/upgrade.hpp"

namespace tidegate::cli {
namespace {

struct CheckOptions {
  std::string pipeline;
  std::string state;
  std::string out;
  std::optional<OutputFormat> format;
  std::vector<std::string> sources;
  std::string cluster;
  bool json = false;
};

struct CheckResult {
  std::vector<std::string> warnings;
  std::vector<Redeployment::Item> state_items;
  std::string
      refusal;  ///< The error that a start would fail with. A loss of state is in `state_items` instead.

  bool loses_state() const { return std::ranges::any_of(state_items, &Redeployment::Item::loses); }
};

std::string text_report(const Plan& plan, const CheckResult& result) {
  if (!result.refusal.empty()) return plan.file + " would be refused at its start";
  std::string report =
      fmt::format("{} is valid: {}, {}, {}; {}", plan.file, counted(plan.sources.size(), "source"),
                  counted(plan.features.size(), "feature"), counted(plan.triggers.size(), "trigger"),
                  counted(result.warnings.size(), "warning"));
  for (const Redeployment::Item& item : result.state_items) report += "\n" + describe(item);
  if (result.loses_state()) report += fmt::format("\nthe start would be refused without {}", state_loss_flag);
  return report;
}

std::string json_report(const Plan& plan, const CheckResult& result) {
  const auto item_json = [](const Redeployment::Item& item) {
    return Json::object({{"fate", name_of(item.outcome)},
                         {"kind", item.kind},
                         {"name", item.name},
                         {"reason", item.reason},
                         {"loses_state", item.loses}});
  };
  return Json::object({{"pipeline", plan.file},
                       {"valid", result.refusal.empty()},
                       {"sources", plan.sources.size()},
                       {"features", plan.features.size()},
                       {"triggers", plan.triggers.size()},
                       {"warnings", Json::array(result.warnings)},
                       {"state", Json::array(result.state_items, item_json)},
                       {"refusal", Json::string_or_null(result.refusal)}})
      .dump();
}

/// The `--out` folder of the state's last start, told from where its rejects went. Empty if there was none,
/// or if the pipeline names its own place for decisions.
std::string last_out_folder(const Plan& plan, const Manifest& saved) {
  if (plan.outputs.decisions != "-" || !saved.outputs.contains("rejects")) return {};
  const std::filesystem::path rejects = saved.outputs.at("rejects").path;
  return rejects.filename() == "rejects.jsonl" && rejects != plan.outputs.rejects ? rejects.parent_path()
                                                                                  : "";
}

/// Checks the output topics against the state. While a node runs, its topics get ahead of any checkpoint that
/// was read earlier, so a mismatch counts only if the state has not moved on meanwhile.
void check_output_topics(const Plan& plan, const std::string& state, std::optional<SnapshotStore>& store,
                         CheckResult& result) {
  const auto progress = [&] {
    return std::pair(Manifest::read(*store).value_or(Manifest{}).number,
                     kafka::PreparedCheckpoint::exists(*store));
  };
  try {
    kafka::check_admission(plan, store ? &*store : nullptr, state);
  } catch (const RetriableError& error) {
    result.warnings.push_back(fmt::format("the output topics were not checked: {}", error.what()));
  } catch (const Failure&) {
    if (!store) throw;
    const auto before = progress();
    store.emplace(state, SnapshotStore::Access::read);
    if (progress() == before) throw;
  }
}

/// A type that is not known does not make the pipeline invalid, since a replay can find it.
void find_columns_or_fail(Plan& plan, const std::string& state) {
  try {
    find_live_columns(plan, state);
  } catch (const UsageError& lacking) {
    throw Failure(lacking.what());
  }
}

/// Skips a pipeline that reads a topic, since without --state `check` does not ask the brokers.
void warn_of_lacking_types(Plan plan, std::vector<std::string>& warnings) {
  if (std::ranges::any_of(plan.sources, [](const SourcePlan& source) { return !source.kafka.empty(); }))
    return;
  try {
    find_columns_or_fail(plan, "");
  } catch (const Failure& refusal) {
    warnings.push_back(fmt::format("`run` would be refused: {}", refusal.what()));
  }
}

/// A dry run of the start of `run`: it takes the steps that only read, and throws what they throw.
void dry_run_start(Plan plan, const CheckOptions& options, CheckResult& result) {
  std::optional<SnapshotStore> store;
  if (SnapshotStore::exists(options.state)) store.emplace(options.state, SnapshotStore::Access::read);
  if (store) stage_upgrade(*store);
  const std::optional<Manifest> saved = store ? Manifest::read(*store) : std::nullopt;
  if (!saved)
    result.warnings.push_back(options.state + " holds no state yet, so everything starts from the beginning");

  NodeOptions how;
  how.follow = true;
  how.state = options.state;
  how.write_live = true;
  how.gate.durable = true;
  how.named_outputs = destinations_of(plan);
  const std::string out = options.out.empty() && saved ? last_out_folder(plan, *saved) : options.out;
  if (out != options.out) log_info("as at the last start, the outputs are taken to go to --out {}", out);
  std::optional<OutputFormat> format = options.format;
  if (out != options.out && !format && saved->destinations.contains("decisions")) {
    const OutputFormat last = format_of_path(saved->destinations.at("decisions"));
    if (last != OutputFormat::jsonl) format = last;
  }
  if (!out.empty()) redirect_outputs(plan, out, format);
  check_diverted_output(plan);
  find_columns_or_fail(plan, options.state);
  RealDisk disk(false);
  check_start(plan, how, disk, store ? &*store : nullptr);
  if (saved) {
    // A backfill's state goes on with its own range.
    how.gate.from = saved->from;
    how.gate.to = saved->to;
    Manifest marked = *saved;
    mark_lost_starts(plan, marked);
    const Redeployment redeployment = plan_redeployment(plan, how, *store, marked, can_rewind_fully);
    check_saved_inputs(plan, *saved, redeployment);
    if (std::string refusal = redeployment.refusal(); !refusal.empty())
      result.warnings.push_back(std::move(refusal));
    result.state_items = redeployment.items();
  }
  check_output_topics(plan, options.state, store, result);
}

void check(const CheckOptions& options) {
  Plan plan = load_pipeline(options.pipeline, options.sources);
  redirect_sources(plan, options.sources);
  kafka::check_tls_files(plan);
  check_store_certificates(plan);
  Plan redirected = plan;
  if (!options.out.empty()) redirect_outputs(redirected, options.out, options.format);
  CheckResult result{missing_input_warnings(plan)};
  for (std::string& warning : rolled_file_warnings(plan)) result.warnings.push_back(std::move(warning));
  for (std::string& warning : whole_file_warnings(plan)) result.warnings.push_back(std::move(warning));
  for (std::string& warning : pipeline_warnings(redirected)) result.warnings.push_back(std::move(warning));
  try {
    if (!options.cluster.empty() ||
        (!options.state.empty() && cluster::NodeDirectory::exists(options.state))) {
      if (options.cluster.empty())
        log_info("{} is the folder of a cluster's node, so this checks `run --cluster`", options.state);
      check_diverted_output(plan);
      find_columns_or_fail(plan, options.state);
      cluster::check_join(plan, options.state, options.cluster);
    } else if (!options.state.empty()) {
      dry_run_start(plan, options, result);
    } else {
      warn_of_lacking_types(redirected, result.warnings);
    }
  } catch (const Failure& failure) {
    result.refusal = failure.what();
  }
  log_warnings(result.warnings);
  print_report(options.json ? json_report(plan, result) : text_report(plan, result));
  if (!result.refusal.empty()) throw Failure(result.refusal);
}

}  // namespace

void add_check(CLI::App& app) {
  const auto options = std::make_shared<CheckOptions>();
  CLI::App* command = app.add_subcommand("check", "Validate a pipeline, and warn of what will hurt");
  command->add_option("PIPELINE", options->pipeline, "The pipeline file")->required();
  command
      ->add_option("--state", options->state,
                   "Show what a `run` with this state would keep, rebuild, drop or refuse")
      ->type_name("DIR");
  CLI::Option* out =
      command->add_option("--out", options->out, "The --out that it would have")->type_name("DIR");
  add_format_flag(*command, options->format)->needs(out);
  add_source_flag(*command, options->sources);
  command->add_option("--cluster", options->cluster, "The cluster that it would join")
      ->type_name("NAME")
      ->excludes(out);
  add_json_flag(*command, options->json);
  command->footer(
      "Example:\n"
      "  tidegate check pipeline.toml\n\n"
      "Exits with 0 if it is valid, warnings or not, and 2 if not. With --state, it exits with 1 if the "
      "start\n"
      "would be refused for more than a loss of state.");
  command->callback([options] { check(*options); });
}

}  // namespace tidegate::cli
