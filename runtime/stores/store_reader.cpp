#include "runtime/stores/store_reader.hpp"

#include <fmt/format.h>

#include "messages/log.hpp"
#include "messages/time_text.hpp"
#include "runtime/stores/store_rules.hpp"

namespace tidegate {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t batch_size = 512;
/// A need that timed out still gets one read, so even past its deadline the store has this long.
constexpr Duration least_patience = 250ms;
constexpr Duration most_patience = 2s;
constexpr Duration longest_pause = 100ms;

std::string behind_text(const StoredValue& stored, const StoreRead& read) {
  const std::string notified = format_time(read.answer.as_of);
  if (!stored.time.finite()) return fmt::format("it holds no value, but one of {} was notified", notified);
  return fmt::format(
      "it holds a value of {}, but one of {} was notified (if it keeps coarser times, set `precision`)",
      format_time(stored.time), notified);
}

}  // namespace

StoreReader::StoreReader(const Topology& topology, const FeaturePlan& feature, const StorePlan& store,
                         const Clock& clock, Deliver deliver)
    : topology_(topology),
      feature_(feature),
      store_(store),
      clock_(clock),
      deliver_(std::move(deliver)),
      redis_(store),
      layout_(store.layout == StoreLayout::feast
                  ? make_feast_layout(store, feature)
                  : make_plain_layout(store, feature, topology.plan.sources[feature.source])) {
  try {
    redis_.run({}, most_patience);
  } catch (const RedisUnreachable& error) {
    warn(error.what());
  }
  thread_ = std::thread([this] { work(); });
}

StoreReader::~StoreReader() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void StoreReader::submit(StoreRead read) {
  {
    const std::lock_guard lock(mutex_);
    queue_.emplace(clock_.now(), Attempt{std::move(read)});
  }
  changed_.notify_one();
}

void StoreReader::work() {
  for (auto batch = take_due(); !batch.empty(); batch = take_due()) attempt(std::move(batch));
}

std::vector<StoreReader::Attempt> StoreReader::take_due() {
  std::unique_lock lock(mutex_);
  std::vector<Attempt> batch;
  while (!stopping_) {
    const ArrivalTime now = clock_.now();
    while (!queue_.empty() && queue_.begin()->first <= now && batch.size() < batch_size) {
      batch.push_back(std::move(queue_.extract(queue_.begin()).mapped()));
    }
    if (!batch.empty()) break;
    if (queue_.empty()) {
      changed_.wait(lock);
    } else {
      changed_.wait_for(lock, queue_.begin()->first - now);
    }
  }
  return batch;
}

void StoreReader::attempt(std::vector<Attempt> batch) {
  AnswerBatch answers;
  const auto answer = [&](const StoredValue& stored, const StoreRead& read) {
    answers.answers.push_back(
        answer_from(stored, read, feature_, *topology_.needs[read.answer.id.need].plan, answers.bytes));
  };
  std::vector<RedisCommand> commands;
  std::vector<Attempt> sent;
  Duration patience = most_patience;
  for (Attempt& next : batch) {
    RedisCommand command = layout_->read_command(next.read.key);
    if (command.empty()) {
      answer({}, next.read);
      continue;
    }
    patience = std::min(patience, next.read.deadline - clock_.now());
    commands.push_back(std::move(command));
    sent.push_back(std::move(next));
  }

  std::vector<RedisReply> replies;
  try {
    replies = redis_.run(commands, std::max(patience, least_patience));
  } catch (const std::runtime_error& error) {
    warn(error.what());
    for (Attempt& failed : sent) retry_or_give_up(std::move(failed), error.what(), answers);
    give_up_overdue(answers);
  }
  for (std::size_t index = 0; index < replies.size(); ++index) {
    const StoreRead& read = sent[index].read;
    const StoredValue stored = replies[index].error.empty() ? layout_->decode(replies[index])
                                                            : StoredValue{.fault = replies[index].error};
    if (stored.fault.empty() && !is_behind(stored, read.answer.as_of, store_)) {
      answer(stored, read);
      continue;
    }
    const std::string cause = fmt::format("key {:?} in {}: {}", commands[index][1], redis_.name(),
                                          stored.fault.empty() ? behind_text(stored, read) : stored.fault);
    retry_or_give_up(std::move(sent[index]), cause, answers);
  }
  if (!answers.answers.empty()) deliver_(std::move(answers));
}

void StoreReader::retry_or_give_up(Attempt attempt, const std::string& cause, AnswerBatch& answers) {
  const ArrivalTime now = clock_.now();
  if (now >= attempt.read.deadline) {
    warn(cause);
    answers.answers.push_back(unavailable(attempt.read));
    return;
  }
  const ArrivalTime due = std::min(now + attempt.pause, attempt.read.deadline);
  attempt.pause = std::min(2 * attempt.pause, longest_pause);
  const std::lock_guard lock(mutex_);
  queue_.emplace(due, std::move(attempt));
}

/// While the store is down, reads must not queue up for a failure each.
void StoreReader::give_up_overdue(AnswerBatch& answers) {
  const ArrivalTime now = clock_.now();
  const std::lock_guard lock(mutex_);
  // Once a pause will do: the queue may be long, and a refused connection fails at once.
  if (now < next_sweep_) return;
  next_sweep_ = now + longest_pause;
  std::erase_if(queue_, [&](const auto& entry) {
    if (entry.second.read.deadline > now) return false;
    answers.answers.push_back(unavailable(entry.second.read));
    return true;
  });
}

void StoreReader::warn(const std::string& cause) {
  if (clock_.now() < quiet_until_) return;
  quiet_until_ = clock_.now() + 10s;
  log_warning("the store of `{}` is unavailable: {}", feature_.name, cause);
}

}  // namespace tidegate
