#include "cluster/kafka/group_membership.hpp"

#include <span>

#include "base/log.hpp"
#include "base/retry.hpp"

namespace tidegate::cluster {
namespace {

using namespace std::chrono_literals;
using kafka::Steady;

constexpr auto renew_every = 500ms;

kafka::KafkaClient::Config member_config(const KafkaPlan& plan, const KafkaNames& names,
                                         const std::string& node_name) {
  kafka::KafkaClient::Config config = kafka::consumer_config();
  const auto client = plan.settings.find("client.id");
  config.defaults.insert({{"session.timeout.ms", "10000"}, {"heartbeat.interval.ms", "200"}});
  config.overrides.insert(
      {{"group.id", names.group},
       {"partition.assignment.strategy", "range"},
       {"client.id",
        fmt::format("{}-{}", client == plan.settings.end() ? "tidegate" : client->second, node_name)}});
  config.events = RD_KAFKA_EVENT_REBALANCE;
  return config;
}

}  // namespace

GroupMembership::GroupMembership(const KafkaPlan& plan, const KafkaNames& names, const std::string& node_name)
    : names_(names),
      client_(plan, member_config(plan, names, node_name)),
      events_(rd_kafka_queue_get_consumer(client_.get())),
      renewals_(rd_kafka_queue_new(client_.get())),
      // The last fifth is a margin for clocks that run at different rates.
      lease_(client_.duration_setting("session.timeout.ms") * 4 / 5) {
  rd_kafka_poll_set_consumer(client_.get());
  client_.await_topic(names_.tasks_topic);
  const kafka::PartitionList topics(rd_kafka_topic_partition_list_new(1));
  rd_kafka_topic_partition_list_add(topics.get(), names_.tasks_topic.c_str(), RD_KAFKA_PARTITION_UA);
  client_.retry("join the group `" + names_.group + "`",
                [&] { return rd_kafka_subscribe(client_.get(), topics.get()); });
}

GroupMembership::~GroupMembership() {
  const kafka::Owned<rd_kafka_error_t, rd_kafka_error_destroy> fault(
      rd_kafka_consumer_close_queue(client_.get(), events_.get()));
  // After the session timeout the group has dropped this node anyway.
  Deadline deadline(client_.duration_setting("session.timeout.ms"));
  while (!fault && rd_kafka_consumer_closed(client_.get()) == 0 && !deadline.has_passed()) {
    const kafka::Event event(rd_kafka_queue_poll(events_.get(), 10));
    if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_REBALANCE) rd_kafka_assign(client_.get(), nullptr);
  }
}

void GroupMembership::poll(std::chrono::milliseconds wait) {
  // librdkafka checks whether a heartbeat is due only when something wakes its thread, as this call does.
  if (auto* unused = rd_kafka_consumer_group_metadata(client_.get()))
    rd_kafka_consumer_group_metadata_destroy(unused);
  for (; const kafka::Event event{rd_kafka_queue_poll(events_.get(), static_cast<int>(wait.count()))};
       wait = 0ms) {
    if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_REBALANCE) rebalance(*event);
    if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_ERROR) handle_error(*event);
  }
  renew_lease();
}

void GroupMembership::handle_error(rd_kafka_event_t& error) {
  const kafka::ErrorCode code = rd_kafka_event_error(&error);
  const std::string text = client_.without_secrets(fmt::format(
      "cannot be a member of the group `{}`: {}", names_.group, rd_kafka_event_error_string(&error)));
  if (code == RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT)
    throw Failure(text +
                  ". `session.timeout.ms` must lie within the brokers' `group.min.session.timeout.ms` and "
                  "`group.max.session.timeout.ms`.");
  if (kafka::is_permanent(code) || code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
      code == RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL || rd_kafka_event_error_is_fatal(&error) != 0)
    throw Failure(text);
  log_debug("{}", text);
}

void GroupMembership::rebalance(rd_kafka_event_t& event) {
  is_rebalancing_ = rd_kafka_event_error(&event) != RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
  rebalanced_at_ = Steady::now();
  {
    const std::scoped_lock lock(mutex_);
    confirmed_at_.reset();
    if (!is_rebalancing_) {
      // Take the metadata before the client can move on to another generation, so that it matches this
      // assignment.
      generation_ = Generation(rd_kafka_consumer_group_metadata(client_.get()),
                               rd_kafka_consumer_group_metadata_destroy);
      const auto* assigned = rd_kafka_event_topic_partition_list(&event);
      tasks_.emplace();
      for (const auto& partition : std::span(assigned->elems, static_cast<std::size_t>(assigned->cnt)))
        tasks_->insert(static_cast<std::size_t>(partition.partition));
    } else if (rd_kafka_assignment_lost(client_.get()) != 0) {
      log_warning("the group `{}` has dropped this node, so it gives up its tasks and joins again",
                  names_.group);
      tasks_.reset();
    }
  }
  changed_.notify_all();
  // The tasks topic is empty, so the client is given no partition to fetch.
  const kafka::PartitionList none(rd_kafka_topic_partition_list_new(0));
  rd_kafka_assign(client_.get(), is_rebalancing_ ? nullptr : none.get());
}

/// librdkafka does not report the results of heartbeats. An offset commit also counts as a heartbeat, and its
/// reply is reported.
void GroupMembership::renew_lease() {
  if (const kafka::Event reply{is_renewing_ ? rd_kafka_queue_poll(renewals_.get(), 0) : nullptr}) {
    is_renewing_ = false;
    const std::scoped_lock lock(mutex_);
    if (rd_kafka_event_error(reply.get()) == RD_KAFKA_RESP_ERR_NO_ERROR && renewal_sent_at_ > rebalanced_at_)
      confirmed_at_ = renewal_sent_at_;
  }
  const bool is_due = renewal_sent_at_ < rebalanced_at_ || Steady::now() >= renewal_sent_at_ + renew_every;
  if (is_renewing_ || is_rebalancing_ || !is_due || !tasks_ || tasks_->empty()) return;
  const kafka::PartitionList list(rd_kafka_topic_partition_list_new(1));
  rd_kafka_topic_partition_list_add(list.get(), names_.tasks_topic.c_str(),
                                    static_cast<std::int32_t>(*tasks_->begin()))
      ->offset = 0;
  renewal_sent_at_ = Steady::now();
  is_renewing_ = rd_kafka_commit_queue(client_.get(), list.get(), renewals_.get(), nullptr, nullptr) ==
                 RD_KAFKA_RESP_ERR_NO_ERROR;
}

std::optional<std::set<std::size_t>> GroupMembership::tasks() const {
  const std::scoped_lock lock(mutex_);
  return tasks_;
}

bool GroupMembership::is_assigned(std::size_t task) const {
  const std::scoped_lock lock(mutex_);
  return tasks_ && tasks_->contains(task);
}

bool GroupMembership::holds_lease(std::size_t task, Steady::time_point since) const {
  const std::scoped_lock lock(mutex_);
  return tasks_ && tasks_->contains(task) && confirmed_at_ && *confirmed_at_ >= since &&
         Steady::now() < *confirmed_at_ + lease_;
}

GroupMembership::Generation GroupMembership::await_generation(std::size_t task, const Generation& stale,
                                                              std::chrono::milliseconds longest) const {
  std::unique_lock lock(mutex_);
  const auto is_ours = [&] { return tasks_ && tasks_->contains(task); };
  changed_.wait_for(lock, longest, [&] { return !is_ours() || generation_ != stale; });
  return is_ours() && generation_ != stale ? generation_ : nullptr;
}

}  // namespace tidegate::cluster
