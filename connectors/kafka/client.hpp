#pragma once

#include <librdkafka/rdkafka.h>

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/failure.hpp"
#include "base/retry.hpp"
#include "plan/plan.hpp"

namespace tidegate::kafka {

using Steady = std::chrono::steady_clock;
using Settings = std::map<std::string, std::string>;
using ErrorCode = rd_kafka_resp_err_t;

/// The longest outage of the brokers that is waited out by work that cannot go on without them.
inline constexpr std::chrono::minutes max_outage{5};

template <auto Destroy>
struct Destroyer {
  void operator()(auto* object) const { Destroy(object); }
};
template <class Object, auto Destroy>
using Owned = std::unique_ptr<Object, Destroyer<Destroy>>;
using Message = Owned<rd_kafka_message_t, rd_kafka_message_destroy>;
using Queue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;
using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
using PartitionList = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;

inline std::string_view value_of(const rd_kafka_message_t& message) {
  return {static_cast<const char*>(message.payload), message.len};
}
inline std::string_view key_of(const rd_kafka_message_t& message) {
  return {static_cast<const char*>(message.key), message.key_len};
}

/// Whether retrying cannot help, because the error calls for a change of settings or ACLs.
bool is_permanent(ErrorCode code);

void inform(const std::string& text);
void warn(const std::string& text);

/// A topic's `cleanup.policy`. It is `unknown` if the brokers did not report it.
enum class CleanupPolicy : std::uint8_t { unknown, not_compacted, compact_only, compact_and_delete };

/// Owns one librdkafka producer or consumer, and forwards its log to tidegate's with secrets hidden. Any
/// thread may use it. Queues and messages taken from it must be destroyed before it is.
class KafkaClient {
 public:
  struct Config {
    rd_kafka_type_t type = RD_KAFKA_CONSUMER;
    Settings defaults;   ///< Apply unless the pipeline's [kafka] sets them.
    Settings overrides;  ///< Apply whatever the pipeline sets.
    std::function<void(const rd_kafka_message_t&)> on_delivery;
    int events = 0;  ///< The RD_KAFKA_EVENT_* kinds that the owner polls from the queues itself.
  };

  KafkaClient(KafkaPlan plan, Config config);

  rd_kafka_t* get() const { return handle_.get(); }
  rd_kafka_topic_t* topic(const std::string& name);
  /// The effective value of a setting in milliseconds.
  std::chrono::milliseconds duration_setting(const char* setting) const;
  std::string without_secrets(std::string text) const;

  /// This and `list_offsets` make one request, wait a few seconds at most, and leave the result unchanged if
  /// they fail.
  ErrorCode count_partitions(const std::string& topic, std::int32_t& count);
  /// Lists the offsets of the first `count` partitions. `which` is RD_KAFKA_OFFSET_BEGINNING or
  /// RD_KAFKA_OFFSET_END. Under `read_committed` the end is the last stable offset.
  ErrorCode list_offsets(const std::string& topic, std::int32_t count, std::int64_t which,
                         std::vector<std::int64_t>& offsets) const;

  /// The topic's effective settings. Returns nothing if the brokers do not answer within a few seconds, or
  /// the client is not authorized.
  std::optional<Settings> topic_config(const std::string& topic) const;
  /// Asks the brokers each time, since a re-created topic may have another policy.
  CleanupPolicy cleanup_policy(const std::string& topic) const;

  /// How long `retry` goes on: the pipeline's `socket.timeout.ms`, or else 30 seconds.
  std::chrono::milliseconds timeout() const;
  /// Repeats `attempt` until it succeeds. Throws "cannot `what`" as a Failure if the error is permanent, and
  /// as a RetriableError after `timeout`, or sooner if the process has been asked to stop.
  void retry(const std::string& what, const std::function<ErrorCode()>& attempt) const;
  /// Waits until the topic exists, which gives a broker time to auto-create it, and returns its number of
  /// partitions.
  std::int32_t await_topic(const std::string& topic);
  /// `count_partitions` under `retry`, but a topic that does not exist gives 0 at once.
  std::int32_t await_partition_count(const std::string& topic);
  /// `list_offsets` under `retry`.
  std::vector<std::int64_t> await_offsets(const std::string& topic, std::int32_t count,
                                          std::int64_t which) const;

 private:
  static void destroy(rd_kafka_t* handle);
  void log(int level, std::string_view facility, const char* text);

  KafkaPlan plan_;
  Config config_;
  mutable std::mutex connection_error_mutex_;
  std::string last_connection_error_;
  Owned<rd_kafka_t, destroy> handle_;
  std::mutex topics_mutex_;
  std::map<std::string, Owned<rd_kafka_topic_t, rd_kafka_topic_destroy>> topics_;
};

/// The config of a consumer that joins no group, sees only committed records, and never resets its offset by
/// itself.
KafkaClient::Config consumer_config();

}  // namespace tidegate::kafka
