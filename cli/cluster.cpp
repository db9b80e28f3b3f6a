#include <memory>

#include "base/count_text.hpp"
#include "base/log.hpp"
#include "cli/commands.hpp"
#include "cli/http_flags.hpp"
#include "cli/join_flags.hpp"
#include "cli/report.hpp"
#include "cluster/launch/local_cluster.hpp"
#include "config/load.hpp"
#include "storage/checkpoint/redeployment.hpp"

namespace tidegate::cli {
namespace {

struct ClusterFlags {
  std::string pipeline;
  std::string folder;
  cluster::UpOptions up;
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
  CLI::App* command = app.add_subcommand("cluster", "Launch, list or stop a cluster on this machine");
  command->require_subcommand(1);
  command->footer("Example:\n  tidegate cluster up pipeline.toml --nodes 3 --dir cluster");
  add_up(*command, flags);
  add_status(*command, flags);
  add_down(*command, flags);
}

}  // namespace tidegate::cli
