#include "runtime/cluster/broker/directory.hpp"

#include "messages/log.hpp"
#include "messages/pack_fields.hpp"
#include "runtime/cluster/task.hpp"
#include "runtime/kafka/make_topic.hpp"

namespace tidegate::cluster {
namespace {

/// Each proposal has its own key, so that compaction keeps the first, which is the one that counts.
constexpr std::string_view definition_prefix = "definition/";
constexpr std::string_view node_prefix = "node/";
constexpr int flush_ms = 3000;

kafka::Client::Role writer_role() {
  return {.type = RD_KAFKA_PRODUCER,
          .fixed = {{"enable.idempotence", "true"},
                    {"linger.ms", "0"},
                    {"message.max.bytes", "1000000"},
                    {"message.timeout.ms", "10000"}}};
}

}  // namespace

Directory::Directory(const Plan& plan, const Names& names, std::optional<std::size_t> tasks,
                     kafka::StopRequested stop_requested)
    : kafka_(plan.kafka),
      names_(names),
      stop_requested_(std::move(stop_requested)),
      reader_(kafka_, kafka::reader_role()),
      writer_(kafka_, writer_role()) {
  kafka::make_topic(reader_, names_.nodes, 1, {{"cleanup.policy", "compact"}});
  writer_.await_topic(names_.nodes);
  tail_.emplace(reader_, names_.nodes, 0, next_);
  catch_up();
  Definition wanted = Definition::of(plan, tasks.value_or(usual_tasks));
  if (!definition_) make_cluster(wanted);
  if (!tasks) wanted.tasks = definition_->tasks;
  if (const std::string lines = definition_->differences(wanted); !lines.empty()) {
    throw UsageError(fmt::format(
        "{} does not fit the cluster `{}`:{}\nUndo the change, or start a new cluster under another name.",
        plan.file, names_.cluster, lines));
  }
  make_task_topics();
}

void Directory::catch_up() {
  const OffsetRange range = find_offsets(writer_, names_.nodes, 0);
  if (range.end > range.first)
    tail_->read_to(
        range.end, [this](const auto& message) { take(message); }, stop_requested_);
}

void Directory::make_cluster(const Definition& wanted) {
  std::int32_t partitions = 0;
  if (reader_.count_partitions(names_.changes, partitions) == RD_KAFKA_RESP_ERR_NO_ERROR) {
    // Another node may have just made it, after its definition.
    catch_up();
    if (definition_) return;
    throw Failure(
        fmt::format("the topic `{}` is left from an earlier cluster, whose definition in `{}` is gone. "
                    "Delete `{}` and `{}` too, or choose another name.",
                    names_.changes, names_.nodes, names_.changes, names_.inbox));
  }
  writer_.insist(fmt::format("write the cluster's definition to the topic `{}`", names_.nodes), [&] {
    write(std::string(definition_prefix) + wanted.id, wanted.json());
    flush();
    catch_up();
    return definition_ ? RD_KAFKA_RESP_ERR_NO_ERROR : RD_KAFKA_RESP_ERR__MSG_TIMED_OUT;
  });
  if (definition_->id == wanted.id)
    log_info("made the cluster `{}`, with {} tasks", names_.cluster, wanted.tasks);
}

void Directory::make_task_topics() {
  // Tasks trim their own logs, and the brokers then free whole segments.
  kafka::Settings config{{"cleanup.policy", "delete"},
                         {"retention.ms", "-1"},
                         {"retention.bytes", "-1"},
                         {"segment.bytes", "67108864"}};
  if (const auto limit = kafka_.settings.find("message.max.bytes"); limit != kafka_.settings.end())
    config["max.message.bytes"] =
        std::to_string(std::max(2 * std::stoul(limit->second, nullptr, 0), 1UL << 20U));
  const auto make = [&](const std::string& topic) {
    const auto tasks = static_cast<std::int32_t>(definition_->tasks);
    const std::int32_t partitions = kafka::make_topic(reader_, topic, tasks, config);
    if (partitions == tasks) return;
    throw Failure(
        fmt::format("the topic `{}` has {} partitions, but the cluster has {} tasks, and needs one for each",
                    topic, partitions, tasks));
  };
  for (const std::string* topic : {&names_.tasks, &names_.inbox, &names_.changes}) make(*topic);
}

void Directory::take(const rd_kafka_message_t& message) {
  next_ = message.offset + 1;
  const std::string_view key = kafka::key_of(message);
  try {
    if (key.starts_with(definition_prefix) && !definition_)
      definition_ = Definition::parse(kafka::value_of(message));
    if (!key.starts_with(node_prefix) || !definition_ || definition_->wire_format != wire_format) return;
    if (message.len == 0) return roster_.remove(std::string(key.substr(node_prefix.size())));
    roster_.add(unpacked<Announcement>(kafka::value_of(message)));
  } catch (const Failure& fault) {
    throw Failure(fmt::format("offset {} of the topic `{}` was not written by tidegate: {}", message.offset,
                              names_.nodes, fault.what()));
  }
}

bool Directory::poll() {
  for (const kafka::Client* client : {&reader_, &writer_}) rd_kafka_poll(client->get(), 0);
  const std::int64_t before = next_;
  try {
    if (!tail_) tail_.emplace(reader_, names_.nodes, 0, next_);
    while (const kafka::Message message = tail_->poll()) take(*message);
  } catch (const kafka::Setback& setback) {
    log_debug("{}", setback.what());
    tail_.reset();
  }
  return next_ != before;
}

void Directory::write(const std::string& key, std::string_view value) {
  rd_kafka_produce(writer_.topic(names_.nodes), 0, RD_KAFKA_MSG_F_COPY, const_cast<char*>(value.data()),
                   value.size(), key.data(), key.size(), nullptr);
}

void Directory::announce(const Announcement& node) {
  write(std::string(node_prefix) + node.run, packed(node).view());
}

void Directory::forget(const std::string& run) {
  write(std::string(node_prefix) + run, {});
}

void Directory::flush() {
  rd_kafka_flush(writer_.get(), flush_ms);
}

}  // namespace tidegate::cluster
