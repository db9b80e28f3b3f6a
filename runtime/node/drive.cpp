#include "runtime/node/drive.hpp"

#include <sched.h>
#include <array>

#include "base/count_text.hpp"
#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/stop_request.hpp"
#include "base/time_text.hpp"
#include "connectors/kafka/settings.hpp"
#include "plan/finalize_plan.hpp"
#include "plan/flat_plan.hpp"
#include "runtime/node/loop.hpp"
#include "runtime/node/node.hpp"
#include "runtime/node/recording.hpp"
#include "runtime/node/waker.hpp"

namespace tidegate {
namespace {

std::size_t usable_cores() {
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof cores, &cores) == 0 ? static_cast<std::size_t>(CPU_COUNT(&cores)) : 1;
}

NodeOptions node_options(const Plan& plan, const RunOptions& options) {
  NodeOptions node{.state = options.state,
                   .allow_state_loss = options.allow_state_loss,
                   .overwrite = options.overwrite,
                   .skip_gaps = options.skip_gaps,
                   .write_live = options.write_live};
  node.inspector = options.inspector;
  node.repair_desk = options.repair_desk;
  node.named_outputs = options.named_outputs;
  node.observe_decisions = options.observe_decisions;
  node.as_run = options.as_run;
  node.gate = {
      .strict = options.strict, .always_hold = options.always_hold, .from = options.from, .to = options.to};
  node.scheduling.threads = options.threads > 0 ? options.threads : usable_cores();
  MemoryRequest memory = options.memory;
  memory.folder = options.state;
  memory.threads = node.scheduling.threads;
  node.gate.memory = make_budget(plan, memory);
  // More shards than keep the threads busy only cut each chunk into more messages. A state keeps its own.
  constexpr std::size_t fewest_shards = 4;
  constexpr std::size_t most_shards = 64;
  node.gate.shards = std::clamp(2 * node.scheduling.threads, fewest_shards, most_shards);
  if (options.chunk_bytes > 0) node.feeder.chunk_bytes = options.chunk_bytes;
  node.feeder.chunks_in_flight =
      options.chunks_in_flight > 0 ? options.chunks_in_flight : 2 + 2 * node.scheduling.threads;
  return node;
}

std::string describe_lateness(const Node& node) {
  constexpr std::uint64_t fewest_records = 1000;
  std::string text;
  for (const auto& [source, counts] : node.lateness()) {
    if (counts.records < fewest_records || counts.late <= counts.records / 2) continue;
    const Duration disorder = counts.greatest_disorder;
    constexpr Duration second = std::chrono::seconds{1};
    const bool is_rounded = disorder > second && disorder < forever - second;
    text += fmt::format(
        "{} of the {} records of the source `{}` were late, so most answers do not count them. {}. ",
        with_commas(counts.late), with_commas(counts.records), source,
        disorder > Duration{0}
            ? fmt::format(
                  "`out_of_order = \"{}\"` would fit it, or none at all in a backfill",
                  format_duration(is_rounded ? std::chrono::ceil<std::chrono::seconds>(disorder) : disorder))
            : "No `out_of_order` would help, since its watermark records run ahead of them");
  }
  return text;
}

RunResult finish(std::unique_ptr<Node> node, const RunOptions& options) {
  RunResult result{.counters = node->stop(),
                   .held = node->feeder().status().held,
                   .interrupted = !node->has_ended(),
                   .read_stores = node->topology().options.reads_stores,
                   .unwritten_lines = node->unwritten_lines(),
                   .lateness = describe_lateness(*node)};
  result.interrupted |= result.unwritten_lines > 0;
  for (const SourceTotals& source : node->feeder().sources()) {
    result.sources.push_back(source.counts);
    result.unusable.push_back(source.counts.rejected > 0 && !source.has_used_records);
  }
  // Kafka's clients, the readers of stores and the writers of tables have threads, which must not outlive
  // `main`.
  const Plan& plan = node->topology().plan;
  const bool has_threads = kafka::has_brokers(plan.kafka) ||
                           std::ranges::any_of(plan.finalize, &FinalizePlan::has_whole_files) ||
                           std::any_of(plan.features.begin(), plan.features.end(), has_stored_values);
  if (options.abandon_node && !has_threads) {
    // Still reachable, so that leak checkers stay quiet.
    static Node* volatile abandoned = nullptr;
    abandoned = node.release();
    static_cast<void>(abandoned);
  }
  return result;
}

void reload_rules(Node& node, const RunOptions& options) {
  const std::string before = node.topology().plan.version;
  try {
    const Plan changed = options.read_again();
    node.take_rules(changed);
    options.on_new_rules(changed);
    log_info("{} is reloaded: the version is {}, after {}", changed.file, changed.version, before);
  } catch (const UsageError& refusal) {
    log_warning("the pipeline is not reloaded, and version {} goes on: {}", before, refusal.what());
  }
}

/// Starts checkpoints ahead of their interval while records wait for one. A cut stops the node, so it spaces
/// them by what they have cost, and a busy node keeps to the interval.
class EarlyCommits {
 public:
  EarlyCommits(Node& node, const RunOptions& options) : node_(node) {
    const Plan& plan = node.topology().plan;
    // Each checkpoint would also add a part to such files.
    const auto is_in_parts = [&](std::size_t output) {
      return format_of(plan, output) == OutputFormat::parquet;
    };
    is_on_ = options.commits_early && node.topology().options.is_live && plan.finalize.empty() &&
             std::ranges::none_of(flat_outputs(plan), is_in_parts);
  }

