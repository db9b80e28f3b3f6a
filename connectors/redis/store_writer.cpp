#include "connectors/redis/store_writer.hpp"

#include <fmt/core.h>

#include <map>

#include "base/display_text.hpp"
#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/retry.hpp"
#include "connectors/redis/store_layout.hpp"
#include "plan/redis_access.hpp"

namespace tidegate {
namespace {

using namespace std::chrono_literals;

constexpr Duration write_timeout = 5s;
constexpr Duration stall_check_interval = 100ms;
constexpr Duration stalled_after = 2s;

/// The value of one `name:value` line of INFO's reply.
std::string info_field(const RedisReply& reply, const std::string& name) {
  const std::string text = reply.text();
  const std::size_t line = text.find('\n' + name + ':');
  if (line == std::string::npos) return {};
  const std::size_t start = line + name.size() + 2;
  return text.substr(start, text.find('\r', start) - start);
}

StoreWriter::ComparedValue compare_hash(const GuardedWrite& write, const RedisReply& reply) {
  std::map<std::string, std::string> stored;
  for (std::size_t at = 0; at + 1 < reply.values.size(); at += 2)
    stored[reply.values[at].value_or("")] = reply.values[at + 1].value_or("");
  std::map<std::string, std::string> wanted{{std::string(version_member), write.version}};
  for (std::size_t at = 0; at + 1 < write.value.size(); at += 2)
    wanted[write.value[at]] = write.value[at + 1];
  const auto version = stored.find(std::string(version_member));
  return {version == stored.end() ? "" : version->second, stored.empty(), stored == wanted};
}

StoreWriter::ComparedValue compare_json(const GuardedWrite& write, const RedisReply& reply) {
  const std::string stored = reply.text();
  const std::string start = fmt::format(R"({{"{}":")", version_member);
  const std::size_t end =
      stored.starts_with(start) ? stored.find_first_not_of("0123456789abcdef", start.size()) : 0;
  return {end == 0 ? "" : stored.substr(start.size(), end - start.size()), stored.empty(),
          stored == write.value.front()};
}

}  // namespace

StoreWriter::StoreWriter(const FeaturePlan& feature, const StorePlan& store, std::function<void()> wake)
    : feature_(feature),
      store_(store),
      wake_(std::move(wake)),
      redis_(store),
      repair_connection_(store),
      queue_(feature.name) {
  try {
    if (wake_) read_eviction();
  } catch (const RedisUnreachable& error) {
    log_warning("`{}` cannot be published yet: {}", feature.name, error.what());
  }
}

void StoreWriter::read_eviction() {
  const auto command = [](std::size_t) { return RedisCommand{"INFO"}; };
  for (const RedisReply& info : redis_.run_on_masters(command, stalled_after)) {
    // The `volatile` policies take only keys that expire, and tidegate's do not.
    const std::string policy = info_field(info, "maxmemory_policy");
    if (policy.starts_with("allkeys") && info_field(info, "maxmemory") != "0")
      eviction_ = {policy, eviction_.has_happened || info_field(info, "evicted_keys") != "0"};
  }
}

void StoreWriter::start(const SavedState* saved) {
  progress_at_ = clock_.now();
  if (saved != nullptr) queue_.restore(*saved);
  thread_ = std::thread([this] { work(); });
}

void StoreWriter::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  redis_.cancel();
  if (thread_.joinable()) thread_.join();
}

void StoreWriter::save(Snapshot& snapshot) {
  const std::lock_guard lock(mutex_);
  queue_.save(snapshot);
}

void StoreWriter::enqueue(WriteQueue::Entry entry) {
  {
    const std::lock_guard lock(mutex_);
    if (!has_work()) progress_at_ = clock_.now();
    queue_.push(std::move(entry));
  }
  changed_.notify_all();
}

void StoreWriter::write(OutputBatch records) {
  enqueue({std::move(records)});
  wait_for_writes();
}

OutputBatch StoreWriter::take_notifications() {
  const std::lock_guard lock(mutex_);
  if (!fatal_error_.empty()) throw Failure(fatal_error_);
  return queue_.take_acknowledged();
}

StoreWriter::Backlog StoreWriter::backlog() const {
  const std::lock_guard lock(mutex_);
  return {queue_.bytes(), queue_.waiting_since(), without_progress()};
}

bool StoreWriter::is_stalled() const {
  return !outage_.empty() || without_progress() >= stalled_after;
}

std::string StoreWriter::stall_reason() const {
  const std::lock_guard lock(mutex_);
  if (!is_stalled()) return {};
  return outage_.empty() ? redis_.name() + " does not answer" : outage_;
}

bool StoreWriter::wait_for_writes(Duration longest) {
  Deadline deadline(longest);
  std::unique_lock lock(mutex_);
  while (has_work() && !is_stalled() && !deadline.has_passed()) changed_.wait_for(lock, stall_check_interval);
  return !has_work();
}

void StoreWriter::record_outage(std::string cause) {
  if (!wake_) return;
  {
    const std::lock_guard lock(mutex_);
    if (stopping_) return;
    if (!has_work()) progress_at_ = clock_.now();
    outage_ = std::move(cause);
  }
  changed_.notify_all();
}

