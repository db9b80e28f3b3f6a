#include "cluster/task/channel.hpp"

#include <utility>

#include "base/pack.hpp"

namespace tidegate::cluster {
namespace {

constexpr Duration probe_interval = std::chrono::milliseconds{250};
/// Counted, not timed, so that a task that was frozen does not blame its peers.
constexpr std::size_t probes_until_silent = 4;
constexpr std::size_t window_bytes = std::size_t{2} << 20U;
constexpr std::size_t most_bytes_for_the_silent = std::size_t{16} << 20U;
/// The low bits of an incarnation count the sessions that it has ended itself.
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

Channel::Channel(std::size_t task, std::uint64_t start) : task_(task), own_(start << session_bits) {}

void Channel::end_session() {
  in_session_ = false;
  queue_.clear();
  first_queued_ = taken_ = 0;
  queued_bytes_ = under_way_ = bytes_under_way_ = 0;
}

void Channel::send(std::string payload) {
  if (!in_session_) return;
  queued_bytes_ += payload.size();
  queue_.push_back({std::move(payload)});
  if (queued_bytes_ < most_bytes_for_the_silent || silent_since() == ArrivalTime::max()) return;
  // Most of it has been given up on by now, and a new session asks only for the rest.
  ++own_;
  end_session();
}

Channel::News Channel::receive(const Packet& packet) {
  if (packet.sender < peer_) return {};
  if (packet.sender > peer_) {
    peer_ = packet.sender;
    heard_ = 0;
    end_session();
  }
  heard_ = std::max(heard_, packet.serial);
  owes_reply_ |= packet.wants_reply;
  if (packet.receiver != own_) return {};

  News news{.new_session = !std::exchange(in_session_, true)};
  take_acknowledgement(packet);
  if (!packet.payload.empty() && packet.sequence == taken_) {
    ++taken_;
    news.payload = packet.payload;
  }
  return news;
}

void Channel::take_acknowledgement(const Packet& packet) {
  if (packet.echo >= awaited_) awaited_ = vain_probes_ = 0;
  for (; first_queued_ < packet.acknowledged && !queue_.empty(); ++first_queued_, queue_.pop_front()) {
    queued_bytes_ -= queue_.front().payload.size();
    if (under_way_ == 0) continue;
    --under_way_;
    bytes_under_way_ -= queue_.front().payload.size();
  }
  // The peer has heard a later packet and still lacks this one, so it and all after it go again.
  if (under_way_ > 0 && packet.echo >= queue_.front().serial) under_way_ = bytes_under_way_ = 0;
}

std::string Channel::make_packet(ArrivalTime now, bool wants_reply, std::string_view payload) {
  ++serial_;
  owes_reply_ = false;
  if (wants_reply && awaited_ == 0) {
    awaited_ = serial_;
    awaited_since_ = now;
    next_probe_ = now + probe_interval;
  }
  return Packet{task_, own_, peer_, serial_, heard_, first_queued_ + under_way_, taken_, wants_reply, payload}
      .encode();
}

std::vector<std::string> Channel::flush(ArrivalTime now, bool expecting) {
  std::vector<std::string> packets;
  for (; under_way_ < queue_.size() && bytes_under_way_ < window_bytes; ++under_way_) {
    Unacknowledged& next = queue_[under_way_];
    packets.push_back(make_packet(now, true, next.payload));
    next.serial = serial_;
    bytes_under_way_ += next.payload.size();
  }
  if (!expecting && queue_.empty()) {
    next_probe_ = ArrivalTime::max();
  } else if (next_probe_ <= now || next_probe_ == ArrivalTime::max()) {
    vain_probes_ += awaited_ == 0 ? 0 : 1;
    packets.push_back(make_packet(now, true, {}));
    next_probe_ = now + probe_interval;
  }
  if (owes_reply_) packets.push_back(make_packet(now, false, {}));
  return packets;
}

ArrivalTime Channel::silent_since() const {
  return vain_probes_ >= probes_until_silent ? awaited_since_ : ArrivalTime::max();
}

}  // namespace tidegate::cluster
