#include "cluster/task/peer_task.hpp"

namespace tidegate::cluster {

PeerTask::PeerTask(const WireCodec& codec, std::size_t task, std::uint64_t start)
    : codec_(codec), own_task_(task), channel_(codec.sender_number(), start), asks_(codec.topology()) {}

void PeerTask::write(const RemoteMessage& remote) {
  constexpr std::size_t payload_bytes = std::size_t{128} << 10U;
  Packer out(payload_);
  codec_.pack(out, remote);
  if (payload_.size() >= payload_bytes) send_payload();
}

void PeerTask::send_payload() {
  if (!payload_.empty()) channel_.send(std::string(payload_.view()));
  payload_.clear();
}

void PeerTask::send(RemoteMessage remote) {
  auto& message = remote.message;
  if (auto* replies = std::get_if<ReplyBatch>(&message)) session_.unmark(*replies);
  if (auto* wakeup = std::get_if<Wakeup>(&message); wakeup != nullptr && !session_.unmark(*wakeup)) return;
  write(remote);
  if (auto* asks = std::get_if<AskBatch>(&message)) asks_.track(std::move(*asks));
  if (const auto* watches = std::get_if<std::vector<Watch>>(&message)) asks_.track(*watches);
  if (const auto* overdue = std::get_if<TimedOutWatches>(&message)) asks_.track(*overdue);
}

void PeerTask::start_session(std::vector<RemoteMessage>& arrived) {
  for (const NeedId id : session_.start_session()) {
    arrived.push_back({own_task_, codec_.topology().needs[id.need].plan->feature, TimedOutWatches{{id}}});
  }
  payload_.clear();
  for (const RemoteMessage& again : asks_.to_resend()) write(again);
}

bool PeerTask::accept(RemoteMessage& remote) {
  auto& message = remote.message;
  if (const auto* wakeup = std::get_if<Wakeup>(&message)) return asks_.accept(*wakeup);
  if (auto* replies = std::get_if<ReplyBatch>(&message)) asks_.accept(*replies);
  if (auto* asks = std::get_if<AskBatch>(&message)) session_.mark(*asks);
  if (auto* watches = std::get_if<std::vector<Watch>>(&message)) session_.mark(*watches);
  if (auto* overdue = std::get_if<TimedOutWatches>(&message)) session_.mark(*overdue);
  return true;
}

void PeerTask::receive(const Packet& packet, ArrivalTime now, std::vector<RemoteMessage>& arrived) {
  const ReliableChannel::Received received = channel_.receive(packet);
  if (received.new_session) {
    first_session_at_ = std::min(first_session_at_, now);
    start_session(arrived);
  }
  for (Unpacker in(received.payload); !in.done();) {
    RemoteMessage remote = codec_.unpack_message(in, packet.task % codec_.topology().options.shards);
    if (accept(remote)) arrived.push_back(std::move(remote));
  }
}

void PeerTask::record_shuffle_batch(ArrivalTime now) {
  // A silent task may have only just started: its node has yet to be announced and linked with, and a
  // handshake may have to time out first.
  constexpr Duration time_to_link = std::chrono::seconds{10};
  const bool is_silent = channel_.silent_since() != ArrivalTime::max();
  commits_unreachable_since_ = is_silent ? std::min(commits_unreachable_since_, now) : ArrivalTime::max();
  is_link_cut_ = commits_unreachable_since_ + time_to_link <= now;
}

void PeerTask::expire_asks(ArrivalTime now, ArrivalTime start_up_end, std::vector<RemoteMessage>& arrived) {
  next_deadline_ = ArrivalTime::max();
  if (!is_unreachable()) return;
  const std::size_t first = arrived.size();
  const ArrivalTime backlog_end =
      is_link_cut_ ? ArrivalTime::min() : std::max(start_up_end, first_session_at_);
  next_deadline_ = asks_.expire(channel_.silent_since(), backlog_end, now, arrived);
  for (std::size_t index = first; index < arrived.size(); ++index) arrived[index].task = own_task_;
}

std::vector<std::string> PeerTask::flush(ArrivalTime now) {
  send_payload();
  return channel_.flush(now, !asks_.empty());
}

}  // namespace tidegate::cluster
