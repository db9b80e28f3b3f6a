#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "actors/output/line_writer.hpp"
#include "messages/chunk.hpp"
#include "messages/snapshot.hpp"

namespace tidegate {

class Feeder;
class Repairs;
struct Environment;
struct FinalizeFacts;
struct GateStart;
struct Manifest;
struct Topology;

/// A node's `[finalize]` tables. The node's thread drives it. `prepare` and `publish` may run on another,
/// between one `cut` and the next, and `status` on any. Each catalog has a thread of its own.
class Finalizer {
 public:
  struct Start {
    const SavedState* state = nullptr;  ///< Null on a first run, as is the next.
    const Manifest* manifest = nullptr;
    bool allow_loss = false;
    bool follow = false;
    bool write_live = false;  ///< Without it no catalog is used.
    bool overwrite = false;
  };

  /// Tells `gate` which lines the partitioned outputs already hold, as `open_outputs` does for files, and
  /// must go before that. The first two must outlive it.
  Finalizer(const Topology& topology, const Environment& environment, const Start& start, GateStart& gate);
  Finalizer(const Finalizer&) = delete;
  Finalizer& operator=(const Finalizer&) = delete;
  ~Finalizer();

  /// Null for an output that is not partitioned.
  LineWriter* writer(std::size_t output) const;
  bool needs_checkpoints() const;
  /// Whether it follows a table's snapshots, which never end.
  bool keeps_going() const;

  /// Starts the catalogs' threads. They call `fail` for a table that does not fit its settings.
  void start(const std::function<void(std::string)>& fail);
  /// Takes each chunk that is delivered.
  void see(std::size_t source, std::size_t partition, const Chunk& chunk);

  /// With no message under way. Adds its state, if that has changed.
  void cut(const Feeder& feeder, const Repairs& repairs, std::uint64_t checkpoint, Snapshot& snapshot);
  /// Before the cut is committed, and after.
  void prepare();
  void publish();
  /// After the last commit. Unless a stop was requested, it brings each catalog up to date, or throws.
  void finish();

  std::vector<FinalizeFacts> status() const;

 private:
  struct Table;

  void restore(const Start& start, GateStart& gate);

  const Topology& topology_;
  const Environment& environment_;
  bool follows_;
  std::vector<std::unique_ptr<Table>> tables_;
  Bytes saved_;
};

}  // namespace tidegate
