#pragma once

#include <string>
#include <vector>

#include "cluster/task/peer_session.hpp"
#include "cluster/task/pending_asks.hpp"
#include "cluster/task/reliable_channel.hpp"
#include "cluster/task/wire_codec.hpp"

namespace tidegate::cluster {

/// The asks and answers between this task and one other, in both directions. No I/O and no clock.
class PeerTask {
 public:
  /// `wire` must outlive it. `start` is as for a ReliableChannel.
  PeerTask(const WireCodec& codec, std::size_t task, std::uint64_t start);

  /// Takes a message from this task's actors.
  void send(RemoteMessage remote);
  /// Adds to `arrived` what the packet brings for them.
  void receive(const Packet& packet, ArrivalTime now, std::vector<RemoteMessage>& arrived);
  /// Call for each of the peer's parcels. They show that it runs, whatever becomes of the link.
  void record_shuffle_batch(ArrivalTime now);
  /// Adds to `arrived` the answers that stand in for those of a silent peer. While a cluster starts, tasks
  /// are silent because they are being dealt out and restored, which is a part of the backlog. So triggers
  /// that were read up to `start_up_end`, or before the peer first answered, wait on unless only the link is
  /// at fault.
  void expire_asks(ArrivalTime now, ArrivalTime start_up_end, std::vector<RemoteMessage>& arrived);

  /// The packets to post.
  std::vector<std::string> flush(ArrivalTime now);
  /// When `give_up` or `flush` is due.
  ArrivalTime next_step() const { return std::min(next_deadline_, channel_.next_flush()); }
  bool is_unreachable() const { return !asks_.empty() && channel_.silent_since() != ArrivalTime::max(); }

 private:
  void start_session(std::vector<RemoteMessage>& arrived);
  bool accept(RemoteMessage& remote);
  void write(const RemoteMessage& remote);
  void send_payload();

  const WireCodec& codec_;
  std::size_t own_task_;
  ReliableChannel channel_;
  PendingAsks asks_;
  PeerSession session_;
  Bytes payload_;
  ArrivalTime next_deadline_ = ArrivalTime::max();
  ArrivalTime first_session_at_ = ArrivalTime::max();
  ArrivalTime commits_unreachable_since_ = ArrivalTime::max();
  bool is_link_cut_ = false;
};

}  // namespace tidegate::cluster
