#include "cluster/kafka/kafka_task_log.hpp"

#include "base/log.hpp"
#include "cluster/kafka/trimming.hpp"
#include "connectors/kafka/earlier_output.hpp"
#include "connectors/kafka/settings.hpp"
#include "connectors/kafka/topic_cursor.hpp"

namespace tidegate::cluster {
namespace {

using namespace std::chrono_literals;
using kafka::Steady;

constexpr int step_ms = 1000;

kafka::KafkaClient::Config log_reader_config(const char* fetch_wait_ms, std::uint64_t queue_bytes) {
  kafka::KafkaClient::Config config = kafka::consumer_config();
  // The fetch wait is short because a newly added partition has to wait for the fetch in flight. The queue is
  // large because a partition whose queue fills may pause for a second.
  config.overrides.insert(
      {{"fetch.wait.max.ms", fetch_wait_ms},
       {"queued.max.messages.kbytes", std::to_string(std::max<std::uint64_t>(queue_bytes >> 10U, 4096))},
       {"queued.min.messages", "100000"},
       {"max.partition.fetch.bytes", "4194304"}});
  return config;
}

std::size_t piece_bytes(const KafkaPlan& plan) {
  constexpr std::size_t usual = std::size_t{256} << 10U;
  const auto limit = plan.settings.find("message.max.bytes");
  return limit == plan.settings.end() ? usual : std::min(usual, std::stoul(limit->second, nullptr, 0) / 2);
}

void add_piece(PieceJoiner& joiner, const InternalTopicReader& reader, const rd_kafka_message_t& message) {
  try {
    joiner.add(message.offset, kafka::key_of(message), kafka::value_of(message));
  } catch (const Failure& fault) {
    throw Failure(fmt::format("offset {} of {} is not as tidegate wrote it: {}", message.offset,
                              reader.name(), fault.what()));
  }
}

void require_offset(const std::string& topic, std::size_t task, const OffsetRange& held,
                    std::int64_t offset) {
  if (offset >= held.first && offset <= held.end) return;
  throw Failure(
      fmt::format("{}[{}] is needed from offset {}, but holds {} to {}: was the topic re-created, or does it "
                  "not keep records for ever?",
                  topic, task, offset, held.first, held.end));
}

kafka::Settings transaction_settings(const std::string& id,
                                     std::optional<std::chrono::milliseconds> timeout) {
  // With `read_uncommitted` the client lists offsets past open transactions, so it finds the true end of the
  // changes.
  kafka::Settings settings{{"transactional.id", id}, {"isolation.level", "read_uncommitted"}};
  if (!timeout) return settings;
  for (const char* name : {"transaction.timeout.ms", "message.timeout.ms"})
    settings[name] = std::to_string(timeout->count());
  return settings;
}

bool is_from_rebalance(kafka::ErrorCode code) {
  return code == RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION || code == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID ||
         code == RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS;
}

}  // namespace

LogReaders::LogReaders(const KafkaPlan& plan, const KafkaNames& names, std::uint64_t queue_bytes)
    : inbox(plan, log_reader_config("100", std::min(queue_bytes, std::uint64_t{32} << 20U))),
      changes(plan, log_reader_config("10", std::min(queue_bytes, std::uint64_t{256} << 20U))) {
  inbox.await_topic(names.inbox_topic);
  changes.await_topic(names.changes_topic);
}

void LogReaders::poll() const {
  for (const kafka::KafkaClient* client : {&inbox, &changes}) rd_kafka_poll(client->get(), 0);
}

KafkaTaskLog::KafkaTaskLog(const Shared& shared, std::size_t task, StopRequested stop_requested,
                           std::optional<std::chrono::milliseconds> timeout)
    : shared_(shared),
      task_(task),
      stop_requested_(std::move(stop_requested)),
      producer_(shared.plan.kafka, kafka::topics_of_outputs(shared.plan), {{"retry.backoff.ms", "20"}},
                transaction_settings(shared.names.transactional_id(task), timeout), stop_requested_),
      origin_header_(kafka::OriginHeader{0, kafka::trigger_topics(shared.plan)}.text()),
      piece_bytes_(piece_bytes(shared.plan.kafka)),
      trim_replies_(rd_kafka_queue_new(producer_.client().get())) {
  kafka::KafkaClient& client = producer_.client();
  producer_.watch_end_of(client.topic(shared_.names.changes_topic));
  for (const std::string* topic : {&shared_.names.inbox_topic, &shared_.names.changes_topic})
    client.await_topic(*topic);
  throw_if_error("start transactions",
                 retry_step([](rd_kafka_t* handle) { return rd_kafka_init_transactions(handle, step_ms); }));
  changes_ = find_offsets(client, shared_.names.changes_topic, task_);
}

void KafkaTaskLog::read_changes(std::int64_t offset, const std::function<void(const Entry&)>& visit) {
  if (offset == 0) offset = changes_.first;
  require_offset(shared_.names.changes_topic, task_, changes_, offset);
  if (offset == changes_.end) return;
  InternalTopicReader reader(shared_.readers.changes, shared_.names.changes_topic, task_, offset);
  PieceJoiner joiner;
  reader.read_to(
      changes_.end,
      [&](const rd_kafka_message_t& message) {
        // The end was read after fencing, so only a later owner can have written past it.
        if (message.offset >= changes_.end) throw RetriableError("another node has taken over");
        add_piece(joiner, reader, message);
        if (const auto entry = joiner.take()) visit(*entry);
      },
      stop_requested_);
  if (!joiner.is_empty()) throw Failure(reader.name() + " ends within a change");
}

void KafkaTaskLog::open_inbox(std::int64_t offset) {
  const OffsetRange held = find_offsets(producer_.client(), shared_.names.inbox_topic, task_);
  require_offset(shared_.names.inbox_topic, task_, held, offset);
  inbox_.emplace(shared_.readers.inbox, shared_.names.inbox_topic, task_, offset);
  inbox_pieces_ = {};
}

std::optional<TaskLog::Entry> KafkaTaskLog::receive() {
  while (inbox_) {
    if (auto entry = inbox_pieces_.take()) return entry;
    const kafka::Message message = inbox_->poll();
    if (!message) break;
    add_piece(inbox_pieces_, *inbox_, *message);
  }
  return std::nullopt;
}

std::int64_t KafkaTaskLog::commit(const Transaction& transaction) {
  ensure(!has_failed_, "a task commits after a commit that failed");
  const auto began = Steady::now();
  try {
    commit_while_owner(transaction);
  } catch (const Failure& fault) {
    has_failed_ = true;
    had_retriable_error_ = dynamic_cast<const RetriableError*>(&fault) != nullptr;
    suggest_longer_timeout(transaction, Steady::now() - began);
    // An open transaction would block `read_committed` consumers until the next owner fences this one.
    const Error ignored{rd_kafka_abort_transaction(producer_.client().get(), step_ms)};
    throw;
  }
  report_trims();
  return std::max(changes_.end, producer_.watched_end());
}

void KafkaTaskLog::suggest_longer_timeout(const Transaction& transaction, Steady::duration took) {
  // If a small transaction ran out of time, the cause was an outage, which a longer timeout does not cure.
  constexpr std::size_t large = std::size_t{64} << 10U;
  // This is the brokers' default for `transaction.max.timeout.ms`.
  constexpr std::chrono::milliseconds longest = 15min;
  std::size_t bytes = transaction.change.size();
  for (const SharedOutput& part : transaction.lines) bytes += part->lines().size();
  for (const std::vector<Bytes>& batches : transaction.shuffle_batches) {
    for (const Bytes& batch : batches) bytes += batch.size();
  }
  const auto timeout = producer_.client().duration_setting("transaction.timeout.ms");
  if (bytes >= large && took > timeout / 2 && timeout < longest)
    longer_timeout_ = std::min(4 * timeout, longest);
}

void KafkaTaskLog::commit_while_owner(const Transaction& transaction) {
  producer_.refresh_partition_counts();
  GroupMembership::Generation refused;
  Deadline deadline(kafka::max_outage, stop_requested_);
  while (shared_.membership.is_assigned(task_) && !deadline.has_passed()) {
    GroupMembership::Generation generation = shared_.membership.await_generation(task_, refused, 100ms);
    if (!generation) continue;
    if (try_commit(transaction, generation)) return;
    refused = std::move(generation);
  }
  throw RetriableError("the group no longer says that this node has it");
}

bool KafkaTaskLog::try_commit(const Transaction& transaction, const GroupMembership::Generation& generation) {
  throw_if_error("begin a transaction", Error{rd_kafka_begin_transaction(producer_.client().get())});
  for (const SharedOutput& part : transaction.lines)
    producer_.send_records(kafka::RecordRange::all_of(*part), kafka::Producer::Payload::copied,
                           origin_header_);
  for (std::size_t task = 0; task < transaction.shuffle_batches.size(); ++task) {
    for (const Bytes& batch : transaction.shuffle_batches[task])
      send_entry(shared_.names.inbox_topic, task, batch.view());
  }
  send_entry(shared_.names.changes_topic, task_, transaction.change.view());
  // Flush first, because an abort below would report unsent records as undelivered.
  rd_kafka_flush(producer_.client().get(), step_ms);
  producer_.throw_if_undelivered();

  const kafka::PartitionList offsets = offsets_of(transaction);
  const Error refusal = retry_step([&](rd_kafka_t* handle) {
    // This step cannot be resumed after a timeout, so it gets a long one.
    return rd_kafka_send_offsets_to_transaction(handle, offsets.get(), generation.get(), 10 * step_ms);
  });
  if (refusal && is_from_rebalance(rd_kafka_error_code(refusal.get()))) {
    throw_if_error("abort a transaction", retry_step([](rd_kafka_t* handle) {
                     return rd_kafka_abort_transaction(handle, step_ms);
                   }));
    return false;
  }
  throw_if_error("commit offsets", refusal);
  throw_if_error("commit a transaction",
                 retry_step([](rd_kafka_t* handle) { return rd_kafka_commit_transaction(handle, step_ms); }));
  return true;
}

void KafkaTaskLog::send_entry(const std::string& topic, std::size_t task, std::string_view entry) {
  rd_kafka_topic_t* to = producer_.client().topic(topic);
  split_entry(entry, task_, piece_bytes_, [&](std::string_view key, std::string_view value) {
    producer_.send(to, static_cast<std::int32_t>(task), {key, value});
  });
}

kafka::PartitionList KafkaTaskLog::offsets_of(const Transaction& transaction) const {
  kafka::PartitionList list(rd_kafka_topic_partition_list_new(1));
  // The brokers check the group's generation only when offsets are committed. So every transaction commits
  // one for the tasks topic, even if the task has no source partitions.
  rd_kafka_topic_partition_list_add(list.get(), shared_.names.tasks_topic.c_str(),
                                    static_cast<std::int32_t>(task_))
      ->offset = 0;
  for (const std::string& bytes : transaction.cursors) {
    if (!kafka::TopicCursor::is_topic_cursor(bytes)) continue;
    const kafka::TopicCursor cursor = kafka::TopicCursor::decode(bytes);
    if (rd_kafka_topic_partition_list_find(list.get(), cursor.topic.c_str(), cursor.partition) == nullptr)
      rd_kafka_topic_partition_list_add(list.get(), cursor.topic.c_str(), cursor.partition)->offset =
          cursor.next;
  }
  return list;
}

KafkaTaskLog::Error KafkaTaskLog::retry_step(const std::function<rd_kafka_error_t*(rd_kafka_t*)>& step) {
  const Duration timeout = producer_.client().duration_setting("transaction.timeout.ms");
  Deadline deadline(std::min<Duration>(timeout, kafka::max_outage), stop_requested_);
  while (true) {
    Error error{step(producer_.client().get())};
    if (!error || rd_kafka_error_is_retriable(error.get()) == 0 || deadline.has_passed()) return error;
  }
}

void KafkaTaskLog::throw_if_error(std::string_view what, const Error& error) {
  if (!error) return;
  const kafka::KafkaClient& client = producer_.client();
  rd_kafka_poll(client.get(), 0);
  producer_.throw_if_undelivered();
  const std::string text =
      client.without_secrets(fmt::format("cannot {} as `{}`: {}", what, shared_.names.transactional_id(task_),
                                         rd_kafka_error_string(error.get())));
  if (kafka::is_permanent(rd_kafka_error_code(error.get()))) throw Failure(text);
  throw RetriableError(text);
}

void KafkaTaskLog::report_trims() {
  // A change of leader fails a few trims, which is not worth a warning. If they keep failing, a warning comes
  // about every five minutes.
  constexpr int failures_before_warning = 3, failures_between_warnings = 60;
  while (const kafka::Event reply{rd_kafka_queue_poll(trim_replies_.get(), 0)}) {
    const TrimError fault = trim_error_in(*reply);
    if (fault.code == RD_KAFKA_RESP_ERR_NO_ERROR) {
      failed_trims_ = 0;
      continue;
    }
    const int first_warning = kafka::is_permanent(fault.code) ? 0 : failures_before_warning;
    if (failed_trims_++ % failures_between_warnings == first_warning)
      log_warning("task {} {}", task_, fault.text);
  }
}

void KafkaTaskLog::trim(std::int64_t inbox, std::int64_t changes) {
  constexpr auto least_pause = 5s;
  if (changes <= changes_.first && Steady::now() < trimmed_at_ + least_pause) return;
  trimmed_at_ = Steady::now();
  changes_.first = std::max(changes_.first, changes);
  request_trim(producer_.client(), task_,
               {{shared_.names.inbox_topic, inbox}, {shared_.names.changes_topic, changes_.first}},
               trim_replies_.get());
}

}  // namespace tidegate::cluster
