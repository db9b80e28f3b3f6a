#include "runtime/node/start_check.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "connectors/file/input_file.hpp"
#include "connectors/file/path_patterns.hpp"
#include "connectors/kafka/topic_cursor.hpp"
#include "connectors/kafka/transaction_state.hpp"
#include "connectors/output/pipe_outputs.hpp"
#include "plan/derived_sources.hpp"
#include "runtime/checkpoint/output_label.hpp"
#include "runtime/checkpoint/output_recovery.hpp"
#include "runtime/feed/open_source.hpp"
#include "runtime/finalize/finalizer.hpp"
#include "runtime/flat/flat_sink.hpp"
#include "runtime/repair/saved_repairs.hpp"

namespace tidegate {
namespace {

/// A state counts a trigger as decided wherever its decision went. So it refuses a start whose decisions
/// would miss the outputs that it has served so far.
class SavedStateCheck {
 public:
  SavedStateCheck(const Plan& plan, const NodeOptions& options, Disk& disk, const SnapshotStore& store,
                  const Manifest& saved)
      : plan_(plan), options_(options), disk_(disk), store_(store), saved_(saved) {}

  void run() const {
    check_sources();
    check_write_live();
    if (options_.allow_state_loss) return;
    for (std::size_t output = 0; output < destinations_.size(); ++output) check_destination(output);
    check_unwritten();
    check_range();
  }

 private:
  [[noreturn]] void refuse(const std::string& text) const {
    throw Failure(fmt::format("the state in {} {}", store_.directory().string(), text));
  }

  /// Where the pipeline's file sends the output, whatever the command line says.
  const std::string& named(std::size_t output) const {
    return (options_.named_outputs.empty() ? destinations_ : options_.named_outputs)[output].path;
  }

  /// The first version noted only files, so what it wrote to no file may have gone to today's topic.
  bool may_have_gone_to_topic(std::size_t output) const {
    return saved_.destinations.empty() && named(output).starts_with(topic_prefix) &&
           !saved_.outputs.contains(destinations_[output].name) &&
           (plan_.kafka.at_least_once || has_written_live(saved_, store_));
  }

  std::string last_destination(std::size_t output) const {
    const std::string& name = destinations_[output].name;
    if (saved_.destinations.contains(name)) return saved_.destinations.at(name);
    if (!saved_.destinations.empty()) return {};
    if (saved_.outputs.contains(name)) return saved_.outputs.at(name).path;
    return may_have_gone_to_topic(output) ? named(output) : "";
  }

  void check_sources() const {
    for (const SourcePlan& source : plan_.sources) {
      const auto known = saved_.sources.find(source.name);
      if (known == saved_.sources.end() || known->second.cursors.empty()) continue;
      const std::string& cursor = known->second.cursors.front();
      if (source.from || Manifest::is_derived_cursor(cursor)) {
        const std::size_t root = root_source(plan_, static_cast<std::size_t>(&source - plan_.sources.data()));
        if (source.from && cursor == Manifest::derived_cursor(plan_.sources[root].name)) continue;
        refuse(
            fmt::format("cannot go on with the source `{}`: its records came from another log; give the "
                        "source a new name",
                        source.name));
      }
      const bool was_topic = kafka::TopicCursor::is_topic_cursor(cursor);
      if (was_topic == !source.kafka.empty()) continue;
      refuse(fmt::format("cannot go on with the source `{}`: the state is of {}; give the source a new name",
                         source.name, was_topic ? "a topic, not of files" : "files, not of a topic"));
    }
  }

  void check_write_live() const {
    if (options_.write_live || !has_written_live(saved_, store_)) return;
    refuse(
        "has written to a topic, a store or an Iceberg table, which would never get what this replay "
        "decides. Pass --write-live to write there, or replay without --state or with a new one.");
  }

  void check_destination(std::size_t output) const {
    const auto& [name, path] = destinations_[output];
    const std::string before = last_destination(output);
    if (before.empty() || before == "-" || before == path) return;
    const bool is_overridden = before == named(output);
    if (!is_overridden && (output != output::decisions || !strays(before, path))) return;
    refuse(
        fmt::format("writes `{}` to {}, which would never get what this start sends to {}. {}, use another "
                    "state, or pass {} to move the output for good.",
                    name, describe_destination(before), describe_destination(path),
                    before.starts_with(topic_prefix) && !options_.write_live ? "Pass --write-live"
                    : is_overridden                                          ? "Leave out --out"
                                    : "Give the same --out as before",
                    state_loss_flag));
  }

