#include <memory>

#include "base/count_text.hpp"
#include "base/json.hpp"
#include "base/log.hpp"
#include "cli/commands.hpp"
#include "cli/http_flags.hpp"
#include "cli/join_flags.hpp"
#include "cli/report.hpp"
#include "cluster/launch/local_cluster.hpp"
#include "cluster/member/apply.hpp"
#include "config/load.hpp"
#include "storage/checkpoint/redeployment.hpp"

namespace tidegate::cli {
namespace {

struct ClusterFlags {
  std::string pipeline;
  std::string folder;
  cluster::UpOptions up;
  cluster::ApplyRequest apply;
  HttpFlags http;
  bool json = false;

  void report(const cluster::ClusterStatus& status) const {
    print_report(json ? status.json() : status.text());
  }
};

CLI::Option* add_folder(CLI::App& command, ClusterFlags& flags) {
  return command.add_option("--dir", flags.folder, "The folder of the nodes' state and logs")
      ->type_name("DIR");
}

void add_up(CLI::App& parent, const std::shared_ptr<ClusterFlags>& flags) {
  constexpr int most_nodes = 64;
  CLI::App* up =
      parent.add_subcommand("up", "Start the nodes that do not run, and return when all are ready");
  up->add_option("PIPELINE", flags->pipeline, "The pipeline file")->required();
  add_folder(*up, *flags)->required();
  up->add_option("--nodes", flags->up.nodes, "How many (default: as before, or 3)")
      ->check(CLI::Range(1, most_nodes));
  up->add_option("--cluster", flags->up.name,
                 "Its name (default: as before, or `group.id`, or one made from the pipeline)")
      ->type_name("NAME");
  add_tasks_flag(*up, flags->up.tasks);
  up->add_option("--checkpoint-every", flags->up.checkpoint_every,
                 "How often tasks commit (default: as before, or 1s)")
      ->type_name("DURATION");
  up->add_flag(state_loss_flag, flags->up.allow_state_loss,
               "Make a new cluster though it repeats earlier output, or its topics are at risk");
  const auto add_ports = [&](const char* flag, std::vector<std::uint16_t>& ports, const char* purpose) {
    up->add_option(flag, ports, purpose)->delimiter(',')->allow_extra_args(false)->type_name("PORT,...");
  };
  add_ports("--ports", flags->up.ports, "Each node's --listen port (default: as before, or free ones)");
  add_ports("--link-ports", flags->up.link_ports, "The ports at which the nodes reach each other");
  add_json_flag(*up, flags->json);
  up->footer("Example:\n  tidegate cluster up pipeline.toml --nodes 3 --dir cluster");
  up->callback([flags] {
    if (!flags->up.checkpoint_every.empty()) parse_checkpoint_interval(flags->up.checkpoint_every);
    flags->up.folder = flags->folder;
    flags->report(cluster::start_local_cluster(load_pipeline(flags->pipeline), flags->up));
  });
}

void add_status(CLI::App& parent, const std::shared_ptr<ClusterFlags>& flags) {
  CLI::App* status = parent.add_subcommand("status", "List the nodes, with their tasks and lag");
  add_folder(*status, *flags)->excludes(flags->http.add_connect(*status));
  add_json_flag(*status, flags->json);
  status->footer(
      "Examples:\n"
      "  tidegate cluster status --dir cluster\n"
      "  tidegate cluster status --connect 127.0.0.1:9464 --json");
  status->callback([flags] {
    if (flags->folder.empty() && flags->http.address.empty())
      throw UsageError("cluster status needs --dir or --connect");
    flags->report(flags->folder.empty() ? cluster::request_status(flags->http.client())
                                        : cluster::local_status(flags->folder));
  });
}

std::string describe_application(const cluster::ApplyReport& report, bool as_json) {
  if (as_json) {
    const auto item_json = [](const cluster::ApplyReport::Item& item) {
      return Json::object({{"fate", item.fate},
                           {"kind", item.kind},
                           {"name", item.name},
                           {"reason", item.reason},
                           {"loses_state", item.loses_state}});
    };
    return Json::object({{"applied", report.is_applied},
                         {"earlier_version", report.earlier_version},
                         {"version", report.version},
                         {"state", Json::array(report.items, item_json)},
                         {"refusal", Json::string_or_null(report.refusal)}})
        .dump();
  }
  std::string text;
  for (const cluster::ApplyReport::Item& item : report.items) text += item.line + '\n';
  if (report.is_applied) return text + fmt::format("every task runs version {}", report.version);
  return text +
         fmt::format("version {} goes on; version {} would be {}", report.earlier_version, report.version,
                     report.refusal.empty() ? "applied" : fmt::format("refused without {}", state_loss_flag));
}

void add_apply(CLI::App& parent, const std::shared_ptr<ClusterFlags>& flags) {
  CLI::App* apply = parent.add_subcommand("apply", "Change the pipeline of a running cluster");
  apply->add_option("PIPELINE", flags->pipeline, "The new pipeline file")->required();
  add_folder(*apply, *flags)->excludes(flags->http.add_connect(*apply));
  apply->add_flag("--dry-run", flags->apply.is_dry_run, "Only show what would be kept, rebuilt and dropped");
  apply->add_flag(state_loss_flag, flags->apply.allow_state_loss,
                  "Go ahead even if saved state or held triggers are dropped");
  add_json_flag(*apply, flags->json);
  apply->footer("Example:\n  tidegate cluster apply pipeline.toml --dir cluster --dry-run");
  apply->callback([flags] {
    if (flags->folder.empty() && flags->http.address.empty())
      throw UsageError("cluster apply needs --dir or --connect");
    flags->apply.text = read_small_file(flags->pipeline, "pipeline");
    http::NodeClient node = flags->folder.empty()
                                ? flags->http.client()
                                : flags->http.client_of(cluster::find_running_node(flags->folder));
    // The node has its own limit, and giving up here would not stop it.
    node.timeout = {};
    const cluster::ApplyReport report = cluster::request_apply(node, flags->apply);
    print_report(describe_application(report, flags->json));
    if (!report.refusal.empty() && !flags->apply.is_dry_run) throw Failure(report.refusal);
  });
}

void add_down(CLI::App& parent, const std::shared_ptr<ClusterFlags>& flags) {
  CLI::App* down = parent.add_subcommand("down", "Stop the nodes; `up` goes on from where they were");
  add_folder(*down, *flags)->required();
  down->footer("Example:\n  tidegate cluster down --dir cluster");
  down->callback([flags] {
    const std::size_t stopped = cluster::stop_local_cluster(flags->folder);
    log_info("stopped {}", counted(stopped, "node"));
  });
}

}  // namespace

void add_cluster(CLI::App& app) {
  const auto flags = std::make_shared<ClusterFlags>();
  CLI::App* command = app.add_subcommand("cluster", "Launch, list, change or stop a cluster");
  command->require_subcommand(1);
  command->footer("Example:\n  tidegate cluster up pipeline.toml --nodes 3 --dir cluster");
  add_up(*command, flags);
  add_status(*command, flags);
  add_apply(*command, flags);
  add_down(*command, flags);
}

}  // namespace tidegate::cli
