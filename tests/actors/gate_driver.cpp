#include "tests/actors/gate_driver.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/failure.hpp"
#include "base/time_text.hpp"
#include "config/load.hpp"
#include "runtime/monitor/request_rules.hpp"
#include "runtime/node/node.hpp"
#include "tests/actors/output_text.hpp"

namespace tidegate::testing {
namespace {

constexpr ArrivalTime clock_start{0};

std::string describe_need(const HeldNeed& need) {
  if (!need.answer_json.empty()) return describe_answer(need.answer_json);
  std::string text = fmt::format("reads at {}, waits for {}", describe_time(need.read_time), need.waits_for);
  if (need.waits_for == "watermark" && need.partition)
    text += fmt::format(" (partition {} is at {})", *need.partition, describe_time(need.watermark));
  return text;
}

}  // namespace

GateDriver::GateDriver(const Variant& variant) : variant_(variant) {
  clock_.advance_to(clock_start);
}

GateDriver::~GateDriver() = default;

void GateDriver::deploy(std::string_view toml, const std::string& file) {
  Plan plan = parse_pipeline(toml, file);
  name_outputs(plan);
  if (node_) stop();
  plan_ = std::move(plan);
  for (const SourcePlan& source : plan_.sources)
    sources_.try_emplace(source.name, std::max<std::size_t>(source.paths.size(), 1));
  start();
}

std::vector<std::string_view> GateDriver::feature_names() const {
  std::vector<std::string_view> names;
  names.reserve(plan_.features.size());
  for (const FeaturePlan& feature : plan_.features) names.emplace_back(feature.name);
  return names;
}

void GateDriver::start() {
  NodeOptions options;
  options.gate.shards = variant_.shards;
  options.gate.always_hold = variant_.always_hold;
  options.scheduling = {.seed = variant_.seed, .any_order = variant_.any_order};
  if (variant_.record_by_record) options.feeder.chunk_bytes = 1;
  options.follow = true;
  options.state = state_.path();
  // A running node prunes when that pays, which depends on its shards and batches. This prunes exactly.
  options.compact_at_stop = true;
  if (variant_.is_inspected) options.inspector = &inspector_;

  Environment environment{clock_, disk_};
  environment.open_source = [this](const SourcePlan& source, ReadOptions reading) {
    return std::make_unique<ScriptedSource>(source, sources_.at(source.name), std::move(reading));
  };
  environment.can_rewind = [](const std::string& /*cursor*/) { return true; };
  environment.simulated = true;
  disk_.attach(0);
  node_ = std::make_unique<Node>(plan_, std::move(options), std::move(environment));
  run();
}

void GateDriver::stop() {
  run();
  node_->stop();
  node_.reset();
}

void GateDriver::add_partition(const std::string& source) {
  run();
  sources_.at(source).emplace_back();
  node_->discover(index_by_name(source, plan_.sources, "source"));
}

void GateDriver::run() {
  node_->step();
}

void GateDriver::advance(Duration span) {
  const ArrivalTime end = clock_.now() + span;
  for (run(); node_->next_step() < end; run()) {
    ensure(node_->next_step() > clock_.now(), "a deadline is due, and nothing comes of it");
    clock_.advance_to(node_->next_step());
  }
  clock_.advance_to(end);
}

void GateDriver::checkpoint() {
  run();
  node_->checkpoint();
}

void GateDriver::restart() {
  stop();
  start();
}

void GateDriver::crash() {
  run();
  disk_.detach();
  node_.reset();
  start();
}

void GateDriver::interrupt() {
  // A start begins the timeouts and the idle periods again, and treats a backlog as that of start-up.
  if (clock_.now() != clock_start) return;
  for (const auto& [source, logs] : sources_) {
    for (const ScriptedLog& log : logs) {
      if (log.readable < log.records.size()) return;
    }
  }
  if (variant_.after_each_step == Variant::Interruption::restart) restart();
  if (variant_.after_each_step == Variant::Interruption::checkpoint_and_crash) {
    checkpoint();
    crash();
  }
}

std::string GateDriver::take_output() {
  std::vector<OutputLine> lines;
  for (const char* output : {"decisions", "diverted", "late", "rejects"}) {
    std::size_t count = 0;
    for_each_line(disk_.files(), output, [&](std::string_view line, const auto& /*origin*/) {
      if (count++ >= lines_taken_[output]) lines.push_back({output, std::string(line)});
    });
    ensure(count >= lines_taken_[output], "an output has lost lines");
    lines_taken_[output] = count;
  }
  return describe_lines(lines);
}

AdminResponse GateDriver::ask(AdminRequest request) {
  // The inspector keeps the callback if the node does not answer.
  const auto response = std::make_shared<std::optional<AdminResponse>>();
  inspector_.submit(std::move(request), [response](AdminResponse given) { *response = std::move(given); });
  run();
  ensure(response->has_value(), "an admin request was not answered");
  if (response->value().fault != AdminResponse::Fault::none) throw Failure(response->value().error);
  return std::move(response->value());
}

std::string GateDriver::describe_horizon(std::string_view feature) const {
  const std::size_t number = index_by_name(feature, plan_.features, "feature");
  return "horizon " + describe_time(node_->feeder().horizons()[number]) + "\n";
}

std::string GateDriver::describe_watermarks(const std::string& source) {
  const AdminResponse response = ask({.kind = AdminRequest::Kind::watermarks, .name = source});
  std::string text;
  for (const PartitionInfo& partition : response.partitions) {
    text += fmt::format("partition {}: {}{}\n", partition.partition, describe_time(partition.watermark),
                        partition.state == "idle" ? ", idle" : "");
  }
  for (const SliceInfo& slice : response.slices) {
    text += fmt::format("{}{}{}: {}\n", slice.feature, slice.slice.empty() ? "" : "/", slice.slice,
                        describe_time(slice.complete));
  }
  return text;
}

std::string GateDriver::describe_held() {
  std::vector<HeldTrigger> held = ask({.kind = AdminRequest::Kind::pending}).held;
  std::ranges::sort(
      held, {}, [](const HeldTrigger& one) { return std::tie(one.trigger, one.partition, one.position); });
  std::string text;
  for (const HeldTrigger& one : held) {
    text +=
        fmt::format("{}/{} {}\n", one.trigger, one.id,
                    one.time_left ? "times out in " + format_duration(*one.time_left) : "has no deadline");
    for (const HeldNeed& need : one.needs) text += fmt::format("  {}: {}\n", need.need, describe_need(need));
  }
  return text;
}

std::string GateDriver::describe_key_actors() {
  std::vector<ActorInfo> actors = ask({.kind = AdminRequest::Kind::actors, .name = "trigger_key"}).actors;
  std::ranges::sort(actors, {}, &ActorInfo::name);
  std::string text;
  for (const ActorInfo& actor : actors) {
    const AdminResponse response = ask({.kind = AdminRequest::Kind::inspect, .name = actor.name});
    const std::vector<Detail>& details = response.actors.at(0).details;
    text += fmt::format("{} holds {}\n", actor.name.substr(actor.kind.size() + 1),
                        details[index_by_name("held", details, "detail")].value);
  }
  return text;
}

std::string GateDriver::describe_rows(const std::string& feature, const std::string& key) {
  std::vector<VersionInfo> rows =
      ask({.kind = AdminRequest::Kind::get, .name = feature, .key = {key}}).value.value().versions;
  std::ranges::sort(rows, {}, &VersionInfo::time);
  std::string times;
  for (const VersionInfo& row : rows) times += (times.empty() ? "rows at " : ", ") + describe_time(row.time);
  return fmt::format("{}: {}\n", key, times.empty() ? "no rows" : times);
}

}  // namespace tidegate::testing
