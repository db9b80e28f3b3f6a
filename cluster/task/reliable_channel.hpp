#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace tidegate::cluster {

/// What tasks post to each other.
struct Packet {
  /// The payload points into `bytes`. Throws a Failure if they are no packet.
  static Packet decode(std::string_view bytes);
  std::string encode() const;

  std::size_t task = 0;            ///< That sent it.
  std::uint64_t sender = 0;        ///< Its incarnation, which is greater for each later owner of the task.
  std::uint64_t receiver = 0;      ///< The incarnation that it is meant for.
  std::uint64_t serial = 0;        ///< Counts packets.
  std::uint64_t echo = 0;          ///< The greatest serial heard.
  std::uint64_t sequence = 0;      ///< Counts payloads.
  std::uint64_t acknowledged = 0;  ///< How many payloads have been taken.
  bool wants_reply = false;
  std::string_view payload;
};

/// Carries payloads between two tasks, once each and in order, over packets that may be lost, late or
/// repeated. That holds within a session, which ends when either task starts again. No I/O and no clock.
class ReliableChannel {
 public:
  struct Received {
    bool new_session = false;  ///< What was sent before may not have arrived, and the peer has forgotten it.
    std::string_view payload;
  };

  /// `start` is greater each time that the task starts, on whichever node.
  ReliableChannel(std::size_t task, std::uint64_t start);

  /// Dropped while there is no session.
  void send(std::string payload);
  Received receive(const Packet& packet);

  /// The packets that are due. With `expecting`, it checks that the peer is there even with nothing to send.
  std::vector<std::string> flush(ArrivalTime now, bool expecting);
  ArrivalTime next_flush() const { return next_probe_; }

  /// Since when the peer has not replied, if that is too long; else infinity.
  ArrivalTime silent_since() const;

 private:
  struct Unacknowledged {
    std::string payload;
    std::uint64_t serial = 0;  ///< Of the last packet that carried it.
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
  std::size_t in_flight_ = 0;  ///< How many at the queue's front have been sent.
  std::size_t bytes_in_flight_ = 0;
  std::uint64_t delivered_ = 0;

  std::uint64_t serial_ = 0;
  std::uint64_t peer_serial_ = 0;
  bool owes_reply_ = false;
  std::uint64_t awaited_ = 0;  ///< The first serial that wants a reply and has had none.
  ArrivalTime awaited_since_;
  std::size_t unanswered_probes_ = 0;
  ArrivalTime next_probe_ = ArrivalTime::max();
};

}  // namespace tidegate::cluster
