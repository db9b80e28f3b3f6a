#pragma once

#include "base/clock.hpp"
#include "messages/remote_message.hpp"
#include "plan/topology.hpp"

namespace tidegate::cluster {

/// Writes and reads what passes between tasks. Each node has a clock of its own, so arrival times travel as
/// dates. Reading throws a Failure on anything that does not fit the pipeline.
class WireCodec {
 public:
  /// The references must outlive it.
  WireCodec(const Topology& topology, const Clock& clock) : topology_(topology), clock_(clock) {}

  const Topology& topology() const { return topology_; }

  void pack(Packer& out, const Progress& progress) const;
  Progress unpack_progress(Unpacker& in) const;

  static void pack(Packer& out, const ValueChange& change);
  static ValueChange unpack_change(Unpacker& in);

  /// Asks, watches, overdue needs, answers and wakenings.
  void pack(Packer& out, const RemoteMessage& remote) const;
  /// `sender` is the task that it comes from.
  RemoteMessage unpack_message(Unpacker& in, std::size_t sender) const;

  /// A number that must be less than `limit`.
  static std::size_t unpack_index(Unpacker& in, std::size_t limit);

 private:
  struct Writer;

  Duration date_offset() const { return clock_.date() - clock_.now(); }
  NeedId unpack_id(Unpacker& in, std::size_t router) const;
  Answer unpack_answer(Unpacker& in, Bytes& values) const;
  AskBatch unpack_asks(Unpacker& in, std::size_t sender) const;
  std::vector<Watch> unpack_watches(Unpacker& in, std::size_t sender) const;

  const Topology& topology_;
  const Clock& clock_;
};

}  // namespace tidegate::cluster
