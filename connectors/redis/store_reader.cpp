#include "connectors/redis/store_reader.hpp"

#include <fmt/format.h>

#include "base/display_text.hpp"
#include "base/log.hpp"
#include "base/terminal_text.hpp"
#include "base/time_text.hpp"
#include "connectors/redis/store_rules.hpp"

namespace tidegate {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t batch_size = 512;
/// A need that timed out still gets one read, so even past its deadline the store has this long to answer.
constexpr Duration min_read_timeout = 250ms;
constexpr Duration max_read_timeout = 2s;
constexpr Duration longest_pause = 100ms;

std::string behind_text(const StoredValue& stored, const StoreRead& read, const StorePlan& store) {
  const std::string notified = format_time(read.answer.as_of);
  if (!stored.time.finite()) return fmt::format("it holds no value, but one of {} was notified", notified);
  const bool may_be_skipped = store.layout == StoreLayout::feast && store.precision >= 1s &&
                              stored.time == window_start(read.answer.as_of, 1s);
  return fmt::format("it holds a value of {}, but one of {} was notified ({})", format_time(stored.time),
                     notified,
                     may_be_skipped ? "up to 0.58, Feast skips a second write within one second; upgrade it"
                                    : "if it keeps coarser times, set `precision`");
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
                  ? std::make_unique<FeastLayout>(store, feature)
                  : make_plain_layout(store, feature, topology.plan.sources[feature.source])),
      feast_(dynamic_cast<FeastLayout*>(layout_.get())) {
  try {
    redis_.run({}, max_read_timeout);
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
  redis_.cancel();
  thread_.join();
}

void StoreReader::submit(StoreRead read) {
  {
    const std::lock_guard lock(mutex_);
    queue_.emplace(clock_.now(), Attempt{std::move(read), clock_.now(), Backoff(1ms, longest_pause)});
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
  std::vector<StoredValue> values;
  try {
    values = fetch(batch);
  } catch (const std::runtime_error& error) {
    warn(error.what());
    for (Attempt& failed : batch) retry_or_give_up(std::move(failed), error.what(), answers);
    give_up_overdue(answers);
  }
  for (std::size_t index = 0; index < values.size(); ++index) {
    const StoreRead& read = batch[index].read;
    const StoredValue& stored = values[index];
    const bool is_current = stored.fault.empty() && !is_behind(stored, read.answer.as_of, store_);
    if (is_current && stored.mismatch.empty()) {
      answers.answers.push_back(
          answer_from(stored, read, feature_, *topology_.needs[read.answer.id.need].plan, answers.bytes));
    } else if (!stored.mismatch.empty() && (is_current || !stored.time.finite())) {
      warn(error_prefix(read) + stored.mismatch);
      answers.answers.push_back(unavailable(read));
    } else {
      const std::string cause =
          error_prefix(read) + (stored.fault.empty() ? behind_text(stored, read, store_) : stored.fault);
      retry_or_give_up(std::move(batch[index]), cause, answers);
    }
  }
  if (!answers.answers.empty()) deliver_(std::move(answers));
}

std::vector<StoredValue> StoreReader::fetch(const std::vector<Attempt>& batch) {
  std::vector<RedisCommand> commands;
  std::vector<std::size_t> places;
  Duration timeout = max_read_timeout;
  for (std::size_t index = 0; index < batch.size(); ++index) {
    timeout = std::clamp(batch[index].read.deadline - clock_.now(), min_read_timeout, timeout);
    RedisCommand command = layout_->read_command(batch[index].read.key);
    if (command.empty()) continue;
    commands.push_back(std::move(command));
    places.push_back(index);
  }
  const std::vector<RedisReply> replies = redis_.run(commands, timeout);
  std::vector<StoredValue> values(batch.size());
  for (std::size_t index = 0; index < replies.size(); ++index) {
    const RedisReply& reply = replies[index];
    StoredValue& stored = values[places[index]];
    stored = reply.error.empty() ? layout_->decode(reply) : StoredValue{.fault = reply.error};
    if (stored.key.empty()) continue;
    const std::string own = ambiguous_key_parts(store_, split_key(batch[places[index]].read.key));
    if (!own.empty() && own != stored.key) {
      stored.mismatch = fmt::format(
          "its value is that of {}; in `key`, part the fields by a character that "
          "none of them holds",
          stored.key);
    }
  }
  if (feast_ == nullptr || feast_->is_confirmed()) return values;

  const auto is_absent = [](const StoredValue& stored) {
    return stored.values.empty() && stored.fault.empty();
  };
  std::vector<std::string_view> absent;
  for (std::size_t index = 0; index < batch.size(); ++index) {
    if (is_absent(values[index])) absent.push_back(batch[index].read.key);
  }
  check_feast_settings(absent, timeout);
  for (StoredValue& stored : values) {
    if (is_absent(stored)) stored.mismatch = feast_->suspected_mismatch();
  }
  return values;
}

/// Under a wrong setting every entity is absent. So until an entity has been found, this looks for the absent
/// ones under other key types, and inspects a sample of what Feast has written.
void StoreReader::check_feast_settings(const std::vector<std::string_view>& absent, Duration timeout) {
  const auto checked = [&](std::vector<RedisReply> replies) {
    for (const RedisReply& reply : replies) {
      if (is_retriable(reply.error)) throw RedisUnreachable(redis_.name() + ": " + reply.error);
    }
    return replies;
  };
  std::vector<RedisCommand> commands;
  for (const std::string_view key : absent) {
    for (std::string& other : feast_->keys_of_any_type(key)) commands.push_back({"HKEYS", std::move(other)});
  }
  const bool scans = clock_.now() >= next_scan_;
  if (scans) {
    const auto scan = [&](std::size_t master) {
      if (master == scan_cursors_.size()) scan_cursors_.emplace_back("0");
      return RedisCommand{
          "SCAN", scan_cursors_[master], "MATCH", std::string(FeastLayout::key_pattern), "COUNT", "1000"};
    };
    const std::vector<RedisReply> pages = checked(redis_.run_on_masters(scan, timeout));
    for (std::size_t master = 0; master < pages.size(); ++master) {
      const RedisReply& page = pages[master];
      // A user who may not scan gets an error, with no cursor.
      scan_cursors_[master] = page.arrays.empty() ? "0" : page.text();
      if (page.arrays.empty()) continue;
      for (const auto& key : page.arrays.front().values) commands.push_back({"HKEYS", key.value_or("")});
    }
  }
  const std::vector<RedisReply> replies = checked(redis_.run(commands, timeout));
  for (std::size_t index = 0; index < replies.size(); ++index)
    feast_->inspect_hash(commands[index][1], replies[index]);
  if (scans) next_scan_ = clock_.now() + 1s;
}

std::string StoreReader::error_prefix(const StoreRead& read) const {
  const std::string key = feast_ != nullptr ? display_key(read.key) : layout_->read_command(read.key)[1];
  return fmt::format("key {} in {}: ", quoted_safely(key), redis_.name());
}

void StoreReader::retry_or_give_up(Attempt attempt, const std::string& cause, AnswerBatch& answers) {
  const ArrivalTime now = clock_.now();
  // After five seconds this warns anyway, or a trigger that never times out would wait in silence.
  if (now >= std::min(attempt.read.deadline, attempt.submitted + 5s)) warn(cause);
  if (now >= attempt.read.deadline) {
    answers.answers.push_back(unavailable(attempt.read));
    return;
  }
  const ArrivalTime due = std::min(now + attempt.backoff.next(), attempt.read.deadline);
  const std::lock_guard lock(mutex_);
  queue_.emplace(due, std::move(attempt));
}

/// Answers the queued reads whose deadline has passed, so that while the store is down they do not wait for a
/// failure each.
void StoreReader::give_up_overdue(AnswerBatch& answers) {
  const ArrivalTime now = clock_.now();
  const std::lock_guard lock(mutex_);
  // The queue is swept at most once for each pause: it may be long, and a refused connection fails at once.
  if (now < next_sweep_) return;
  next_sweep_ = now + longest_pause;
  std::erase_if(queue_, [&](const auto& entry) {
    if (entry.second.read.deadline > now) return false;
    answers.answers.push_back(unavailable(entry.second.read));
    return true;
  });
}

void StoreReader::warn(const std::string& cause) {
  if (const std::lock_guard lock(mutex_); stopping_ || clock_.now() < quiet_until_) return;
  quiet_until_ = clock_.now() + 10s;
  log_warning("the store of `{}` is unavailable: {}", feature_.name, cause);
}

}  // namespace tidegate
