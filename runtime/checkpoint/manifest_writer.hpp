#pragma once

#include <map>
#include <string>

#include "runtime/checkpoint/file_sink.hpp"
#include "runtime/feed/environment.hpp"
#include "runtime/feed/feeder.hpp"
#include "storage/checkpoint/manifest.hpp"

namespace tidegate {

/// Keeps a running node's manifest up to date: the checkpoint's number, the clocks, and where inputs and
/// outputs stand. The node's thread uses it.
class ManifestWriter {
 public:
  /// `first` is what this start knows before any checkpoint. The references must outlive it.
  ManifestWriter(const Topology& topology, const Environment& environment, const FileSink& files,
                 Manifest first);

  std::uint64_t next_checkpoint() { return ++manifest_.number; }
  std::uint64_t last_checkpoint() const { return manifest_.number; }
  /// Later checkpoints say that the outputs hold nothing beyond them.
  void mark_stopped() { manifest_.stopped = true; }
  bool is_stopped() const { return manifest_.stopped; }

  /// By source, for a backfill. With state, its earlier runs count too.
  std::map<std::string, Manifest::Lateness> lateness(const Feeder& feeder) const;
  /// Call at a checkpoint's cut.
  StreamWrite write(const Feeder& feeder);

 private:
  void record_clocks(const Feeder& feeder);
  void record_inputs(const Feeder& feeder);

  const Topology& topology_;
  const Environment& environment_;
  const FileSink& files_;
  Manifest manifest_;
  std::map<std::string, Manifest::Lateness> earlier_lateness_;
};

/// The date for `max_ahead` that a saved state has reached by now. Time since its checkpoint counts only if
/// the machine's steady clock has measured it, since the date may have been set back meanwhile.
ArrivalTime date_reached(const Manifest& saved);

}  // namespace tidegate
