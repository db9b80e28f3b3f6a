#include "cluster/kafka/metadata_topic.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include "base/log.hpp"
#include "base/pack_fields.hpp"
#include "connectors/kafka/earlier_output.hpp"
#include "storage/checkpoint/redeployment.hpp"

namespace tidegate::cluster {
namespace {

/// Each proposed definition has its own key, so that compaction keeps the first one, which is the one that
/// counts. If it has no details, they come from the first later proposal with the same settings.
constexpr std::string_view definition_prefix = "definition/";
constexpr std::string_view change_prefix = "change/";
constexpr std::string_view node_prefix = "node/";
constexpr int flush_ms = 3000;

kafka::KafkaClient::Config writer_config() {
  return {.type = RD_KAFKA_PRODUCER,
          .overrides = {{"enable.idempotence", "true"},
                        {"linger.ms", "0"},
                        {"message.max.bytes", "1000000"},
                        {"message.timeout.ms", "10000"}}};
}

}  // namespace

MetadataTopic::MetadataTopic(const Plan& plan, const KafkaNames& names, const Options& options,
                             StopRequested stop_requested)
    : kafka_(plan.kafka),
      names_(names),
      stop_requested_(std::move(stop_requested)),
      reader_(kafka_, kafka::consumer_config()),
      writer_(kafka_, writer_config()) {
  // A node that is creating the cluster right now writes the definition before any state. Looking for the
  // state first means that state without a definition is never just a race.
  const bool is_new = !topics_.hold_state();
  if (topics_.has_metadata_topic()) catch_up();
  if (!is_new && !definition_) {
    throw Failure(fmt::format(
        "the topic `{}` is left from an earlier cluster, whose definition in `{}` is gone, or is another "
        "job's. Choose another name, or delete `{}` and `{}` too if they are of no more use.",
        names_.changes_topic, names_.nodes_topic, names_.changes_topic, names_.inbox_topic));
  }
  Definition wanted = Definition::for_new_cluster(plan, options.tasks.value_or(default_tasks));
  check_compatible(plan, options, wanted);
  topics_.check_settings(wanted.tasks);
  // Only a new cluster is refused for a risk. One that has run has had the risk all along, and gets a
  // warning.
  const bool refuses = is_new && !options.allow_state_loss;
  if (refuses) refuse_duplicate_output(plan);
  report_risks(refuses);
  if (options.check_only) return;

  topics_.create_metadata_topic();
  if (!definition_ || !definition_->details) propose(wanted);
  check_compatible(plan, options, wanted);
  topics_.create_task_topics(wanted.tasks);
  if (refuses) report_risks(true);
  if (definition_->id != wanted.id) return;
  log_info("made the cluster `{}`, with {} tasks", names_.cluster, wanted.tasks);
  if (topics_.count_brokers() == 1)
    log_warning("there is one broker, so the cluster's state has one replica, and is lost with that disk");
}

void MetadataTopic::catch_up() {
  if (!partition_) {
    writer_.await_topic(names_.nodes_topic);
    reader_.await_topic(names_.nodes_topic);
    partition_.emplace(reader_, names_.nodes_topic, 0, next_offset_);
  }
  const OffsetRange range = find_offsets(writer_, names_.nodes_topic, 0);
  if (range.end > range.first)
    partition_->read_to(
        range.end, [this](const auto& message) { apply(message); }, stop_requested_);
}

void MetadataTopic::check_compatible(const Plan& plan, const Options& options, Definition& wanted) const {
  if (!definition_) return;
  if (!options.tasks) wanted.tasks = definition_->tasks;
  Definition compared = wanted;
  // A node may come with any pipeline that the cluster has had, and then runs the present one.
  if (std::ranges::count(changes_, plan.version, &PipelineChange::version) > 0) {
    const auto is_of_clients = [](const auto& setting) { return setting.first.starts_with("kafka."); };
    std::erase_if(compared.settings, std::not_fn(is_of_clients));
    std::ranges::remove_copy_if(definition_->settings,
                                std::inserter(compared.settings, compared.settings.end()), is_of_clients);
    compared.details = definition_->details;
  }
  const std::string lines = definition_->differences(compared);
  if (lines.empty()) return;
  throw UsageError(
      fmt::format("{} does not fit the cluster `{}`{}:{}\nUndo the change, or make it with `tidegate cluster "
                  "apply` while the cluster runs.",
                  plan.file, names_.cluster,
                  changes_.empty() ? "" : ", in any of its versions. From the first, it differs in", lines));
}

void MetadataTopic::refuse_duplicate_output(const Plan& plan) const {
  const std::string topic = kafka::find_earlier_output(plan);
  // The records may be those of a node of this cluster that has started meanwhile.
  if (topic.empty() || topics_.hold_state()) return;
  throw Failure(fmt::format(
      "the cluster `{}` has no state, but the topic `{}` already holds output of this pipeline, which it "
      "would write again. If the name is mistyped, correct --cluster. If a single node wrote it, go on with "
      "that node, or give the cluster output topics of its own. Pass {} to write it all again.",
      names_.cluster, topic, state_loss_flag));
}

void MetadataTopic::report_risks(bool refuses) const {
  std::vector<std::string> risks = topics_.find_unreplicated();
  if (std::string fault = topics_.find_trim_error(); !fault.empty()) risks.push_back(std::move(fault));
  for (const std::string& risk : risks) {
    if (refuses) throw Failure(fmt::format("{}, or pass {} to start all the same.", risk, state_loss_flag));
    log_warning("{}", risk);
  }
}

void MetadataTopic::propose(const Definition& wanted) {
  catch_up();
  writer_.retry(fmt::format("write the cluster's definition to the topic `{}`", names_.nodes_topic), [&] {
    // This node adds its details only to a definition whose settings equal its own.
    const auto is_settled = [&] {
      return definition_ && (definition_->details || definition_->settings != wanted.settings);
    };
    if (!is_settled()) {
      write(std::string(definition_prefix) + wanted.id, wanted.json());
      flush();
      catch_up();
    }
    return is_settled() ? RD_KAFKA_RESP_ERR_NO_ERROR : RD_KAFKA_RESP_ERR__MSG_TIMED_OUT;
  });
}

void MetadataTopic::apply(const rd_kafka_message_t& message) {
  next_offset_ = message.offset + 1;
  const std::string_view key = kafka::key_of(message);
  try {
    if (key.starts_with(definition_prefix) && !(definition_ && definition_->details)) {
      const Definition proposal = Definition::parse(kafka::value_of(message));
      if (!definition_) definition_ = proposal;
      if (proposal.settings == definition_->settings) definition_->details = proposal.details;
    }
    if (key.starts_with(change_prefix)) {
      auto change = unpacked<PipelineChange>(kafka::value_of(message));
      if (change.layouts.size() != (change.number == 1 ? 2 : 1))
        throw Failure("it is no change of a pipeline");
      if (change.number == changes_.size() + 1) changes_.push_back(std::move(change));
    }
    if (!key.starts_with(node_prefix) || !definition_ || definition_->wire_format > wire_format) return;
    if (message.len == 0) return registry_.remove(std::string(key.substr(node_prefix.size())));
    registry_.add(NodeAnnouncement::read(kafka::value_of(message)));
  } catch (const Failure& fault) {
    throw Failure(fmt::format("offset {} of the topic `{}` was not written by tidegate: {}", message.offset,
                              names_.nodes_topic, fault.what()));
  }
}

bool MetadataTopic::poll() {
  for (const kafka::KafkaClient* client : {&reader_, &writer_}) rd_kafka_poll(client->get(), 0);
  const std::int64_t before = next_offset_;
  try {
    if (!partition_) partition_.emplace(reader_, names_.nodes_topic, 0, next_offset_);
    while (const kafka::Message message = partition_->poll()) apply(*message);
  } catch (const RetriableError& error) {
    log_debug("{}", error.what());
    partition_.reset();
  }
  return next_offset_ != before;
}

void MetadataTopic::write(const std::string& key, std::string_view value) {
  rd_kafka_produce(writer_.topic(names_.nodes_topic), 0, RD_KAFKA_MSG_F_COPY, const_cast<char*>(value.data()),
                   value.size(), key.data(), key.size(), nullptr);
}

void MetadataTopic::announce(const NodeAnnouncement& node) {
  write(std::string(node_prefix) + node.instance_id, node.write().view());
}

void MetadataTopic::unregister(const std::string& instance_id) {
  write(std::string(node_prefix) + instance_id, {});
}

void MetadataTopic::propose(const PipelineChange& change) {
  write(fmt::format("{}{}/{}", change_prefix, change.number, change.id), packed(change).view());
}

void MetadataTopic::flush() {
  rd_kafka_flush(writer_.get(), flush_ms);
}

}  // namespace tidegate::cluster
