#include "runtime/repair/repairs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <thread>

#include "base/display_text.hpp"
#include "base/json_text.hpp"
#include "base/random_id.hpp"
#include "messages/snapshot.hpp"
#include "plan/finalize_plan.hpp"
#include "runtime/repair/request_queue.hpp"
#include "runtime/repair/slice_repair.hpp"
#include "runtime/repair/task_repairs.hpp"

namespace tidegate {
namespace {

std::string slice_text(const RepairRequest& request) {
  return request.slice ? key_text_of(*request.slice) : "";
}

}  // namespace

Repairs::Repairs(RepairHost host, RepairRequestQueue* requests, const SavedState* saved)
    : host_(std::move(host)), requests_(requests), by_source_(host_.topology.plan.sources.size()) {
  host_.run_beside = std::bind_front(&Repairs::run_beside, this);
  host_.checkpoint = [this] {
    if (const std::shared_future<void> commit = host_.start_checkpoint(); commit.valid())
      run_beside([commit] { commit.wait(); });
  };
  for (std::size_t source = 0; saved != nullptr && source < by_source_.size(); ++source) {
    const std::string& name = host_.topology.plan.sources[source].name;
    SourceRepairs records = SourceRepairs::read(*saved, name);
    if (records.slices.empty()) continue;
    const bool same_features =
        records.definitions == SourceRepairs::describe_features(host_.topology.plan, source);
    auto& repairs = by_source_[source];
    for (const RepairRecord& record : records.slices) {
      repairs.push_back(
          std::make_unique<SliceRepair>(host_, source, slice_text(record.request), repairs.size()));
      repairs.back()->restore(record, *saved, same_features);
    }
  }
  if (host_.topology.options.durable && !host_.topology.options.task && !host_.environment.simulated)
    start_epoch(saved);
  if (host_.topology.options.task) task_ = std::make_unique<TaskRepairs>(host_, *this, saved);
  if (requests_ != nullptr) requests_->attach(host_.environment.wake);
}

void Repairs::run_beside(const std::function<void()>& work) {
  if (!is_stepping_ || is_working_ || !host_.environment.take_turn) {
    work();
    return host_.drain();
  }
  std::packaged_task<void()> task(work);
  std::future<void> result = task.get_future();
  const std::jthread worker([&] {
    task();
    host_.environment.wake();
  });
  is_working_ = true;
  // Most work is short, and not worth a turn.
  for (result.wait_for(std::chrono::milliseconds{2});
       result.wait_for(Duration{0}) != std::future_status::ready;)
    host_.environment.take_turn();
  is_working_ = false;
  result.get();
  host_.drain();
}

void Repairs::start_epoch(const SavedState* saved) {
  RepairEpoch& epoch = epoch_.emplace(saved != nullptr ? RepairEpoch::read(*saved) : RepairEpoch{});
  const Plan& plan = host_.topology.plan;
  // A backup from before a repair gets this far only if the user accepted the loss, so it adopts the greater
  // count.
  if (saved != nullptr) epoch.epoch = std::max(epoch.epoch, epoch.newest_copy(plan, *saved).epoch);
  if (epoch.state_id == 0) epoch.state_id = random_id();
  // A crash may have come between a swap's checkpoint and these copies, or the outputs may have moved.
  if (epoch.epoch > 0) epoch.write_copies(plan);
  // The copies must be written before anything of a swap or a rollback is published, as its checkpoint is.
  host_.checkpoint = [this, checkpoint = std::move(host_.checkpoint)] {
    const std::uint64_t before = epoch_->epoch;
    checkpoint();
    if (epoch_->epoch != before) epoch_->write_copies(host_.topology.plan);
  };
}

Repairs::~Repairs() {
  if (requests_ != nullptr) requests_->attach(nullptr);
}

std::size_t Repairs::source_of(const RepairRequest& request) const {
  if (!host_.is_live) throw RepairRefused("only a node that was started with `run` can be repaired");
  const Plan& plan = host_.topology.plan;
  const auto source = std::ranges::find(plan.sources, request.source, &SourcePlan::name);
  const auto number = static_cast<std::size_t>(source - plan.sources.begin());
  const auto lands_it = [&](const auto& table) { return table->land == number; };
  const bool has_features = std::ranges::count(plan.features, number, &FeaturePlan::source) > 0;
  if (!has_features && std::ranges::none_of(plan.finalize, lands_it)) {
    std::set<std::string_view> names;
    for (const auto& table : plan.finalize) {
      if (table->land) names.insert(plan.sources[*table->land].name);
    }
    for (const FeaturePlan& feature : plan.features) names.insert(plan.sources[feature.source].name);
    throw RepairUsageError(fmt::format("no feature has the source {}; those that can be repaired are: {}",
                                       json_string(request.source), fmt::join(names, ", ")));
  }
  if (!has_features && request.step == RepairStep::start && !request.replace)
    throw RepairUsageError(
        fmt::format("`{}` is only landed, so its repair needs --file and --replace", source->name));
  if (source->from)
    throw RepairUsageError(
        fmt::format("`{}` is made from a trigger, so it has no log to repair from; to make its rows again, "
                    "rename one of its features and restart",
                    source->name));
  if (source->slice.empty() && request.slice)
    throw RepairUsageError(
        fmt::format("`{}` has no slices; leave out --slice to repair all of it", source->name));
  if (!source->slice.empty() && !request.slice)
    throw RepairUsageError(
        fmt::format("`{}` has a slice for each `{}`; name one with --slice", source->name, source->slice));
  return number;
}

SliceRepair* Repairs::find(const RepairRequest& request) const {
  for (const auto& repairs : by_source_) {
    for (const auto& repair : repairs) {
      if (repair->scope().plan().name == request.source && repair->scope().slice == slice_text(request))
        return repair.get();
    }
  }
  return nullptr;
}

RepairReport Repairs::handle(const RepairRequest& request) {
  return task_ ? task_->handle(request) : handle_here(request);
}

RepairReport Repairs::handle_here(const RepairRequest& request) {
  RepairReport report;
  SliceRepair* repair = nullptr;
  std::vector<std::unique_ptr<SliceRepair>>* added_to = nullptr;
  try {
    const std::size_t source = source_of(request);
    repair = find(request);
    if (is_working_ && request.step != RepairStep::status)
      throw RepairRefused("a step is under way; try again in a moment");
    if (repair == nullptr && is_working_) return {.source = request.source, .slice = request.slice};
    if (repair == nullptr) {
      added_to = &by_source_[source];
      repair = added_to
                   ->emplace_back(
                       std::make_unique<SliceRepair>(host_, source, slice_text(request), added_to->size()))
                   .get();
    }
    std::vector<KeyComparison> keys = take_step(*repair, request);
    report = repair->report();
    report.keys = std::move(keys);
  } catch (const RepairRefused& refusal) {
    if (repair != nullptr) report = repair->report();
    report.refusal = refusal.what();
    report.is_usage_error = dynamic_cast<const RepairUsageError*>(&refusal) != nullptr;
  }
  if (added_to != nullptr && report.state == RepairState::none) added_to->pop_back();
  report.source = request.source;
  report.slice = request.slice;
  return report;
}

std::vector<KeyComparison> Repairs::take_step(SliceRepair& repair, const RepairRequest& request) {
  if (request.step == RepairStep::start) repair.start(request);
  if (request.step == RepairStep::compare) return repair.compare(request.key);
  if (request.step == RepairStep::diff) return repair.differences();
  if (request.step == RepairStep::swap) repair.swap(request.allow);
  if (request.step == RepairStep::rollback) repair.rollback();
  if (request.step == RepairStep::discard) repair.discard();
  return {};
}

void Repairs::step() {
  if (is_working_) return;
  is_stepping_ = true;
  if (requests_ != nullptr) {
    for (RepairRequestQueue::QueuedRequest& queued : requests_->take())
      queued.reply.set_value(handle(queued.request));
  }
  for (const auto& repairs : by_source_) {
    for (const auto& repair : repairs) repair->step();
  }
  if (task_) task_->step();
  is_stepping_ = false;
}

ArrivalTime Repairs::next_step() const {
  ArrivalTime next = ArrivalTime::max();
  if (is_working_) return next;
  for (const auto& repairs : by_source_) {
    for (const auto& repair : repairs) next = std::min(next, repair->next_step());
  }
  return next;
}

void Repairs::stop(bool for_good) {
  if (requests_ != nullptr) requests_->attach(nullptr);
  for (const auto& repairs : by_source_) {
    for (const auto& repair : repairs) repair->stop(for_good);
  }
}

bool Repairs::isolates(std::size_t source) const {
  return std::ranges::any_of(by_source_[source], &SliceRepair::is_isolated);
}

void Repairs::save(Snapshot& snapshot) {
  for (std::size_t source = 0; source < by_source_.size(); ++source) {
    bool has_changed = false;
    for (const auto& repair : by_source_[source]) {
      has_changed |= repair->save(snapshot);
      if (!repair->take_exchanged() || !epoch_) continue;
      ++epoch_->epoch;
      epoch_unsaved_ = true;
    }
    if (!has_changed) continue;
    SourceRepairs records{SourceRepairs::describe_features(host_.topology.plan, source)};
    for (const auto& repair : by_source_[source]) records.slices.push_back(repair->record());
    snapshot.push_back(records.write(host_.topology.plan.sources[source].name));
  }
  if (task_) task_->save(snapshot);
  if (epoch_ && std::exchange(epoch_unsaved_, false)) snapshot.push_back(epoch_->write());
}

}  // namespace tidegate
