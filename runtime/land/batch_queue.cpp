#include "runtime/land/batch_queue.hpp"

#include <fmt/format.h>

#include "connectors/iceberg/table_metadata.hpp"

namespace tidegate {

BatchQueue::BatchQueue(const Topology& topology, const FinalizePlan& plan, const Environment& environment,
                       TableReporter& report, const FinalizerStart& start)
    : plan_(plan),
      environment_(environment),
      report_(report),
      follows_(start.follow),
      writer_(topology, plan, environment, report, writer_kind(start, topology.options),
              [this] { return stopping_.load(); }) {}

BatchQueue::~BatchQueue() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void BatchQueue::start(TableClaim claim, std::function<void(std::string)> fail) {
  claim_ = claim;
  if (environment_.simulated) return static_cast<void>(step());
  thread_ = std::thread([this, fail = std::move(fail)] { run(fail); });
}

void BatchQueue::push(std::shared_ptr<const TableBatch> batch) {
  {
    const std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(batch));
  }
  changed_.notify_all();
  while (environment_.simulated && step()) {
  }
}

bool BatchQueue::step() {
  if (!has_resumed_) writer_.resume(claim_);
  has_resumed_ = true;
  std::unique_lock lock(mutex_);
  if (waiting_.empty()) return false;
  const std::shared_ptr<const TableBatch> batch = waiting_.front();
  lock.unlock();
  writer_.write(*batch, claim_);
  lock.lock();
  waiting_.pop_front();
  ++committed_;
  return true;
}

void BatchQueue::run(const std::function<void(std::string)>& fail) {
  using namespace std::chrono_literals;
  constexpr int attempts_in_replay = 8;
  Backoff backoff(50ms, 5s);
  for (int failures = 0; !stopping_;) {
    std::string fault;
    bool is_hopeless = false;
    try {
      if (step()) environment_.wake();
      backoff.reset();
      failures = 0;
    } catch (const iceberg::ConfigError& mismatch) {
      fault = mismatch.what();
      is_hopeless = committed_ == 0 || !follows_;
    } catch (const std::exception& error) {
      fault = error.what();
      is_hopeless = !follows_ && ++failures == attempts_in_replay;
    }
    if (stopping_) return;
    is_hopeless ? fail(fmt::format("[finalize.{}]: {}", plan_.name, fault)) : report_.set_fault(fault);
    std::unique_lock lock(mutex_);
    fault_ = fault;
    has_given_up_ = is_hopeless;
    changed_.notify_all();
    if (is_hopeless) return;
    if (fault.empty()) {
      changed_.wait(lock, [&] { return stopping_ || !waiting_.empty(); });
    } else {
      changed_.wait_for(lock, backoff.next(), [&] { return stopping_.load(); });
    }
  }
}

std::string BatchQueue::drain(Duration patience) {
  Deadline deadline(patience, environment_.stop_requested);
  // A table that answers gets more time than one that fails.
  Deadline last_moment(std::chrono::minutes{1});
  std::unique_lock lock(mutex_);
  while (!waiting_.empty()) {
    if (has_given_up_ || (deadline.has_passed() && (!fault_.empty() || last_moment.has_passed())))
      return fault_.empty() ? "the table does not answer" : fault_;
    changed_.wait_for(lock, std::chrono::milliseconds{50});
  }
  return {};
}

}  // namespace tidegate
