#include "connectors/kafka/client.hpp"

#include <fmt/core.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <span>

#include "base/log.hpp"
#include "base/stop_request.hpp"
#include "connectors/kafka/settings.hpp"

namespace tidegate::kafka {
namespace {

using namespace std::chrono_literals;

constexpr int request_ms = 3000;

/// Allows one warning in ten seconds for the whole process, since every client reports the same outage again
/// and again.
bool may_log_warning() {
  static std::atomic<Steady::time_point> next{};
  Steady::time_point due = next;
  return Steady::now() >= due && next.compare_exchange_strong(due, Steady::now() + 10s);
}

/// The pinned librdkafka has its own OpenSSL, which finds the system's authorities but does not heed the
/// variables that name others.
void trust_authorities_of_environment(rd_kafka_conf_t* conf, const Settings& given) {
  const char* path = std::getenv("SSL_CERT_FILE");
  if (path == nullptr) path = std::getenv("SSL_CERT_DIR");
  if (path == nullptr || ::access(path, R_OK) != 0) return;
  for (const std::string prefix : {"ssl.ca.", "https.ca."}) {
    if (given.contains(prefix + "location") || given.contains(prefix + "pem")) continue;
    // Before version 2.11 there is no such setting for HTTPS, and the error does no harm.
    rd_kafka_conf_set(conf, (prefix + "location").c_str(), path, nullptr, 0);
  }
}

/// Returns 0 for a topic-level setting as long as no topic-level setting has been set.
std::int64_t numeric_setting(const rd_kafka_conf_t* conf, const char* setting) {
  std::array<char, 32> text{};
  std::size_t size = text.size();
  return rd_kafka_conf_get(conf, setting, text.data(), &size) == RD_KAFKA_CONF_OK ? std::stoll(text.data())
                                                                                  : 0;
}

/// Adjusts limits so that one [kafka] table can serve all clients. librdkafka refuses a limit that is too
/// high for the kind of client, or that conflicts with a default which the user never chose.
void reconcile_limits(rd_kafka_conf_t* conf, const KafkaClient::Config& config, const Settings& given) {
  const auto set = [&](const char* name, std::int64_t value) {
    rd_kafka_conf_set(conf, name, std::to_string(value).c_str(), nullptr, 0);
  };
  const auto cap = [&](const char* name, std::int64_t most) {
    if (numeric_setting(conf, name) > most) set(name, most);
  };
  if (!given.contains("reconnect.backoff.max.ms"))
    set("reconnect.backoff.max.ms",
        std::max<std::int64_t>(1000, numeric_setting(conf, "reconnect.backoff.ms")));
  if (!given.contains("session.timeout.ms"))
    cap("session.timeout.ms", numeric_setting(conf, "max.poll.interval.ms"));
  constexpr std::int64_t most_idempotent_requests = 5;
  if (config.type == RD_KAFKA_PRODUCER) cap("max.in.flight", most_idempotent_requests);
  if (!config.overrides.contains("transactional.id")) return;
  const std::int64_t transaction_ms = numeric_setting(conf, "transaction.timeout.ms");
  cap("socket.timeout.ms", transaction_ms - 100);
  cap("message.timeout.ms", transaction_ms);
}

}  // namespace

bool is_permanent(ErrorCode code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
      return true;
    default:
      return false;
  }
}

void inform(const std::string& text) {
  log_info("{}", text);
}

void warn(const std::string& text) {
  log_warning("{}", text);
}

KafkaClient::Config consumer_config() {
  return {.defaults =
              {{"check.crcs", "true"},
               // A partition that is read again after a pause waits this long for the others' fetch.
               {"fetch.wait.max.ms", "100"},
               {"fetch.error.backoff.ms", "100"},
               // A partition whose queue was full would otherwise rest for a second, however soon it empties.
               {"fetch.queue.backoff.ms", "10"},
               {"queued.min.messages", "20000"},
               {"queued.max.messages.kbytes", "16384"}},
          .overrides = {{"isolation.level", "read_committed"},
                        {"auto.offset.reset", "error"},
                        {"enable.partition.eof", "true"},
                        {"enable.auto.commit", "false"},
                        {"auto.commit.enable", "false"},
                        {"enable.auto.offset.store", "false"},
                        {"allow.auto.create.topics", "false"}}};
}

