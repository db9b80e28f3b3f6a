#include "cluster/task/peer.hpp"

namespace tidegate::cluster {

Peer::Peer(const Wire& wire, std::size_t task, std::uint64_t start)
    : wire_(wire), own_task_(task), channel_(task, start), asks_(wire.topology()) {}

void Peer::write(const Crossing& crossing) {
  constexpr std::size_t payload_bytes = std::size_t{128} << 10U;
  Packer out(payload_);
  wire_.pack(out, crossing);
  if (payload_.size() >= payload_bytes) seal();
}

void Peer::seal() {
  if (!payload_.empty()) channel_.send(std::string(payload_.view()));
  payload_.clear();
}

void Peer::send(Crossing crossing) {
  auto& message = crossing.message;
  if (auto* answers = std::get_if<AnswerBatch>(&message)) guest_.unmark(*answers);
  if (auto* wakening = std::get_if<Wakening>(&message); wakening != nullptr && !guest_.unmark(*wakening))
    return;
  write(crossing);
  if (auto* asks = std::get_if<AskBatch>(&message)) asks_.note(std::move(*asks));
  if (const auto* watches = std::get_if<std::vector<Watch>>(&message)) asks_.note(*watches);
  if (const auto* overdue = std::get_if<Overdue>(&message)) asks_.note(*overdue);
}

void Peer::start_session(std::vector<Crossing>& arrived) {
  for (const NeedId id : guest_.start_session()) {
    arrived.push_back({own_task_, wire_.topology().needs[id.need].plan->feature, Overdue{{id}}});
  }
  payload_.clear();
  for (const Crossing& again : asks_.repeat()) write(again);
}

bool Peer::admit(Crossing& crossing) {
  auto& message = crossing.message;
  if (const auto* wakening = std::get_if<Wakening>(&message)) return asks_.admit(*wakening);
  if (auto* answers = std::get_if<AnswerBatch>(&message)) asks_.admit(*answers);
  if (auto* asks = std::get_if<AskBatch>(&message)) guest_.mark(*asks);
  if (auto* watches = std::get_if<std::vector<Watch>>(&message)) guest_.mark(*watches);
  if (auto* overdue = std::get_if<Overdue>(&message)) guest_.mark(*overdue);
  return true;
}

void Peer::receive(const Packet& packet, ArrivalTime now, std::vector<Crossing>& arrived) {
  const Channel::News news = channel_.receive(packet);
  if (news.new_session) {
    first_session_at_ = std::min(first_session_at_, now);
    start_session(arrived);
  }
  for (Unpacker in(news.payload); !in.done();) {
    Crossing crossing = wire_.unpack_crossing(in, packet.task);
    if (admit(crossing)) arrived.push_back(std::move(crossing));
  }
}

void Peer::note_parcel(ArrivalTime now) {
  // A task runs before its node has been announced and linked with, and a handshake may have to time out.
  constexpr Duration time_to_link = std::chrono::seconds{10};
  const bool is_silent = channel_.silent_since() != ArrivalTime::max();
  runs_in_silence_since_ = is_silent ? std::min(runs_in_silence_since_, now) : ArrivalTime::max();
  is_link_cut_ = runs_in_silence_since_ + time_to_link <= now;
}

void Peer::give_up(ArrivalTime now, ArrivalTime start_up_end, std::vector<Crossing>& arrived) {
  next_deadline_ = ArrivalTime::max();
  if (!is_missed()) return;
  const std::size_t first = arrived.size();
  const ArrivalTime backlog_end =
      is_link_cut_ ? ArrivalTime::min() : std::max(start_up_end, first_session_at_);
  next_deadline_ = asks_.give_up(channel_.silent_since(), backlog_end, now, arrived);
  for (std::size_t index = first; index < arrived.size(); ++index) arrived[index].task = own_task_;
}

std::vector<std::string> Peer::flush(ArrivalTime now) {
  seal();
  return channel_.flush(now, !asks_.empty());
}

}  // namespace tidegate::cluster
