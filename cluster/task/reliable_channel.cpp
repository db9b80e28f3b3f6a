#include "cluster/task/reliable_channel.hpp"

#include <utility>

#include "base/pack.hpp"

namespace tidegate::cluster {
namespace {

constexpr Duration probe_interval = std::chrono::milliseconds{250};
/// Silence is counted in probes and not in time, so that a task that was frozen does not blame its peers.
constexpr std::size_t probes_until_silent = 4;
constexpr std::size_t window_bytes = std::size_t{2} << 20U;
constexpr std::size_t max_queued_for_silent_peer = std::size_t{16} << 20U;
/// The low bits of an incarnation count the sessions that this side has ended without a restart.
constexpr unsigned session_bits = 20;

}  // namespace

Packet Packet::decode(std::string_view bytes) {
  Unpacker in(bytes);
  return {in.count(), in.count(), in.count(), in.count(), in.count(),
          in.count(), in.count(), in.flag(),  in.text()};
}

std::string Packet::encode() const {
  Bytes bytes;
  Packer out(bytes);
  out.count(task).count(sender).count(receiver).count(serial).count(echo).count(sequence).count(acknowledged);
  out.flag(wants_reply).text(payload);
  return std::string(bytes.view());
}

ReliableChannel::ReliableChannel(std::size_t task, std::uint64_t start)
    : task_(task), own_incarnation_(start << session_bits) {}

void ReliableChannel::end_session() {
  in_session_ = false;
  queue_.clear();
  first_queued_ = delivered_ = 0;
  queued_bytes_ = in_flight_ = bytes_in_flight_ = 0;
}

void ReliableChannel::send(std::string payload) {
  if (!in_session_) return;
  queued_bytes_ += payload.size();
  queue_.push_back({std::move(payload)});
  if (queued_bytes_ < max_queued_for_silent_peer || silent_since() == ArrivalTime::max()) return;
  // The peer is silent, so most of the queued asks have timed out by now. Drop the queue: a new session
  // repeats only those that are still open.
  ++own_incarnation_;
  end_session();
}

ReliableChannel::Received ReliableChannel::receive(const Packet& packet) {
  if (packet.sender < peer_incarnation_) return {};
  if (packet.sender > peer_incarnation_) {
    peer_incarnation_ = packet.sender;
    peer_serial_ = 0;
    end_session();
  }
  peer_serial_ = std::max(peer_serial_, packet.serial);
  owes_reply_ |= packet.wants_reply;
  if (packet.receiver != own_incarnation_) return {};

  Received received{.new_session = !std::exchange(in_session_, true)};
  take_acknowledgement(packet);
  if (!packet.payload.empty() && packet.sequence == delivered_) {
    ++delivered_;
    received.payload = packet.payload;
  }
  return received;
}

void ReliableChannel::take_acknowledgement(const Packet& packet) {
  if (packet.echo >= awaited_) awaited_ = unanswered_probes_ = 0;
  for (; first_queued_ < packet.acknowledged && !queue_.empty(); ++first_queued_, queue_.pop_front()) {
    queued_bytes_ -= queue_.front().payload.size();
    if (in_flight_ == 0) continue;
    --in_flight_;
    bytes_in_flight_ -= queue_.front().payload.size();
  }
  // The peer has received a later packet but still lacks the first payload in flight. So that payload was
  // lost: resend it and all after it.
  if (in_flight_ > 0 && packet.echo >= queue_.front().serial) in_flight_ = bytes_in_flight_ = 0;
}

std::string ReliableChannel::make_packet(ArrivalTime now, bool wants_reply, std::string_view payload) {
  ++serial_;
  owes_reply_ = false;
  if (wants_reply && awaited_ == 0) {
    awaited_ = serial_;
    awaited_since_ = now;
    next_probe_ = now + probe_interval;
  }
  return Packet{task_,      own_incarnation_, peer_incarnation_,
                serial_,    peer_serial_,     first_queued_ + in_flight_,
                delivered_, wants_reply,      payload}
      .encode();
}

std::vector<std::string> ReliableChannel::flush(ArrivalTime now, bool expecting) {
  std::vector<std::string> packets;
  for (; in_flight_ < queue_.size() && bytes_in_flight_ < window_bytes; ++in_flight_) {
    Unacknowledged& next = queue_[in_flight_];
    packets.push_back(make_packet(now, true, next.payload));
    next.serial = serial_;
    bytes_in_flight_ += next.payload.size();
  }
  if (!expecting && queue_.empty()) {
    next_probe_ = ArrivalTime::max();
  } else if (next_probe_ <= now || next_probe_ == ArrivalTime::max()) {
    unanswered_probes_ += awaited_ == 0 ? 0 : 1;
    packets.push_back(make_packet(now, true, {}));
    next_probe_ = now + probe_interval;
  }
  if (owes_reply_) packets.push_back(make_packet(now, false, {}));
  return packets;
}

ArrivalTime ReliableChannel::silent_since() const {
  return unanswered_probes_ >= probes_until_silent ? awaited_since_ : ArrivalTime::max();
}

}  // namespace tidegate::cluster
