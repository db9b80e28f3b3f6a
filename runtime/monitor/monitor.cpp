#include "runtime/monitor/monitor.hpp"

#include <thread>

#include "messages/outputs.hpp"
#include "messages/probe.hpp"
#include "runtime/monitor/key_lookups.hpp"
#include "runtime/monitor/saved_plan.hpp"

namespace tidegate {
namespace {

using namespace std::chrono_literals;

constexpr const char* alerts_stream = "alerts";

Duration interval_of(const Monitor::Parts& parts) {
  if (parts.stopped) return forever;
  const Duration alerts = AlertEvaluator::interval(parts.topology.plan);
  // Looking more often would change when the alerts of recorded traffic open, and its speed.
  if (parts.topology.options.recorded) return alerts == forever ? Duration{24h} : alerts;
  return parts.inspector != nullptr ? std::min<Duration>(alerts, 1s) : alerts;
}

}  // namespace

Monitor::Monitor(Parts parts, const SavedState* saved, const std::vector<std::string>& alert_lines)
    : parts_(std::move(parts)),
      interval_(interval_of(parts_)),
      started_(parts_.clock.now()),
      next_look_(started_ + interval_),
      survey_(parts_.topology, parts_.clock, parts_.feeder, parts_.shared_status, parts_.stores, parts_.pipes,
              interval_),
      alarms_(parts_.topology, survey_) {
  if (saved != nullptr)
    saved->read(alerts_stream, [&](std::string_view block) { alarms_.log().restore(block); });
  for (const std::string& line : alert_lines) alarms_.log().replay(line);
  // No look will come to close what a pipeline with alerts left open.
  if (!parts_.stopped && !parts_.topology.plan.alerts) check_alerts();
  if (interval_ != forever) survey_.look();
  if (parts_.inspector == nullptr) return;
  const auto send = [this](const std::shared_ptr<PendingRequest>& pending, std::size_t feature,
                           std::size_t shard) {
    const std::string name =
        "feature_partition/" + parts_.topology.plan.features[feature].name + "/" + std::to_string(shard);
    probe(pending, [&](std::string_view actor) { return actor == name; });
  };
  look_ups_ =
      std::make_unique<KeyLookups>(parts_.topology, parts_.clock, parts_.feeder, survey_, send, parts_.wake);
  parts_.inspector->attach(parts_.wake);
}

Monitor::~Monitor() {
  if (parts_.inspector != nullptr) parts_.inspector->detach();
  for (const Open& open : open_)
    open.request.reply(AdminResponse::failed(AdminResponse::Fault::unavailable, "the node is stopping"));
  // A probe that is still under way refers to the look-ups' rules.
  if (look_ups_) parts_.gate.drain();
}

void Monitor::step() {
  if (next_look_ == ArrivalTime::max() && !look_ups_) return;
  const ArrivalTime now = parts_.clock.now();
  if (now >= next_look_) {
    next_look_ = now + interval_;
    survey_.look();
    check_alerts();
  }
  if (!look_ups_) return;
  survey_.count_records();
  for (const LiveInspector::Call& request : parts_.inspector->take()) start(request);
  look_ups_->step();
  open_.remove_if([&](Open& open) {
    if (!open.inquest->done && now < open.give_up_at) return false;
    open.request.reply(gather(open));
    return true;
  });
}

ArrivalTime Monitor::next_step() const {
  ArrivalTime next = look_ups_ ? std::min(next_look_, look_ups_->next_step()) : next_look_;
  for (const Open& open : open_) next = std::min(next, open.give_up_at);
  return next;
}

void Monitor::finish() {
  if (parts_.topology.plan.alerts && parts_.feeder.all_ended()) check_alerts();
  if (parts_.inspector != nullptr) parts_.inspector->detach();
  // A node that has stopped may never be destroyed, and whoever still waits would keep the process from
  // ending.
  for (Open& open : std::exchange(open_, {})) open.request.reply(gather(open));
  look_ups_.reset();
}

void Monitor::check_alerts() {
  alarms_.check({parts_.clock.date().nanos});
  Bytes lines = alarms_.log().take_lines();
  if (lines.empty()) return;
  parts_.gate.write(output::alerts, std::move(lines));
  if (parts_.runs_actors) parts_.gate.drain();
}

std::vector<ActorInfo> Monitor::probe(const std::shared_ptr<PendingRequest>& pending,
                                      const std::function<bool(std::string_view)>& choose) {
  pending->started = started_;
  pending->stopped = parts_.stopped;
  // The actors share a count of their own, so the inquest is done when the last of them lets go.
  std::shared_ptr<PendingRequest> shared(pending.get(),
                                         [pending, wake = parts_.wake](PendingRequest* /*same*/) {
                                           pending->done = true;
                                           wake();
                                         });
  std::vector<ActorInfo> asked;
  parts_.gate.probe([&](Probe& probe) {
    if (!choose(probe.name)) return false;
    asked.push_back({probe.name, probe.name.substr(0, probe.name.find('/')), {}, probe.order});
    probe.pending = shared;
    return true;
  });
  shared.reset();
  if (parts_.runs_actors) parts_.gate.drain();
  return asked;
}

bool Monitor::should_defer_checkpoint() {
  if (interval_ == forever || parts_.runs_actors) return false;
  const SharedStatus& shared_status = parts_.shared_status;
  const ArrivalTime now = parts_.clock.now();
  const std::uint64_t written = shared_status.written();
  const auto is_stuck = [&] { return shared_status.unwritten() > 0 && shared_status.written() == written; };
  const Duration patience = put_off_since_ == ArrivalTime::max() ? 250ms : 10ms;
  while (is_stuck() && parts_.clock.now() < now + patience) std::this_thread::sleep_for(100us);
  // An output that is only slow must not keep the state from being saved for good.
  const bool puts_off = is_stuck() && now < put_off_since_ + 90s;
  put_off_since_ = puts_off ? std::min(put_off_since_, now) : ArrivalTime::max();
  return puts_off;
}

void Monitor::save(Snapshot& snapshot) {
  const bool is_first = !std::exchange(has_saved_, true);
  if (is_first) snapshot.push_back(save_plan(parts_.topology));
  if (is_unsaved() || (is_first && parts_.topology.plan.alerts))
    snapshot.push_back(replace_stream(alerts_stream, alarms_.log().save()));
}

}  // namespace tidegate
