#pragma once

#include <string>
#include <vector>

#include "cluster/task/peer_session.hpp"
#include "cluster/task/pending_asks.hpp"
#include "cluster/task/reliable_channel.hpp"
#include "cluster/task/wire_codec.hpp"

namespace tidegate::cluster {

/// This task's side of the exchange of asks and answers with one other task, in both directions. It does no
/// I/O and reads no clock.
class PeerTask {
 public:
  /// `codec` must outlive this object. `task` and `start` describe the local task, as for a ReliableChannel.
  PeerTask(const WireCodec& codec, std::size_t task, std::uint64_t start);

  /// Queues a message from this task's actors for the peer.
  void send(RemoteMessage remote);
  /// Adds the packet's messages for this task's actors to `arrived`.
  void receive(const Packet& packet, ArrivalTime now, std::vector<RemoteMessage>& arrived);
  /// Call this for each shuffle batch from the peer. They show that it is running, even if the link is down.
  void record_shuffle_batch(ArrivalTime now);
  /// If the peer is unreachable, adds `unavailable` answers to `arrived` for the asks that have timed out.
  ///
  /// While a cluster starts, tasks are silent because they are being assigned and restored, which counts as
  /// backlog. So triggers that were read by `start_up_end`, or before the peer first replied, keep waiting,
  /// unless the peer is known to run and only the link is down.
  void expire_asks(ArrivalTime now, ArrivalTime start_up_end, std::vector<RemoteMessage>& arrived);

  /// Returns the packets to send.
  std::vector<std::string> flush(ArrivalTime now);
  /// When `expire_asks` or `flush` is next due.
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
  /// When the first shuffle batch arrived since the peer fell silent; infinite if there is none.
  ArrivalTime commits_unreachable_since_ = ArrivalTime::max();
  bool is_link_cut_ = false;
};

}  // namespace tidegate::cluster
