#include "runtime/monitor/trials.hpp"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <thread>

#include "actors/trigger/trial.hpp"
#include "base/clock.hpp"
#include "base/retry.hpp"
#include "connectors/redis/store_reader.hpp"
#include "runtime/monitor/request_rules.hpp"

namespace tidegate {
namespace {

/// Every decision is returned as JSON, and goes nowhere else.
Plan plan_for_trials(Plan plan) {
  plan.outputs = {.names_version = plan.outputs.names_version};
  plan.flat.reset();
  plan.finalize.clear();
  for (TriggerPlan& trigger : plan.triggers) {
    trigger.has_output = true;
    trigger.divert_degraded = false;
  }
  return plan;
}

}  // namespace

struct Trials::Pipeline {
  Pipeline(Plan plan, std::size_t number, bool reads_stores)
      : topology(plan_for_trials(std::move(plan)), {.shards = 1, .reads_stores = reads_stores}),
        version(number) {}

  Topology topology;
  std::size_t version;
};

/// Takes one trial at a time.
class Trials::Worker final : TrialAnswers {
 public:
  Worker(Inspector& inspector, std::shared_ptr<const Pipeline> pipeline)
      : inspector_(inspector), pipeline_(std::move(pipeline)), decider_(pipeline_->topology) {}

  const std::shared_ptr<const Pipeline>& pipeline() const { return pipeline_; }

  std::string decide(std::string_view name, std::string_view json, std::optional<Duration> wait,
                     const std::function<bool()>& is_cancelled) {
    const Plan& plan = pipeline_->topology.plan;
    const std::size_t trigger = index_by_name(name, plan.triggers, "trigger");
    began_ = clock_.now();
    deadline_ = began_ + std::min(wait.value_or(plan.triggers[trigger].timeout), longest_wait);
    is_cancelled_ = &is_cancelled;
    const TrialRecord event = decider_.admit(trigger, json, clock_.date());
    std::string line = decider_.decide(trigger, event, /*is_row=*/true, *this);
    // The log may have had the same record by the time of the reads, and a resent record counts once.
    if (decider_.can_be_resent(event.source) && ask({.otherwise = Wait::none, .records = {event}}).total > 0)
      line = decider_.decide(trigger, event, /*is_row=*/false, *this);
    return line;
  }

 private:
  ArrivalTime now() const override { return clock_.now(); }
  ArrivalTime began() const override { return began_; }

  AdminResponse ask(TrialRound round) {
    constexpr Duration least_timeout = std::chrono::seconds{2};
    round.version = pipeline_->version;
    round.waited = now() - began_;
    AdminResponse response = inspector_.ask({.kind = AdminRequest::Kind::trial, .trial = std::move(round)},
                                            std::max(deadline_ - now(), least_timeout));
    if (response.fault != AdminResponse::Fault::none) throw TrialUnavailable(response.error);
    return response;
  }

  std::vector<TrialAnswer> read(TrialRound round) override {
    const Wait given_up = deadline_ == began_ ? Wait::none : Wait::timeout;
    std::vector<TrialAnswer> answers(round.reads.size());
    for (Backoff backoff(std::chrono::microseconds{500}, std::chrono::milliseconds{10});;) {
      if (now() >= deadline_) round.otherwise = given_up;
      for (TrialAnswer& answer : ask(round).trial_answers) answers.at(answer.number) = std::move(answer);
      std::erase_if(round.reads,
                    [&](const TrialRead& one) { return answers[one.number].status != Status::unmet; });
      if (round.reads.empty() || round.otherwise) break;
      if ((*is_cancelled_)()) throw TrialUnavailable("the node is stopping");
      std::this_thread::sleep_for(std::min(backoff.next(), deadline_ - now()));
    }
    // The task that has these keys has not answered.
    for (const TrialRead& one : round.reads)
      answers[one.number] = {one.number, Status::unavailable, given_up};
    return answers;
  }

  AnswerBatch read_stores(std::vector<StoreRead> reads) override {
    const Topology& topology = pipeline_->topology;
    for (StoreRead& read : reads) {
      const std::size_t feature = topology.needs[read.answer.id.need].plan->feature;
      const FeaturePlan& plan = topology.plan.features[feature];
      if (!stores_.contains(feature) && plan.store)
        stores_[feature] = std::make_unique<StoreReader>(
            topology, plan, *plan.store, clock_, [this](const AnswerBatch& batch) { deliver(batch); });
      read.deadline = deadline_;
      stores_.at(feature)->submit(std::move(read));
    }
    std::unique_lock lock(mutex_);
    delivered_.wait(lock, [&] { return fetched_.answers.size() == reads.size(); });
    return std::exchange(fetched_, {});
  }

  void deliver(const AnswerBatch& batch) {
    const std::lock_guard lock(mutex_);
    for (const Answer& answer : batch.answers) fetched_.add(answer, batch.bytes);
    delivered_.notify_one();
  }

  Inspector& inspector_;
  std::shared_ptr<const Pipeline> pipeline_;
  TrialDecider decider_;
  WallClock clock_;
  ArrivalTime began_;
  ArrivalTime deadline_;
  const std::function<bool()>* is_cancelled_ = nullptr;

  std::mutex mutex_;
  std::condition_variable delivered_;
  AnswerBatch fetched_;
  /// By feature. Last, since they have threads.
  std::map<std::size_t, std::unique_ptr<StoreReader>> stores_;
};

Trials::Trials(Inspector& inspector, bool reads_stores)
    : inspector_(inspector), reads_stores_(reads_stores) {}

Trials::~Trials() = default;

void Trials::use(Plan plan, std::size_t version) {
  auto pipeline = std::make_shared<const Pipeline>(std::move(plan), version, reads_stores_);
  const std::lock_guard lock(mutex_);
  pipeline_ = std::move(pipeline);
  idle_.clear();
}

std::unique_ptr<Trials::Worker> Trials::take_worker() {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) {
    std::shared_ptr<const Pipeline> pipeline = pipeline_;
    lock.unlock();
    return std::make_unique<Worker>(inspector_, std::move(pipeline));
  }
  std::unique_ptr<Worker> worker = std::move(idle_.back());
  idle_.pop_back();
  return worker;
}

std::string Trials::decide(std::string_view trigger, std::string_view event, std::optional<Duration> wait,
                           const std::function<bool()>& is_cancelled) {
  // A worker that throws may be left with half a trial, and is not used again.
  std::unique_ptr<Worker> worker = take_worker();
  std::string line = worker->decide(trigger, event, wait, is_cancelled);
  const std::lock_guard lock(mutex_);
  if (worker->pipeline() == pipeline_) idle_.push_back(std::move(worker));
  return line;
}

}  // namespace tidegate
