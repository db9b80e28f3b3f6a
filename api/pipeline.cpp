#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <map>

#include "api/pushed_source.hpp"
#include "base/count_text.hpp"
#include "base/failure.hpp"
#include "config/load.hpp"
#include "config/redirect.hpp"
#include "plan/destinations.hpp"
#include "runtime/node/node.hpp"
#include "tidegate/tidegate.hpp"

namespace tidegate {
namespace {

/// Takes the place of the disk. It queues each line with its output's name, until the actors are idle and a
/// callback may run.
class Outbox final : public Disk {
 public:
  bool exists(const std::string& /*path*/) const override { return false; }
  std::unique_ptr<OutputFile> open(const std::string& path) override {
    return std::make_unique<File>(*this, path);
  }

  std::deque<std::pair<std::string, std::string>> lines;

 private:
  class File final : public UnstoredOutput {
   public:
    File(Outbox& outbox, std::string name) : outbox_(outbox), name_(std::move(name)) {}

    void write(std::string_view text) override {
      for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos;
           text.remove_prefix(end + 1)) {
        outbox_.lines.emplace_back(name_, text.substr(0, end));
      }
    }

   private:
    Outbox& outbox_;
    std::string name_;
  };
};

void require_source(const Plan& plan, std::string_view name) {
  if (source_named(plan, name).from)
    throw UsageError(fmt::format("the source `{}` is made from a trigger, so it takes no records", name));
}

}  // namespace

class Pipeline::Parts {
 public:
  Parts(Plan plan, const Options& wanted, OnDecision on_decision, OnOther on_other)
      : on_decision_(std::move(on_decision)),
        on_other_(std::move(on_other)),
        keeps_state_(!wanted.state.empty()) {
    if (!plan.finalize.empty()) throw UsageError(plan.file + ": the library does not run [finalize] tables");
    for (const auto& [name, count] : wanted.partitions) {
      constexpr std::size_t most = 10'000;
      require_source(plan, name);
      if (count == 0 || count > most)
        throw UsageError(fmt::format("the source `{}` must have from 1 to {} partitions", name, most));
    }
    name_outputs(plan);
    for (SourcePlan& source : plan.sources) source.kafka.clear();
    Environment environment{clock_, outbox_};
    environment.open_source = [this, counts = wanted.partitions](const SourcePlan& source,
                                                                 const ReadOptions& options) {
      const std::size_t count = counts.contains(source.name) ? counts.at(source.name)
                                                             : std::max<std::size_t>(source.paths.size(), 1);
      return std::make_unique<PushedSource>(source, options, count, partitions_[source.name]);
    };
    const NodeOptions options{.gate = {.shards = 1, .publish_watermarks = true},
                              .feeder = {.paced = false},
                              .follow = true,
                              .state = wanted.state,
                              .allow_state_loss = wanted.allow_state_loss};
    node_.emplace(std::move(plan), options, std::move(environment));
  }

  ~Parts() {
    const auto is_decision = [](const auto& entry) { return entry.first == "decisions"; };
    const std::size_t lost = (node_ ? node_->feeder().status().held : 0) +
                             static_cast<std::size_t>(std::ranges::count_if(outbox_.lines, is_decision));
    if (lost > 0 && !keeps_state_)
      log_warning("a pipeline is destroyed with {} not delivered; call `finish` first",
                  counted(lost, "decision"));
  }

  PushedPartition& partition(std::string_view source, std::size_t number) {
    require_source(node().topology().plan, source);
    const std::vector<PushedPartition*>& all = partitions_.find(source)->second;
    if (number < all.size()) return *all[number];
    throw UsageError(fmt::format(
        "the source `{}` has no partition {}; say how many it has in `Options::partitions`", source, number));
  }

  void push(std::string_view source, std::string_view json, std::size_t number,
            std::optional<std::int64_t> position) {
    if (has_finished_) throw UsageError("a record was pushed after `finish`");
    if (position && *position < 0) throw UsageError("a position cannot be negative");
    partition(source, number).push(json, position, {node().feeder().date().nanos});
    poll();
  }

  void save() {
    if (!keeps_state_) throw UsageError("`save` needs a directory in `Options::state`");
    poll();
    run([](Node& running) { running.checkpoint_now(); });
  }

  void poll() {
    run([](Node& running) { running.step(); });
  }

  void finish() {
    if (std::exchange(has_finished_, true)) return call_back();
    run([](Node& running) { running.end_sources(); });
  }

  Node& node() {
    if (!node_) throw Failure("the pipeline has failed, and cannot go on: " + failure_);
    return *node_;
  }

 private:
  void run(void (*work)(Node&)) {
    try {
      work(node());
    } catch (const Failure& failure) {
      if (node_) failure_ = failure.what();
      partitions_.clear();
      node_.reset();
      // Decisions made before the failure are still delivered.
      call_back();
      throw;
    }
    call_back();
  }

  /// A line leaves the outbox before its callback runs, since the callback may push records and so re-enter
  /// this function.
  void call_back() {
    while (!outbox_.lines.empty()) {
      auto entry = std::move(outbox_.lines.front());
      outbox_.lines.pop_front();
      try {
        if (entry.first == "decisions") {
          on_decision_(entry.second);
        } else if (on_other_) {
          on_other_(entry.first, entry.second);
        }
      } catch (...) {
        outbox_.lines.push_front(std::move(entry));
        throw;
      }
    }
  }

  OnDecision on_decision_;
  OnOther on_other_;
  bool keeps_state_;
  WallClock clock_;
  Outbox outbox_;
  std::map<std::string, std::vector<PushedPartition*>, std::less<>> partitions_;
  std::optional<Node> node_;
  std::string failure_;
  bool has_finished_ = false;
};

Pipeline::Pipeline(const std::string& file, OnDecision on_decision, OnOther on_other)
    : Pipeline(file, Options(), std::move(on_decision), std::move(on_other)) {}

Pipeline::Pipeline(const std::string& file, const Options& options, OnDecision on_decision, OnOther on_other)
    : parts_(std::make_unique<Parts>(load_pipeline(file), options, std::move(on_decision),
                                     std::move(on_other))) {}
Pipeline::Pipeline(Pipeline&&) noexcept = default;
Pipeline& Pipeline::operator=(Pipeline&&) noexcept = default;
Pipeline::~Pipeline() = default;

void Pipeline::push(std::string_view source, std::string_view json, std::size_t partition) {
  parts_->push(source, json, partition, std::nullopt);
}

void Pipeline::push(std::string_view source, std::string_view json, std::size_t partition,
                    std::int64_t position) {
  parts_->push(source, json, partition, position);
}

std::int64_t Pipeline::position(std::string_view source, std::size_t partition) const {
  return parts_->partition(source, partition).position();
}

void Pipeline::save() {
  parts_->save();
}

void Pipeline::poll() {
  parts_->poll();
}

void Pipeline::finish() {
  parts_->finish();
}

std::size_t Pipeline::held() const {
  return parts_->node().feeder().status().held;
}

}  // namespace tidegate
