#include "runtime/repair/task_repairs.hpp"

#include <algorithm>
#include <utility>

#include "base/pack_fields.hpp"
#include "runtime/feed/environment.hpp"
#include "runtime/feed/feeder.hpp"
#include "runtime/repair/repairs.hpp"
#include "runtime/repair/replay_job.hpp"
#include "runtime/repair/slice_repair.hpp"
#include "storage/checkpoint/redeployment.hpp"

namespace tidegate {
namespace {

template <class Request>
bool is_for_slice(const RepairRequest& request, const Request& other) {
  return request.source == other.source && request.slice == other.slice;
}

template <class Coordinators, class Request>
auto* find_coordinator(Coordinators& all, const Request& request) {
  const auto found = std::ranges::find_if(
      all, [&](const RepairCoordinator& one) { return is_for_slice(one.goal().request, request); });
  return found == all.end() ? nullptr : &*found;
}

}  // namespace

TaskRepairs::TaskRepairs(const RepairHost& host, Repairs& repairs, const SavedState* saved)
    : host_(host), repairs_(repairs) {
  if (saved != nullptr)
    saved->read(repair_goals_stream, [&](std::string_view block) { state_ = unpacked<Saved>(block); });
}

RepairReport TaskRepairs::handle(const RepairRequest& request) {
  RepairRequest own_request = request;
  if (!is_query(request.step)) own_request.step = RepairStep::status;
  RepairReport own = repairs_.handle_here(own_request);
  if (host_.topology.options.task != coordinating_task || own.is_usage_error) return own;

  RepairCoordinator* known = find_coordinator(state_.coordinators, request);
  RepairCoordinator first;
  RepairCoordinator& coordinator = known != nullptr ? *known : first;
  try {
    if (request.step == RepairStep::start)
      check_start_flags(request,
                        host_.feeder.sources()[repairs_.source_of(request)].progress.partitions().size());
    if (!is_query(request.step)) {
      coordinator.ask(request);
      if (known == nullptr) state_.coordinators.push_back(first);
      announce(coordinator.goal());
      has_sent_ = false;
      host_.checkpoint();
    }
  } catch (const RepairRefused& refusal) {
    own.refusal = refusal.what();
    own.is_usage_error = dynamic_cast<const RepairUsageError*>(&refusal) != nullptr;
  }
  RepairReport report = coordinator.report();
  if (report.state == RepairState::replaying && own.state == RepairState::replaying) return own;
  report.source = request.source;
  report.slice = request.slice;
  report.watermark = own.watermark;
  report.refusal = std::move(own.refusal);
  report.is_usage_error = own.is_usage_error;
  report.keys = std::move(own.keys);
  return report;
}

bool TaskRepairs::is_pending(const RepairRequest& request) const {
  const RepairCoordinator* coordinator = find_coordinator(state_.coordinators, request);
  return coordinator != nullptr && coordinator->is_pending();
}

void TaskRepairs::announce(const RepairGoal& goal) {
  const Bytes note = packed(RepairNote{.goal = goal});
  for (std::size_t task = 0; task < host_.topology.options.shards; ++task)
    host_.environment.send_note(task, "", note.view());
  is_unsaved_ = has_sent_ = true;
}

void TaskRepairs::receive(std::string_view bytes) {
  auto note = unpacked<RepairNote>(bytes);
  is_unsaved_ = true;
  if (note.goal) take_goal(std::move(*note.goal));
  RepairCoordinator* coordinator =
      note.report ? find_coordinator(state_.coordinators, note.report->report) : nullptr;
  if (note.report && coordinator != nullptr &&
      coordinator->receive(std::move(*note.report), host_.topology.options.shards))
    announce(coordinator->goal());
}

void TaskRepairs::take_goal(RepairGoal goal) {
  const auto known = std::ranges::find_if(
      state_.pursuits, [&](const Pursuit& one) { return is_for_slice(one.goal.request, goal.request); });
  Pursuit& pursuit = known != state_.pursuits.end() ? *known : state_.pursuits.emplace_back();
  if (goal.serial > pursuit.goal.serial) pursuit = {std::move(goal)};
  pursuit.reported = Pursuit::Reported::nothing;
}

void TaskRepairs::step() {
  for (const RepairCoordinator& coordinator : state_.coordinators) {
    if (!has_stepped_ && coordinator.has_open_goal()) announce(coordinator.goal());
  }
  has_stepped_ = true;
  // Goals may come while one is pursued, which an iterator would not survive.
  for (std::size_t next = 0; next != state_.pursuits.size();) {
    Pursuit& pursuit = state_.pursuits[next++];
    if (pursuit.reported != Pursuit::Reported::all) pursue(pursuit);
  }
  // Notes move only with a commit.
  if (std::exchange(has_sent_, false)) host_.checkpoint();
}

void TaskRepairs::pursue(Pursuit& pursuit) {
  const std::uint64_t serial = pursuit.goal.serial;
  std::string refusal = pursuit.refusal;
  try {
    if (refusal.empty() && !take_step(pursuit)) return;
  } catch (const RepairRefused& refused) {
    refusal = refused.what();
  }
  if (pursuit.goal.serial != serial) return;
  pursuit.refusal = refusal;
  TaskRepairReport part{
      host_.topology.options.task.value_or(0), pursuit.goal.serial, {.state = RepairState::discarded}};
  if (const SliceRepair* repair = repairs_.find(pursuit.goal.request)) {
    part.report = repair->report();
    part.hazards = repair->hazards();
  }
  part.report.source = pursuit.goal.request.source;
  part.report.slice = pursuit.goal.request.slice;
  part.report.refusal = pursuit.refusal;
  const auto reported = part.report.writing_store ? Pursuit::Reported::step : Pursuit::Reported::all;
  if (std::exchange(pursuit.reported, reported) == reported) return;
  host_.environment.send_note(coordinating_task, "", packed(RepairNote{.report = std::move(part)}).view());
  is_unsaved_ = has_sent_ = true;
}

bool TaskRepairs::take_step(Pursuit& pursuit) {
  using Kind = RepairGoal::Kind;
  const Kind kind = pursuit.goal.kind;
  SliceRepair* repair = repairs_.find(pursuit.goal.request);
  // The others may have been quicker to finish their writes after a restart.
  if (repair != nullptr && repair->record().report.writing_store && kind != Kind::rollback)
    return kind != Kind::stage && pursuit.has_begun;
  if (!std::exchange(pursuit.has_begun, true) && kind == Kind::stage) {
    is_unsaved_ = true;
    const std::string refusal = repairs_.handle_here(RepairRequest(pursuit.goal.request)).refusal;
    if (!refusal.empty()) throw RepairRefused(refusal);
    return false;
  }
  if (repair == nullptr) return true;
  const RepairState state = repair->record().report.state;
  if (kind == Kind::rollback && state == RepairState::swapped) repair->rollback();
  if (kind >= Kind::rollback && (isolates(state) || (kind == Kind::discard && keeps_replaced_view(state))))
    repair->discard();
  if (kind == Kind::raise_watermarks) repair->raise_watermarks();
  if (kind > Kind::swap) return true;
  if (state == RepairState::replaying || repair->has_untold_versions()) return false;
  if (kind == Kind::check && state == RepairState::ready) repair->check();
  if (kind == Kind::swap && state == RepairState::ready) repair->swap({});
  return true;
}

void TaskRepairs::save(Snapshot& snapshot) {
  if (std::exchange(is_unsaved_, false))
    snapshot.push_back(replace_stream(repair_goals_stream, packed(state_)));
}

}  // namespace tidegate