KafkaClient::KafkaClient(KafkaPlan plan, Config config) : plan_(std::move(plan)), config_(std::move(config)) {
  std::array<char, 512> fault{};
  const auto refuse = [&] { return Failure(without_secrets(fmt::format("[kafka]: {}", fault.data()))); };
  Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> conf(rd_kafka_conf_new());
  const Settings common{{"client.id", "tidegate"}, {"socket.nagle.disable", "true"}};
  Settings given = plan_.settings;
  // These two change what kind of client this is, so only the caller's Config may set them.
  given.erase("group.id");
  given.erase("transactional.id");
  for (const Settings* layer :
       std::array<const Settings*, 4>{&common, &config_.defaults, &given, &config_.overrides}) {
    for (const auto& [name, value] : *layer) {
      if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), fault.data(), fault.size()) !=
          RD_KAFKA_CONF_OK) {
        throw refuse();
      }
    }
  }
  reconcile_limits(conf.get(), config_, given);
  trust_authorities_of_environment(conf.get(), given);
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_log_cb(conf.get(),
                           [](const rd_kafka_t* from, int level, const char* facility, const char* text) {
                             if (from != nullptr)
                               static_cast<KafkaClient*>(rd_kafka_opaque(from))->log(level, facility, text);
                           });
  rd_kafka_conf_set_events(conf.get(), config_.events);
  if (config_.on_delivery) {
    rd_kafka_conf_set_dr_msg_cb(conf.get(), [](rd_kafka_t*, const rd_kafka_message_t* message, void* self) {
      static_cast<KafkaClient*>(self)->config_.on_delivery(*message);
    });
  }
  handle_.reset(rd_kafka_new(config_.type, conf.get(), fault.data(), fault.size()));
  if (!handle_) throw refuse();
  // The handle owns it now.
  [[maybe_unused]] const rd_kafka_conf_t* taken = conf.release();
}

