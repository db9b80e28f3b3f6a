#include "runtime/monitor/monitor.hpp"

#include <thread>

#include "messages/outputs.hpp"
#include "runtime/monitor/admin_dispatcher.hpp"
#include "runtime/monitor/saved_plan.hpp"
#include "runtime/monitor/table_alerts.hpp"

namespace tidegate {
namespace {

using namespace std::chrono_literals;

constexpr const char* alerts_stream = "alerts";

Duration sampling_interval(const MonitoredNode& node) {
  if (node.stopped) return forever;
  const Duration alerts = AlertEvaluator::interval(node.topology.plan);
  // With recorded traffic, sampling more often for an inspector would change when alerts open, and would
  // slow the replay down.
  if (node.topology.options.recorded) return alerts == forever ? Duration{24h} : alerts;
  return node.inspector != nullptr ? std::min<Duration>(alerts, 1s) : alerts;
}

}  // namespace

Monitor::Monitor(MonitoredNode node, const SavedState* saved, const std::vector<std::string>& alert_lines)
    : node_(std::move(node)),
      interval_(sampling_interval(node_)),
      started_(node_.clock.now()),
      next_sample_(started_ + interval_),
      progress_(node_.topology, node_.clock, node_.feeder, node_.shared_status, node_.stores, node_.pipes,
                interval_),
      alerts_(node_.topology, progress_) {
  if (saved != nullptr)
    saved->read(alerts_stream, [&](std::string_view block) { alerts_.log().restore(block); });
  for (const std::string& line : alert_lines) alerts_.log().replay(line);
  // An earlier pipeline may have left alerts open. This one has none, so no later check may come to close
  // them.
  if (!node_.stopped && !node_.topology.plan.alerts) check_alerts();
  if (interval_ != forever) progress_.sample();
  if (node_.inspector == nullptr) return;
  admin_ = std::make_unique<AdminDispatcher>(node_, progress_, alerts_, started_);
  node_.inspector->attach(node_.wake);
}

Monitor::~Monitor() {
  if (node_.inspector != nullptr) node_.inspector->detach();
  if (admin_) admin_->abort();
}

void Monitor::take_new_rules() {
  has_saved_ = false;
  if (admin_) admin_->take_new_rules();
}

void Monitor::step() {
  if (promise_alerts_.is_due(node_.clock.now())) {
    promise_alerts_.check(node_.clock.now(), {node_.clock.date().nanos});
    write_alerts();
  }
  if (next_sample_ == ArrivalTime::max() && !admin_) return;
  const ArrivalTime now = node_.clock.now();
  if (now >= next_sample_) {
    next_sample_ = now + interval_;
    progress_.sample();
    check_alerts();
  }
  if (!admin_) return;
  progress_.count_records();
  admin_->step(now);
}

ArrivalTime Monitor::next_step() const {
  return std::min(
      {next_sample_, promise_alerts_.next_step(), admin_ ? admin_->next_step() : ArrivalTime::max()});
}

void Monitor::finish() {
  if (node_.topology.plan.alerts && node_.feeder.all_ended()) check_alerts();
  if (node_.inspector != nullptr) node_.inspector->detach();
  // A stopped node may never be destroyed, and a caller that still waited for a response would keep the
  // process from ending.
  if (admin_) admin_->flush();
  admin_.reset();
}

void Monitor::check_alerts() {
  const EventTime date{node_.clock.date().nanos};
  // These come first, since `alerts_.check` closes every alert that has not been updated.
  promise_alerts_.check(node_.clock.now(), date);
  if (node_.finalizer != nullptr)
    check_table_alerts(node_.topology, *node_.finalizer, date - (node_.clock.now() - started_), date,
                       alerts_.log());
  alerts_.check(date);
  write_alerts();
}

void Monitor::write_alerts() {
  OutputBatch records = alerts_.log().take_records();
  if (records.empty()) return;
  node_.gate.write(output::alerts, std::move(records));
  if (node_.runs_actors) node_.gate.drain();
}

bool Monitor::should_defer_checkpoint() {
  if (interval_ == forever || node_.runs_actors) return false;
  const SharedStatus& shared_status = node_.shared_status;
  const ArrivalTime now = node_.clock.now();
  const std::uint64_t written = shared_status.written();
  const auto is_stuck = [&] { return shared_status.unwritten() > 0 && shared_status.written() == written; };
  while (is_stuck() && node_.clock.now() < now + deferral_.grace()) std::this_thread::sleep_for(100us);
  return deferral_.decide(now, is_stuck());
}

void Monitor::save(Snapshot& snapshot) {
  const bool is_first = !std::exchange(has_saved_, true);
  if (is_first) snapshot.push_back(save_plan(node_.topology));
  if (is_unsaved() || (is_first && node_.topology.plan.alerts))
    snapshot.push_back(replace_stream(alerts_stream, alerts_.log().save()));
}

}  // namespace tidegate
