#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace tidegate::cluster {

/// The unit that a ReliableChannel sends: a header, and at most one payload.
struct Packet {
  /// The payload points into `bytes`. Throws a Failure if they are not a packet.
  static Packet decode(std::string_view bytes);
  std::string encode() const;

  std::size_t task = 0;      ///< The task that sent the packet.
  std::uint64_t sender = 0;  ///< The sender's incarnation, which is greater for each later owner of its task.
  std::uint64_t receiver = 0;      ///< The receiver's incarnation, as far as the sender knows it.
  std::uint64_t serial = 0;        ///< The packet's number. A payload that is sent again gets a new one.
  std::uint64_t echo = 0;          ///< The greatest serial that the sender has received.
  std::uint64_t sequence = 0;      ///< The payload's number within the session.
  std::uint64_t acknowledged = 0;  ///< How many payloads the sender has received in order.
  bool wants_reply = false;
  std::string_view payload;
};

/// Carries payloads between two tasks exactly once and in order, over packets that may be lost, late or
/// repeated. That holds within a session, which ends when either task restarts. It does no I/O and reads no
/// clock.
class ReliableChannel {
 public:
  struct Received {
    /// If set, earlier payloads may not have arrived, and the peer has forgotten those that did.
    bool new_session = false;
    std::string_view payload;
  };

  /// `task` is the local task. `start` must be greater each time that it starts, on whichever node.
  ReliableChannel(std::size_t task, std::uint64_t start);

  /// Queues a payload, or drops it if there is no session.
  void send(std::string payload);
  Received receive(const Packet& packet);

  /// Returns the packets that are due to be sent. With `expecting`, it probes the peer even when there is no
  /// payload.
  std::vector<std::string> flush(ArrivalTime now, bool expecting);
  ArrivalTime next_flush() const { return next_probe_; }

  /// Returns since when the peer has not replied, once several probes have gone unanswered. Until then it
  /// returns infinity.
  ArrivalTime silent_since() const;

 private:
  struct Unacknowledged {
    std::string payload;
    std::uint64_t serial = 0;  ///< The serial of the last packet that carried the payload.
  };

  void end_session();
  void take_acknowledgement(const Packet& packet);
  std::string make_packet(ArrivalTime now, bool wants_reply, std::string_view payload);

  std::size_t task_;
  std::uint64_t own_incarnation_;
  std::uint64_t peer_incarnation_ = 0;
  bool in_session_ = false;

  std::deque<Unacknowledged> queue_;
  std::uint64_t first_queued_ = 0;
  std::size_t queued_bytes_ = 0;
  std::size_t in_flight_ = 0;  ///< How many payloads at the queue's front have been sent.
  std::size_t bytes_in_flight_ = 0;
  std::uint64_t delivered_ = 0;

  std::uint64_t serial_ = 0;
  std::uint64_t peer_serial_ = 0;
  bool owes_reply_ = false;
  std::uint64_t awaited_ = 0;  ///< The first serial that wants a reply and has had none; 0 if there is none.
  ArrivalTime awaited_since_;
  std::size_t unanswered_probes_ = 0;
  ArrivalTime next_probe_ = ArrivalTime::max();
};

}  // namespace tidegate::cluster
