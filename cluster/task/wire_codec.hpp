#pragma once

#include "base/clock.hpp"
#include "messages/remote_message.hpp"
#include "plan/topology.hpp"

namespace tidegate::cluster {

/// Packs and unpacks the messages between tasks. Each node has its own steady clock, so arrival times are
/// sent as dates. Unpacking throws a Failure on anything that does not match the pipeline.
class WireCodec {
 public:
  /// The references must outlive it.
  WireCodec(const Topology& topology, const Clock& clock) : topology_(topology), clock_(clock) {}

  const Topology& topology() const { return topology_; }
  /// How packets and shuffle batches name this task. It also tells the version of its pipeline.
  std::size_t sender_number() const {
    return topology_.options.version() * topology_.options.shards + topology_.options.task.value_or(0);
  }

  void pack(Packer& out, const Progress& progress) const;
  Progress unpack_progress(Unpacker& in) const;
  /// What only the progress of a source that is made from a trigger has.
  void pack_derived(Packer& out, const Progress& progress) const;
  void unpack_derived(Unpacker& in, Progress& progress) const;

  static void pack(Packer& out, const ValueChange& change);
  static ValueChange unpack_change(Unpacker& in);

  /// Packs asks, watches, overdue needs, replies or a wake-up. Rows, changes and released answers go in
  /// shuffle batches instead.
  void pack(Packer& out, const RemoteMessage& remote) const;
  /// `sender` is the task that the message comes from.
  RemoteMessage unpack_message(Unpacker& in, std::size_t sender) const;

  /// Reads a number, and throws a Failure unless it is less than `limit`.
  static std::size_t unpack_index(Unpacker& in, std::size_t limit);

 private:
  struct Writer;

  Duration date_offset() const { return clock_.date() - clock_.now(); }
  NeedId unpack_id(Unpacker& in, std::size_t router) const;
  Answer unpack_answer(Unpacker& in, NeedId id, Bytes& values) const;
  ReplyBatch unpack_replies(Unpacker& in) const;
  AskBatch unpack_asks(Unpacker& in, std::size_t sender) const;
  std::vector<Watch> unpack_watches(Unpacker& in, std::size_t sender) const;

  const Topology& topology_;
  const Clock& clock_;
};

}  // namespace tidegate::cluster