  /// Returns when to call it again.
  Duration step() {
    if (!is_on_ || !node_.awaits_commit()) return forever;
    const ArrivalTime began = clock_.now();
    if (began < not_before_) return not_before_ - began;
    if (!node_.checkpoint()) return std::chrono::milliseconds{1};
    // One slow cut may be the machine's doing.
    costs_.at(cuts_++ % costs_.size()) = clock_.now() - began;
    not_before_ = began + std::clamp<Duration>(20 * std::ranges::min(costs_), std::chrono::milliseconds{10},
                                               std::chrono::seconds{1});
    return forever;
  }

 private:
  Node& node_;
  WallClock clock_;
  bool is_on_;
  ArrivalTime not_before_;
  std::array<Duration, 3> costs_{};  ///< Of the last cuts.
  std::size_t cuts_ = 0;
};

RunResult drive_on_wall_clock(Plan plan, const RunOptions& options, const NodeOptions& node_settings) {
  const WallClock clock;
  const Waker waker;
  RealDisk disk(!options.state.empty());
  Environment environment{clock, options.disk != nullptr ? *options.disk : disk};
  environment.wake = [&] { waker.wake(); };
  environment.stop_requested = is_stop_requested;
  std::unique_ptr<Node> node;
  IntervalTimer checkpoint(forever);
  environment.take_turn = [&] {
    if (checkpoint.due()) node->checkpoint();
    wait_for_work(
        *node, waker,
        std::min<Duration>({discovery_interval, checkpoint.left(), node->next_step() - clock.now()}));
    node->step();
  };
  node = std::make_unique<Node>(std::move(plan), node_settings, std::move(environment));
  if (node->takes_checkpoints()) checkpoint = IntervalTimer(options.checkpoint_every);
  IntervalTimer discovery(discovery_interval);
  EarlyCommits early_commits(*node, options);
  for (node->step(); !node->has_ended() && !is_stop_requested(); node->step()) {
    // What a checkpoint will hold stays in memory until then, so a fast run does not wait for the interval.
    constexpr std::uint64_t plenty = std::uint64_t{64} << 20U;
    if (checkpoint.due() || (!options.state.empty() && node->unsaved_bytes() >= plenty)) node->checkpoint();
    if (options.read_again && take_reload_request()) reload_rules(*node, options);
    if (discovery.due()) {
      if (options.on_progress) options.on_progress(*node);
      for (std::size_t source = 0; node_settings.follow && source < node->sources().size(); ++source)
        node->discover(source);
    }
    wait_for_work(*node, waker,
                  std::min({early_commits.step(), discovery.left(), checkpoint.left(),
                            node->next_step() - clock.now()}));
  }
  if (options.measures && options.on_progress) options.on_progress(*node);
  return finish(std::move(node), options);
}

RunResult drive_recording(Plan plan, const RunOptions& options) {
  VirtualClock clock;
  const Waker signals;
  RealDisk disk(!options.state.empty());
  Recording recording(clock);
  Environment environment{clock, options.disk != nullptr ? *options.disk : disk};
  environment.stop_requested = is_stop_requested;
  environment.open_source = [&](const SourcePlan& source, ReadOptions reading) {
    return recording.open(source, std::move(reading));
  };
  NodeOptions node_settings = node_options(plan, options);
  node_settings.gate.recorded = true;
  // Every instant reaches every shard, and one thread gains nothing from many. With state they stay, so
  // that `run` can take it over.
  if (options.state.empty()) node_settings.gate.shards = 1;
  node_settings.scheduling = {};
  node_settings.feeder.paced = false;
  auto node = std::make_unique<
      Node>(std::move(plan), node_settings, std::move(environment), [&](ArrivalTime saved) {
    const ArrivalTime start = saved.finite() ? saved : recording.first_arrival();
    if (!start.finite() && recording.next_arrival() != ArrivalTime::max()) {
      log_warning(
          "the first records have no `arrival`, so they count as arriving now; is the field named right?");
    }
    clock.advance_to(start.finite() ? start : WallClock::system_date());
  });

  IntervalTimer checkpoint(options.checkpoint_every);
  IntervalTimer discovery(discovery_interval);
  for (node->step(); !is_stop_requested(); node->step()) {
    while (node->wait_for_sinks() && !is_stop_requested()) {
    }
    const ArrivalTime next_arrival = recording.next_arrival();
    if (next_arrival == ArrivalTime::max() && node->feeder().status().next_deadline == ArrivalTime::max()) {
      node->end_sources();
      break;
    }
    if (node->takes_checkpoints() && checkpoint.due()) node->checkpoint();
    if (options.on_progress && discovery.due()) options.on_progress(*node);
    clock.advance_to(std::min(next_arrival, node->next_step()));
  }
  return finish(std::move(node), options);
}

}  // namespace

bool is_recorded(const Plan& plan) {
  return std::ranges::any_of(plan.sources, [](const SourcePlan& source) { return !source.arrival.empty(); });
}

void fail_if_unusable(const Plan& plan, const RunResult& result) {
  for (std::size_t source = 0; source < plan.sources.size(); ++source) {
    if (result.unusable[source])
      throw Failure("every record of the source `" + plan.sources[source].name + "` was rejected");
  }
}

RunResult replay(Plan plan, const RunOptions& options) {
  if (is_recorded(plan) && !options.measures && !options.as_run)
    return drive_recording(std::move(plan), options);
  NodeOptions node_settings = node_options(plan, options);
  node_settings.gate.backfill = true;
  node_settings.compact_at_stop = options.measures;
  return drive_on_wall_clock(std::move(plan), options, node_settings);
}

RunResult run(Plan plan, const RunOptions& options) {
  NodeOptions node_settings = node_options(plan, options);
  node_settings.follow = node_settings.gate.is_live = true;
  node_settings.gate.publish_watermarks = true;
  node_settings.gate.reads_stores = true;
  return drive_on_wall_clock(std::move(plan), options, node_settings);
}

}  // namespace tidegate
