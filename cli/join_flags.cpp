#include "cli/join_flags.hpp"

#include "base/failure.hpp"
#include "base/json_text.hpp"
#include "base/log.hpp"
#include "cluster/member/join.hpp"
#include "cluster/metadata/definition.hpp"
#include "config/load.hpp"
#include "config/warnings.hpp"
#include "connectors/kafka/settings.hpp"
#include "runtime/flat/prepare.hpp"

namespace tidegate::cli {

CLI::Option* add_tasks_flag(CLI::App& command, std::optional<std::size_t>& tasks) {
  return command.add_option("--tasks", tasks, "How many parts a new cluster has, for good (default 12)")
      ->check(CLI::Range(std::size_t{1}, cluster::max_tasks));
}

namespace {

/// The node keeps its own way to the brokers, and finds files from its own pipeline's folder.
Plan load_applied(const Plan& own, const std::string& state, const std::string& text, bool is_trial) {
  Plan plan = parse_pipeline(text, own.file);
  for (const char* name : {"group.id", "transactional.id"}) {
    const auto value_in = [&](const KafkaPlan& kafka) {
      return kafka.settings.contains(name) ? kafka.settings.at(name) : "";
    };
    if (value_in(plan.kafka) != value_in(own.kafka))
      throw UsageError(fmt::format("`{}` in [kafka] cannot be changed in a cluster", name));
  }
  plan.kafka = own.kafka;
  cluster::check_can_run_in_cluster(plan);
  check_diverted_output(plan);
  const std::vector<std::string> missing = missing_input_warnings(plan);
  if (is_trial && !missing.empty()) throw UsageError(missing.front());
  find_live_columns(plan, state);
  if (!is_trial) register_flat_schemas(plan);
  return plan;
}

}  // namespace

void JoinFlags::add_to(CLI::App& command) {
  constexpr const char* group = "In a cluster";
  CLI::Option* joins = command.add_option("--cluster", cluster, "Join this cluster, or make it")
                           ->type_name("NAME")
                           ->group(group);
  const auto add = [&](const char* flag, std::string& value, const char* type, const char* purpose) {
    command.add_option(flag, value, purpose)->type_name(type)->needs(joins)->group(group);
  };
  add("--name", name, "NAME", "This node's name (default: its advertised address)");
  add_tasks_flag(command, tasks)->needs(joins)->group(group);
  add("--advertise", advertise, "HOST:PORT",
      "Where other nodes reach this one (default: a free port on loopback)");
  add("--bind", bind, "HOST:PORT", "Where to listen for them, if that is elsewhere");
  add("--tls-ca", tls.authority, "FILE",
      "The authorities that sign the nodes' certificates; needed off loopback");
  add("--tls-cert", tls.certificate, "FILE", "This node's certificate");
  add("--tls-key", tls.key, "FILE", "Its key");
}

void JoinFlags::join(const Plan& plan, const RunFlags& run) const {
  if (run.options.state.empty())
    throw UsageError("--cluster needs --state, for the node's copies of its tasks");
  if (!run.out.empty()) throw UsageError("--out writes files, and a cluster writes only to topics");
  if (!name.empty() && !kafka::is_topic_name(name))
    throw UsageError(
        fmt::format("--name: {} may hold only letters, digits, `.`, `_` and `-`", json_string(name)));
  const cluster::JoinOptions options{cluster.value_or(""),
                                     name,
                                     tasks,
                                     cluster::LinkOptions::from_flags(advertise, bind, tls),
                                     run.options,
                                     read_small_file(run.pipeline, "pipeline"),
                                     [&](const std::string& text, bool is_trial) {
                                       return load_applied(plan, run.options.state, text, is_trial);
                                     }};
  const http::Address& bound = options.links.bind;
  if (bound.port != 0 && bound.text() == run.http.address)
    throw UsageError("--listen is for HTTP and --advertise for other nodes, so give each its own port");
  if (run.options.threads > 0)
    log_warning("--threads does nothing in a cluster, where each task has a thread");
  cluster::join(plan, options, [&] { return run.http.listen(); });
}

}  // namespace tidegate::cli
