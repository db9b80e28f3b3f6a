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

/// A node's `[finalize]` tables. The node's thread drives it. `prepare` and `publish` may run on another,
/// between one `cut` and the next, and `status` on any. Each catalog has a thread of its own.
class Finalizer {
 public:
  using Start = FinalizerStart;

  /// Tells `gate` which lines the partitioned outputs already hold, as `open_outputs` does for files, and
  /// must go before that. Without saved state, it changes nothing on the disk until `start`. The first two
  /// must outlive it.
  Finalizer(const Topology& topology, const Environment& environment, const Start& start, GateStart& gate);
  Finalizer(const Finalizer&) = delete;
  Finalizer& operator=(const Finalizer&) = delete;
  ~Finalizer();

  /// Null for an output that is not partitioned.
  LineWriter* writer(std::size_t output) const;
  bool needs_checkpoints() const;
  /// Whether it follows a table's snapshots, which never end.
  bool keeps_going() const;

  /// Takes the folders over, and starts the catalogs' threads. They call `fail` for a table that does not fit
  /// its settings.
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
  std::string saved_;
};

/// Throws the Failure with which a Finalizer would refuse the folders. It changes nothing.
void check_finalized(const Plan& plan, const GateOptions& options, Disk& disk, const Finalizer::Start& start);

}  // namespace tidegate
