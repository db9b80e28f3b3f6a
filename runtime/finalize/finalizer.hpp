#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "actors/output/line_writer.hpp"
#include "messages/chunk.hpp"
#include "messages/snapshot.hpp"
#include "runtime/finalize/folder_claim.hpp"

namespace tidegate {

class Feeder;
class Repairs;
struct Environment;
struct GateStart;

/// Runs a node's `[finalize]` tables, which tell readers when a partition is complete. The driving thread
/// calls it, with two exceptions: `prepare` and `publish` may run on another thread between one `cut` and the
/// next, and any thread may call `status`. Each Iceberg table has a thread of its own.
class Finalizer {
 public:
  using Start = FinalizerStart;

  /// Tells `gate` which lines the partitioned outputs already hold, as `open_outputs` does for files, and
  /// must run before that function. Without saved state, it writes nothing until `start`. The topology and
  /// the environment must outlive this object.
  Finalizer(const Topology& topology, const Environment& environment, const Start& start, GateStart& gate);
  Finalizer(const Finalizer&) = delete;
  Finalizer& operator=(const Finalizer&) = delete;
  ~Finalizer();

  /// Null for an output that is not partitioned.
  LineWriter* writer(std::size_t output) const;
  bool needs_checkpoints() const;
  /// Whether a table's snapshots are followed. They never end, so the node must keep running after its
  /// sources have ended.
  bool keeps_going() const;

  /// Takes the folders over, and starts the catalogs' threads. Those call `fail` if a table does not match
  /// its settings.
  void start(const std::function<void(std::string)>& fail);
  /// Call this with each chunk that the feeder delivers.
  void see(std::size_t source, std::size_t partition, const Chunk& chunk);

  /// Advances the tables' watermarks, and adds their state to the checkpoint if it has changed. Call it with
  /// the gate drained.
  void cut(const Feeder& feeder, const Repairs& repairs, std::uint64_t checkpoint, Snapshot& snapshot);
  /// Call before the checkpoint is committed. It syncs the lines that the checkpoint covers.
  void prepare();
  /// Call after the checkpoint is committed. It writes the markers, and hands the watermarks to the catalogs'
  /// threads.
  void publish();
  /// Call after the last checkpoint. Unless a stop was requested, it brings each catalog up to date or throws
  /// a Failure.
  void finish();

  std::vector<FinalizeInfo> status() const;

 private:
  struct Table;

  /// Finds the lines that were written after the checkpoint, and those that went elsewhere.
  void recover(const Start& start, const std::vector<SavedTable>& saved, GateStart& gate);
  void take_over();
  /// Null for an output that is not partitioned.
  const Table* table_of(std::size_t output) const;

  const Topology& topology_;
  const Environment& environment_;
  bool follows_;
  std::vector<std::unique_ptr<Table>> tables_;
  bool has_taken_over_ = false;
  /// The tables' state as it was last added to a checkpoint.
  std::string saved_;
};

/// Throws the Failure with which a Finalizer would refuse the folders. It only reads.
void check_finalized(const Plan& plan, const GateOptions& options, Disk& disk, const Finalizer::Start& start);

}  // namespace tidegate
