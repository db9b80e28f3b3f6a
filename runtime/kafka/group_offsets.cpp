#include "runtime/kafka/group_offsets.hpp"

#include <fmt/core.h>

#include "runtime/connectors/kafka_cursor.hpp"

namespace tidegate::kafka {
namespace {

Client::Role member_of(const std::string& group) {
  Client::Role role = reader_role();
  role.fixed["group.id"] = group;
  // The client lasts this much longer for a commit that has found no coordinator, or has had no reply.
  role.fixed["session.timeout.ms"] = role.fixed["socket.timeout.ms"] = "3000";
  return role;
}

}  // namespace

GroupOffsets::GroupOffsets(const KafkaPlan& plan, std::string group)
    : group_(std::move(group)),
      client_(plan, member_of(group_)),
      replies_(rd_kafka_queue_new(client_.get())) {
  rd_kafka_poll_set_consumer(client_.get());
}

void GroupOffsets::commit(const std::vector<std::string>& cursors) {
  wanted_.clear();
  for (const std::string& bytes : cursors) {
    if (!Cursor::is_one(bytes)) continue;
    const Cursor cursor = Cursor::decode(bytes);
    // Two sources may read one topic.
    std::int64_t& offset = wanted_.try_emplace({cursor.topic, cursor.partition}, cursor.next).first->second;
    offset = std::min(offset, cursor.next);
  }
  take_reply(0);
  send();
}

void GroupOffsets::flush() {
  constexpr int wait_ms = 3000;
  take_reply(wait_ms);
  if (under_way_) return;
  send();
  take_reply(wait_ms);
}

void GroupOffsets::send() {
  // The brokers forget the offsets of a group without members unless they are committed again.
  constexpr std::chrono::minutes renewal{10};
  if (under_way_ || wanted_.empty() || (wanted_ == sent_ && Steady::now() < sent_at_ + renewal)) return;
  const PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(wanted_.size())));
  for (const auto& [place, offset] : wanted_) {
    rd_kafka_topic_partition_list_add(list.get(), place.first.c_str(), place.second)->offset = offset;
  }
  under_way_ = rd_kafka_commit_queue(client_.get(), list.get(), replies_.get(), nullptr, nullptr) ==
               RD_KAFKA_RESP_ERR_NO_ERROR;
  if (under_way_) sent_ = wanted_;
  sent_at_ = Steady::now();
}

void GroupOffsets::take_reply(int milliseconds) {
  // Events that nobody takes would pile up.
  while (Message(rd_kafka_consumer_poll(client_.get(), 0))) {
  }
  const Event reply(under_way_ ? rd_kafka_queue_poll(replies_.get(), milliseconds) : nullptr);
  if (!reply) return;
  under_way_ = false;
  const Code fault = rd_kafka_event_error(reply.get());
  if (fault != RD_KAFKA_RESP_ERR_NO_ERROR) sent_.clear();
  if (std::exchange(last_fault_, fault) == fault || fault == RD_KAFKA_RESP_ERR_NO_ERROR) return;
  warn(fmt::format("cannot commit offsets to the group `{}`, so its lag is out of date: {}", group_,
                   rd_kafka_err2str(fault)));
}

}  // namespace tidegate::kafka