void KafkaClient::destroy(rd_kafka_t* handle) {
  // Closing the consumer would wait for an offset commit, which is retried for as long as the brokers are
  // down.
  rd_kafka_destroy_flags(handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

void KafkaClient::log(int level, std::string_view facility, const char* text) {
  const std::string line = without_secrets(text);
  // These messages need no attention. Consumers and producers share one table of settings, and each warns of
  // the other's. A transaction that meets a rebalance is sent again. After a crash, the brokers take a moment
  // to abort the open transaction.
  const bool is_routine = facility == "CONFWARN" ||
                          line.find("generation id is not valid") != std::string::npos ||
                          line.find("another concurrent operation") != std::string::npos;
  const bool is_warning = level <= LOG_WARNING && !is_routine;
  if (is_warning && (facility == "FAIL" || facility == "OIDC" || facility == "JWT")) {
    const std::scoped_lock lock(connection_error_mutex_);
    last_connection_error_ = line.substr(line.starts_with("[thrd:") ? line.find("]: ") + 3 : 0);
  }
  const auto quiet = level == LOG_DEBUG ? LogLevel::info : LogLevel::debug;
  write_log(is_warning && may_log_warning() ? LogLevel::warning : quiet, "Kafka: " + line);
}

std::string KafkaClient::without_secrets(std::string text) const {
  return hide_secrets(plan_, std::move(text));
}

rd_kafka_topic_t* KafkaClient::topic(const std::string& name) {
  const std::scoped_lock lock(topics_mutex_);
  auto& known = topics_[name];
  if (!known) known.reset(rd_kafka_topic_new(get(), name.c_str(), nullptr));
  if (known) return known.get();
  throw Failure(fmt::format("cannot use the topic `{}` with the settings in [kafka]: {}", name,
                            rd_kafka_err2str(rd_kafka_last_error())));
}

std::chrono::milliseconds KafkaClient::duration_setting(const char* setting) const {
  return std::chrono::milliseconds{numeric_setting(rd_kafka_conf(get()), setting)};
}

ErrorCode KafkaClient::count_partitions(const std::string& name, std::int32_t& count) {
  const rd_kafka_metadata_t* reply = nullptr;
  if (const ErrorCode code = rd_kafka_metadata(get(), 0, topic(name), &reply, request_ms)) return code;
  const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> owned(reply);
  if (reply->topic_cnt != 1) return RD_KAFKA_RESP_ERR__BAD_MSG;
  if (reply->topics->err != RD_KAFKA_RESP_ERR_NO_ERROR) return reply->topics->err;
  if (reply->topics->partition_cnt == 0) return RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
  count = reply->topics->partition_cnt;
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

ErrorCode KafkaClient::list_offsets(const std::string& topic, std::int32_t count, std::int64_t which,
                                    std::vector<std::int64_t>& offsets) const {
  const PartitionList list(rd_kafka_topic_partition_list_new(count));
  for (std::int32_t number = 0; number < count; ++number) {
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), number)->offset = which;
  }
  if (const ErrorCode code = rd_kafka_offsets_for_times(get(), list.get(), request_ms)) return code;
  std::vector<std::int64_t> found;
  for (const auto& partition : std::span(list->elems, static_cast<std::size_t>(count))) {
    if (partition.err != RD_KAFKA_RESP_ERR_NO_ERROR) return partition.err;
    if (partition.offset < 0) return RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    found.push_back(partition.offset);
  }
  offsets = std::move(found);
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

std::optional<Settings> KafkaClient::topic_config(const std::string& topic) const {
  const Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> wanted(
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
  const Queue replies(rd_kafka_queue_new(get()));
  rd_kafka_ConfigResource_t* list = wanted.get();
  rd_kafka_DescribeConfigs(get(), &list, 1, nullptr, replies.get());
  const Event reply(rd_kafka_queue_poll(replies.get(), request_ms));
  if (!reply || rd_kafka_event_error(reply.get()) != RD_KAFKA_RESP_ERR_NO_ERROR) return std::nullopt;
  std::size_t count = 0;
  const auto** topics =
      rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(reply.get()), &count);
  if (count != 1 || rd_kafka_ConfigResource_error(*topics) != RD_KAFKA_RESP_ERR_NO_ERROR) return std::nullopt;
  const auto** entries = rd_kafka_ConfigResource_configs(*topics, &count);
  Settings config;
  for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
    if (const char* value = rd_kafka_ConfigEntry_value(entry))
      config[rd_kafka_ConfigEntry_name(entry)] = value;
  }
  return config;
}

CleanupPolicy KafkaClient::cleanup_policy(const std::string& topic) const {
  const Settings config = topic_config(topic).value_or(Settings{});
  const auto policy = config.find("cleanup.policy");
  if (policy == config.end()) return CleanupPolicy::unknown;
  if (policy->second.find("compact") == std::string::npos) return CleanupPolicy::not_compacted;
  return policy->second == "compact" ? CleanupPolicy::compact_only : CleanupPolicy::compact_and_delete;
}

std::chrono::milliseconds KafkaClient::timeout() const {
  return plan_.settings.contains("socket.timeout.ms") ? duration_setting("socket.timeout.ms") : 30s;
}

void KafkaClient::retry(const std::string& what, const std::function<ErrorCode()>& attempt) const {
  ErrorCode code = RD_KAFKA_RESP_ERR_NO_ERROR;
  const auto message = [&] { return fmt::format("cannot {}: {}", what, rd_kafka_err2str(code)); };
  const bool succeeded = tidegate::retry(Deadline(timeout(), is_stop_requested), Backoff(20ms, 100ms), [&] {
    code = attempt();
    if (is_permanent(code)) throw Failure(message());
    return code == RD_KAFKA_RESP_ERR_NO_ERROR;
  });
  if (succeeded) return;
  const std::scoped_lock lock(connection_error_mutex_);
  throw RetriableError(
      last_connection_error_.empty() ? message() : fmt::format("{} ({})", message(), last_connection_error_));
}

std::int32_t KafkaClient::await_topic(const std::string& name) {
  std::int32_t count = 0;
  retry(fmt::format("find the topic `{}`", name), [&] { return count_partitions(name, count); });
  return count;
}

std::int32_t KafkaClient::await_partition_count(const std::string& topic) {
  std::int32_t count = 0;
  retry(fmt::format("reach the brokers of the topic `{}`", topic), [&] {
    const ErrorCode code = count_partitions(topic, count);
    return code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ? RD_KAFKA_RESP_ERR_NO_ERROR : code;
  });
  return count;
}

std::vector<std::int64_t> KafkaClient::await_offsets(const std::string& topic, std::int32_t count,
                                                     std::int64_t which) const {
  std::vector<std::int64_t> offsets;
  retry(fmt::format("list the offsets of the topic `{}`", topic),
        [&] { return list_offsets(topic, count, which, offsets); });
  return offsets;
}

}  // namespace tidegate::kafka
