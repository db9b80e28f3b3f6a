#include "scenarios/cluster/memory_broker.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "plan/destinations.hpp"

namespace tidegate {

MemoryBroker::MemoryBroker(const std::vector<Plan>& plans, std::size_t tasks, const Clock& clock,
                           std::optional<Random> chaos)
    : clock_(clock), chaos_(chaos), disk_(clock, std::nullopt), tasks_(tasks) {
  for (const Plan& plan : plans) {
    auto& outputs = outputs_.emplace_back();
    for (const Destination& to : destinations_of(plan)) {
      if (!to.path.empty() && !writers_.contains(to.path)) writers_[to.path] = disk_.open(to.path);
      outputs.push_back(to.path.empty() ? nullptr : writers_[to.path].get());
    }
  }
}

const MemoryBroker::Stored& MemoryBroker::Partition::at(std::int64_t offset) const {
  ensure(offset >= first, "a task reads what it has had trimmed away");
  return entries[static_cast<std::size_t>(offset - first)];
}

void MemoryBroker::Partition::trim(std::int64_t offset) {
  ensure(offset <= end(), "a task trims past the end of its log");
  for (; first < offset; ++first) entries.pop_front();
}

void MemoryBroker::append(std::size_t task, std::size_t plan,
                          const cluster::TaskLog::Transaction& transaction) {
  disk_.attach(plan);
  for (const SharedOutput& records : transaction.lines) {
    if (auto* writer = outputs_[plan][records->output]) writer->take(records);
  }
  for (std::size_t receiver = 0; receiver < transaction.shuffle_batches.size(); ++receiver) {
    std::deque<Stored>& inbox = tasks_[receiver].inbox.entries;
    for (const Bytes& batch : transaction.shuffle_batches[receiver]) {
      ensure(!batch.empty(), "a shuffle batch is empty");
      ArrivalTime visible_at = clock_.now();
      if (chaos_ && chaos_->chance(0.2))
        visible_at = visible_at + std::chrono::milliseconds{chaos_->pick({50, 300})};
      if (!inbox.empty()) visible_at = std::max(visible_at, inbox.back().visible_at);
      inbox.push_back({std::string(batch.view()), visible_at});
    }
  }
  if (!transaction.change.empty())
    tasks_[task].changes.entries.push_back({std::string(transaction.change.view()), clock_.now()});
}

MemoryBroker::Log::Log(MemoryBroker& broker, std::size_t task, std::size_t plan,
                       std::function<CommitOutcome()> next_outcome)
    : broker_(broker),
      task_(task),
      plan_(plan),
      own_(broker.tasks_[task]),
      epoch_(++own_.epoch),
      next_outcome_(std::move(next_outcome)) {}

void MemoryBroker::Log::fail(const char* cause) {
  has_failed_ = true;
  throw Failure(cause);
}

void MemoryBroker::Log::read_changes(std::int64_t offset, const std::function<void(const Entry&)>& visit) {
  ensure(offset <= own_.changes.end(), "a task's local copy is ahead of its log");
  for (; offset < own_.changes.end(); ++offset) visit({offset + 1, own_.changes.at(offset).bytes});
}

std::optional<cluster::TaskLog::Entry> MemoryBroker::Log::receive() {
  if (read_ < own_.inbox.first && is_fenced()) fail("the task's new owner has trimmed its inbox");
  if (read_ >= own_.inbox.end() || own_.inbox.at(read_).visible_at > broker_.clock_.now())
    return std::nullopt;
  const Stored& stored = own_.inbox.at(read_++);
  return Entry{read_, stored.bytes};
}

std::int64_t MemoryBroker::Log::commit(const Transaction& transaction) {
  if (has_failed_ || is_fenced()) fail("the task has another owner");
  const CommitOutcome outcome = next_outcome_();
  if (outcome == CommitOutcome::is_refused) fail("a commit was refused");
  broker_.append(task_, plan_, transaction);
  if (outcome == CommitOutcome::loses_its_reply) fail("the reply to a commit was lost");
  return own_.changes.end();
}

/// A fenced owner can still trim, as it can in Kafka.
void MemoryBroker::Log::trim(std::int64_t inbox, std::int64_t changes) {
  own_.inbox.trim(inbox);
  own_.changes.trim(changes);
}

ArrivalTime MemoryBroker::Log::next_arrival() const {
  const std::int64_t next = std::max(noticed_, own_.inbox.first);
  return next < own_.inbox.end() ? own_.inbox.at(next).visible_at : ArrivalTime::max();
}

bool MemoryBroker::Log::take_arrivals() {
  const std::int64_t before = noticed_;
  while (next_arrival() <= broker_.clock_.now()) noticed_ = std::max(noticed_, own_.inbox.first) + 1;
  return noticed_ != before;
}

}  // namespace tidegate