void StoreWriter::work() {
  Backoff backoff(100ms, 200ms);
  for (bool is_refused = false; !is_refused; wake_()) {
    std::unique_lock lock(mutex_);
    if (!outage_.empty()) changed_.wait_for(lock, backoff.next(), [&] { return stopping_; });
    changed_.wait(lock, [&] { return stopping_ || has_work(); });
    if (stopping_) return;
    // After an outage, loading the script shows whether Redis is back, even with nothing to write.
    const bool is_probe = !outage_.empty();
    if (is_probe) script_.clear();
    const WriteQueue::Batch batch = queue_.next_batch();
    lock.unlock();
    try {
      // The guard makes it safe to send a whole batch again.
      const std::vector<GuardedWrite> writes = newest_writes(store_, batch.records);
      if (is_probe || !writes.empty()) send(writes);
      lock.lock();
      queue_.acknowledge(batch);
      progress_at_ = clock_.now();
      outage_.clear();
      backoff.reset();
      lock.unlock();
      changed_.notify_all();
    } catch (const RedisUnreachable& error) {
      record_outage(error.what());
    } catch (const std::exception& error) {
      lock.lock();
      outage_ = fatal_error_ = fmt::format("cannot publish `{}`: {}", feature_.name, error.what());
      is_refused = true;
    }
  }
}

void StoreWriter::send(const std::vector<GuardedWrite>& writes) {
  if (script_.empty()) load_script();
  constexpr std::size_t pipeline_length = 1000;
  for (std::size_t first = 0; first < writes.size(); first += pipeline_length) {
    std::vector<RedisCommand> commands;
    for (std::size_t index = first; index < std::min(writes.size(), first + pipeline_length); ++index)
      commands.push_back(writes[index].command(script_));
    write_pipeline(std::move(commands));
    const std::lock_guard lock(mutex_);
    // During an outage this is no progress: a store may take the start of a batch again and again, and never
    // its end.
    if (outage_.empty()) progress_at_ = clock_.now();
  }
}

void StoreWriter::load_script() {
  const auto command = [&](std::size_t) {
    return RedisCommand{"SCRIPT", "LOAD", guard_script(store_.layout)};
  };
  const std::vector<RedisReply> replies = redis_.run_on_masters(command, write_timeout);
  for (const RedisReply& reply : replies) throw_if_refused(reply, "");
  script_ = replies.front().text();
}

void StoreWriter::write_pipeline(std::vector<RedisCommand> commands) {
  std::vector<RedisReply> replies = redis_.write(commands, write_timeout);
  // A new master, or a node that is importing its first slot, lacks the script. EVAL also loads it there.
  std::vector<RedisCommand> with_text;
  for (std::size_t index = 0; index < replies.size(); ++index) {
    if (!replies[index].error.starts_with("NOSCRIPT ")) {
      throw_if_refused(replies[index], commands[index].at(3));
      continue;
    }
    RedisCommand& command = with_text.emplace_back(std::move(commands[index]));
    command[0] = "EVAL";
    command[1] = guard_script(store_.layout);
  }
  if (with_text.empty()) return;
  replies = redis_.write(with_text, write_timeout);
  for (std::size_t index = 0; index < replies.size(); ++index)
    throw_if_refused(replies[index], with_text[index].at(3));
}

void StoreWriter::throw_if_refused(const RedisReply& reply, const std::string& key) {
  const std::string& error = reply.error;
  if (error.empty()) return;
  if (is_retriable(error)) {
    redis_.disconnect();
    throw RedisUnreachable(fmt::format("{}: {}", redis_.name(), error));
  }
  const RedisAccess& access = access_of(store_);
  const std::string remedy =
      error.find("WRONGTYPE") != std::string::npos
          ? fmt::format("Delete the key `{}`, or give the store a `key` of its own.", key)
          : fmt::format("Its user must have `+@read +@write +@scripting{}{}` on the feature's keys.",
                        access.is_cluster ? " +cluster|slots +asking" : "",
                        access.replicas > 0 ? " +wait" : "");
  throw Failure(fmt::format("{}: {}. {}", redis_.name(), error, remedy));
}

std::vector<RedisReply> StoreWriter::run_after_writes(const std::vector<RedisCommand>& commands) {
  // The queued writes were made earlier, so the store must get them first.
  if (!wait_for_writes()) throw RedisUnreachable(stall_reason());
  std::vector<RedisReply> replies;
  try {
    replies = repair_connection_.run(commands, std::chrono::seconds{2});
  } catch (const RedisUnreachable& error) {
    // The caller may be the node's thread, which must not wait, so the writer's thread finds out when the
    // store is back.
    record_outage(error.what());
    throw;
  }
  for (const RedisReply& reply : replies) {
    if (reply.error.empty() || reply.error.starts_with("WRONGTYPE")) continue;
    repair_connection_.disconnect();
    throw RedisUnreachable(fmt::format("{}: {}", repair_connection_.name(), reply.error));
  }
  return replies;
}

std::vector<StoreWriter::ComparedValue> StoreWriter::compare(const OutputBatch& records) {
  const bool as_hash = store_.layout == StoreLayout::hash;
  std::vector<GuardedWrite> writes;
  std::vector<RedisCommand> reads;
  writes.reserve(records.size());
  reads.reserve(records.size());

  for (std::size_t record = 0; record < records.size(); ++record)
    reads.push_back(
        {as_hash ? "HGETALL" : "GET", writes.emplace_back(guarded_write(store_, records, record)).key});
  std::vector<ComparedValue> held;
  held.reserve(records.size());
  for (const RedisReply& reply : run_after_writes(reads)) {
    held.push_back(reply.error.empty() ? (as_hash ? compare_hash : compare_json)(writes[held.size()], reply)
                                       : ComparedValue{.is_wrong_type = true});
  }
  return held;
}

void StoreWriter::withdraw(const std::vector<Withdrawal>& values) {
  std::vector<RedisCommand> commands;
  commands.reserve(values.size());
  for (const Withdrawal& value : values)
    commands.push_back(withdraw_command(store_, value.key, value.version, value.deletes));
  if (!commands.empty()) run_after_writes(commands);
}

}  // namespace tidegate
