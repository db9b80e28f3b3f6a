#include "connectors/kafka/group_offsets.hpp"

#include <fmt/core.h>

#include <condition_variable>
#include <cstring>
#include <span>

#include "base/stop_request.hpp"
#include "connectors/kafka/topic_cursor.hpp"

namespace tidegate::kafka {
namespace {

using PartitionOffsets = std::map<std::pair<std::string, std::int32_t>, std::int64_t>;

/// tidegate commits its offsets with this metadata, to tell them from another consumer's.
constexpr const char* own_metadata = "tidegate";

KafkaClient::Config group_consumer_config(const std::string& group) {
  KafkaClient::Config config = consumer_config();
  config.overrides["group.id"] = group;
  return config;
}

PartitionList list_of(const PartitionOffsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [place, offset] : offsets) {
    auto* entry = rd_kafka_topic_partition_list_add(list.get(), place.first.c_str(), place.second);
    entry->offset = offset;
    // The list frees the copy.
    entry->metadata = ::strdup(own_metadata);
    entry->metadata_size = std::strlen(own_metadata);
  }
  return list;
}

}  // namespace

/// Commits offsets on a thread of its own. librdkafka can neither cancel a commit nor close a client that has
/// one under way, so at a stop a busy worker is detached and ends by itself.
class GroupOffsets::Worker {
 public:
  Worker(const KafkaPlan& plan, std::string group)
      : group_(std::move(group)),
        may_be_shared_(plan.settings.contains("group.id")),
        client_(plan, group_consumer_config(group_)) {
    rd_kafka_poll_set_consumer(client_.get());
  }

  void run() {
    // The brokers forget the offsets of a group without members unless they are committed again.
    constexpr std::chrono::minutes renewal{10};
    PartitionOffsets sent;
    Steady::time_point sent_at;
    for (std::unique_lock lock(mutex_);; changed_.notify_all()) {
      changed_.wait(lock, [&] { return is_closed_ || is_due_; });
      if (is_closed_) return;
      is_due_ = false;
      if (wanted_.empty() || (wanted_ == sent && Steady::now() < sent_at + renewal)) continue;
      sent = wanted_;
      sent_at = Steady::now();
      is_busy_ = true;
      lock.unlock();
      const std::string fault = send(sent);
      lock.lock();
      is_busy_ = false;
      if (fault.empty()) {
        resumed_from_.clear();
        is_denied_ = false;
      } else {
        sent.clear();
      }
      // An authorization failure has been reported already, and also causes a timeout.
      if (!is_closed_ && (fault.empty() || !is_denied_)) report(fault);
    }
  }

  void submit(PartitionOffsets offsets) {
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(has_started_, true)) resumed_from_ = offsets;
    take_events();
    wanted_ = std::move(offsets);
    is_due_ = true;
    changed_.notify_all();
  }

  void await_idle() {
    Deadline deadline(client_.timeout(), is_stop_requested);
    std::unique_lock lock(mutex_);
    for (; (is_due_ || is_busy_) && !is_denied_ && !deadline.has_passed(); take_events())
      changed_.wait_for(lock, std::chrono::milliseconds{100});
  }

  /// Tells `run` to end. Returns false if it is still blocked in a commit.
  bool close() {
    std::unique_lock lock(mutex_);
    is_closed_ = true;
    changed_.notify_all();
    // Brokers that are up answer within this time.
    changed_.wait_for(lock, std::chrono::milliseconds{500}, [&] { return !is_busy_; });
    // A detached client may outlive tidegate's log, so it is silenced.
    if (is_busy_) rd_kafka_set_log_level(client_.get(), 0);
    return !is_busy_;
  }

 private:
  /// Warns of an error unless it repeats the last one. The caller holds the mutex.
  void report(const std::string& fault) {
    if (std::exchange(last_fault_, fault) == fault || fault.empty()) return;
    warn(
        fmt::format("cannot commit offsets to the group `{}`, so its lag is out of date: {}", group_, fault));
  }

  /// Drains the consumer's events, which would otherwise pile up. Only an event shows that the client is not
  /// authorized for the group. The caller holds the mutex.
  void take_events() {
    while (const Message event{rd_kafka_consumer_poll(client_.get(), 0)}) {
      if (event->err != RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED) continue;
      is_denied_ = true;
      report(rd_kafka_err2str(event->err));
    }
  }

  /// Commits the offsets. Returns the error; empty on success.
  std::string send(const PartitionOffsets& offsets) {
    if (std::string fault = may_be_shared_ ? check_for_other_consumers(offsets) : ""; !fault.empty())
      return fault;
    const ErrorCode code = rd_kafka_commit(client_.get(), list_of(offsets).get(), 0);
    return code == RD_KAFKA_RESP_ERR_NO_ERROR ? "" : rd_kafka_err2str(code);
  }

  /// Returns an error if another consumer has committed offsets for these partitions. The brokers protect a
  /// group's offsets only while it has members, so a consumer that is stopped for a moment would resume from
  /// tidegate's offsets, and skip records.
  std::string check_for_other_consumers(const PartitionOffsets& offsets) {
    const PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
    for (const auto& [place, offset] : offsets)
      rd_kafka_topic_partition_list_add(list.get(), place.first.c_str(), place.second);
    if (const ErrorCode code =
            rd_kafka_committed(client_.get(), list.get(), static_cast<int>(client_.timeout().count())))
      return rd_kafka_err2str(code);
    for (const auto& found : std::span(list->elems, static_cast<std::size_t>(list->cnt))) {
      const std::string_view metadata(static_cast<const char*>(found.metadata), found.metadata_size);
      if (found.offset < 0 || metadata == own_metadata) continue;
      // Earlier releases committed no metadata. Their offsets are known by being those that the state resumes
      // from.
      const auto resumed = resumed_from_.find({found.topic, found.partition});
      if (resumed != resumed_from_.end() && resumed->second == found.offset) continue;
      return fmt::format(
          "its offsets of `{}` are another consumer's, and are left alone. Give tidegate a `group.id` of its "
          "own, "
          "or delete them if that consumer is gone",
          found.topic);
    }
    return {};
  }

  std::string group_;
  bool may_be_shared_;
  KafkaClient client_;
  std::mutex mutex_;
  std::condition_variable changed_;
  PartitionOffsets wanted_;
  /// The first offsets submitted, kept until a commit succeeds. Once they are set, only `run` uses them.
  PartitionOffsets resumed_from_;
  std::string last_fault_;
  bool has_started_ = false;
  bool is_denied_ = false;
  bool is_due_ = false;
  bool is_busy_ = false;
  bool is_closed_ = false;
};

GroupOffsets::GroupOffsets(const KafkaPlan& plan, std::string group)
    : worker_(std::make_shared<Worker>(plan, std::move(group))),
      thread_([worker = worker_] { worker->run(); }) {}

GroupOffsets::~GroupOffsets() {
  if (worker_->close()) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

void GroupOffsets::commit(const std::vector<std::string>& cursors) {
  PartitionOffsets offsets;
  for (const std::string& bytes : cursors) {
    if (!TopicCursor::is_topic_cursor(bytes)) continue;
    const TopicCursor cursor = TopicCursor::decode(bytes);
    // Two sources may read one topic, and then the lower offset counts.
    std::int64_t& offset = offsets.try_emplace({cursor.topic, cursor.partition}, cursor.next).first->second;
    offset = std::min(offset, cursor.next);
  }
  worker_->submit(std::move(offsets));
}

void GroupOffsets::flush() {
  worker_->await_idle();
}

}  // namespace tidegate::kafka