  /// Whether decisions leave a file by what looks like a slip: a forgotten `--out`, or a backfill that is
  /// given a live node's state. A folder that was moved or copied with its state takes its decisions along.
  bool strays(const std::string& before, const std::string& path) const {
    if (path == "-") return true;
    if (options_.follow || !saved_.has_run_live || !disk_.exists(before)) return false;
    return !disk_.exists(path);
  }

  void check_unwritten() const {
    for (const auto& [path, lines] : PipeOutputs::read_unwritten(store_)) {
      if (std::ranges::count(destinations_, path, &Destination::path) > 0) continue;
      refuse(fmt::format(
          "holds lines that {} has not taken yet, and no output goes there now. Start once more with that "
          "output, or pass {} to drop them.",
          describe_destination(path), state_loss_flag));
    }
  }

  void check_range() const {
    const auto is_whole = [](const auto& range) { return !range.from.finite() && !range.to.finite(); };
    if (!is_whole(saved_) || is_whole(options_.gate)) return;
    refuse(fmt::format(
        "decides every trigger, and those outside --from/--to would never get a decision. Backfill without "
        "--state or with a new one, or pass {} to pass them over for good.",
        state_loss_flag));
  }

  const Plan& plan_;
  const NodeOptions& options_;
  Disk& disk_;
  const SnapshotStore& store_;
  const Manifest& saved_;
  std::vector<Destination> destinations_ = destinations_of(plan_);
};

}  // namespace

void check_start(const Plan& plan, const NodeOptions& options, Disk& disk, const SnapshotStore* store) {
  const std::optional<Manifest> saved = store != nullptr ? Manifest::read(*store) : std::nullopt;
  const Manifest* manifest = saved ? &*saved : nullptr;
  if (saved) SavedStateCheck(plan, options, disk, *store, *saved).run();
  const OutputStart outputs{plan,
                            disk,
                            manifest,
                            output_writer(options, saved ? saved->id : ""),
                            options.allow_state_loss,
                            options.overwrite};
  check_outputs(outputs);
  FlatSink::check(outputs, saved ? store : nullptr);
  check_finalized(plan, options.gate, disk, finalizer_start(options, manifest, store));
}

Redeployment plan_redeployment(const Plan& plan, const NodeOptions& options, const SnapshotStore& store,
                               const Manifest& saved, const Redeployment::CanRewind& can_rewind) {
  return {saved, Manifest::describe(plan, options.gate), can_rewind, saved_repairs(store, plan)};
}

void check_saved_inputs(const Plan& plan, const Manifest& saved, const Redeployment& redeployment) {
  for (const SourcePlan& source : plan.sources) {
    const auto known = saved.sources.find(source.name);
    if (known == saved.sources.end() || known->second.cursors.empty() || source.from || reads_pipe(source))
      continue;
    ReadOptions reading{source.follow, true, plan.limits.record_bytes};
    reading.kafka = plan.kafka;
    reading.accepts_lost_start = source.history.until.finite();
    for (const std::string& cursor : known->second.cursors)
      reading.resume.push_back({cursor, redeployment.rewinds(source.name)});
    const auto input = open_source(source, std::move(reading));
    input->discover();
  }
}

void check_diverted_output(const Plan& plan) {
  const auto trigger = std::ranges::find_if(plan.triggers, &TriggerPlan::divert_degraded);
  if (trigger == plan.triggers.end() || !plan.outputs.diverted.empty()) return;
  throw Failure(
      fmt::format("`{}` diverts degraded decisions, but no `diverted` output is set, so they would be lost. "
                  "Set `diverted` in [outputs] (to \"/dev/null\" to drop them), or use --out.",
                  trigger->name));
}

bool has_written_live(const Manifest& saved, const SavedState& state) {
  return saved.has_written_live || saved.writes_stores() || kafka::TransactionState::read(state).has_value();
}

FinalizerStart finalizer_start(const NodeOptions& options, const Manifest* saved, const SavedState* state) {
  return {.state = saved != nullptr ? state : nullptr,
          .manifest = saved,
          .allow_loss = options.allow_state_loss,
          .follow = options.follow,
          .write_live = options.write_live,
          .overwrite = options.overwrite};
}

std::string output_writer(const NodeOptions& options, std::string_view id) {
  if (!options.state.empty()) return OutputLabel::writer_of_state(id);
  return options.follow ? OutputLabel::stateless_run : OutputLabel::stateless_replay;
}

}  // namespace tidegate
