#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "connectors/output/sink.hpp"
#include "runtime/finalize/folder_claim.hpp"
#include "runtime/finalize/table_reporter.hpp"
#include "runtime/finalize/table_sources.hpp"

namespace tidegate {

class Feeder;
struct Environment;
struct GateStart;

/// Runs a node's `[finalize]` tables, which tell readers when a partition is complete. Any thread may
/// call `status`. Each Iceberg table has a thread of its own. Of the tables that are written in whole files
/// it has only the reporters and the locks.
class Finalizer final : public Sink {
 public:
  /// Tells `gate` which lines the partitioned outputs already hold, as `open_outputs` does for files, and
  /// must run before that function. Without saved state, it writes nothing until `start`. The topology and
  /// the environment must outlive this object.
  Finalizer(const Topology& topology, const Environment& environment, const FinalizerStart& start,
            GateStart& gate);
  Finalizer(const Finalizer&) = delete;
  Finalizer& operator=(const Finalizer&) = delete;
  ~Finalizer() override;

  /// Takes the folders over, watches the chunks that `feeder` delivers, and starts the catalogs' threads.
  /// Those call `fail` if a table does not match its settings. `is_isolated` tells whether a repair holds
  /// back a slice of a source. The feeder must outlive every later call.
  void start(Feeder& feeder, std::function<bool(std::size_t source)> is_isolated,
             const std::function<void(std::string)>& fail);

  /// Null for an output that is not partitioned.
  RecordWriter* writer(std::size_t output) const override;
  bool needs_checkpoints() const override;
  /// A table's snapshots never end, so a node that follows them keeps running after its sources have ended.
  bool has_pending_work() const override;
  /// Advances the tables' watermarks, and adds their state to the checkpoint if it has changed.
  void cut(Checkpoint& checkpoint) override;
  /// Syncs the lines that the checkpoint covers.
  void pre_commit() override;
  /// Writes the markers, and hands the watermarks to the catalogs' threads.
  void post_commit() override;
  /// Unless a stop was requested, it brings each catalog up to date or throws a Failure.
  void finish(std::uint64_t last_checkpoint) override;

  bool is_unsaved() const override;

  std::vector<FinalizeInfo> status() const;
  /// Null for a table that does not run here.
  TableReporter* reporter(std::string_view name) const;

 private:
  struct Table;

  /// Finds the lines that were written after the checkpoint, and those that went elsewhere.
  void recover(const FinalizerStart& start, const std::vector<SavedTable>& saved, GateStart& gate);
  void take_over();
  /// Null for an output that is not partitioned.
  const Table* table_of(std::size_t output) const;

  const Topology& topology_;
  const Environment& environment_;
  const Feeder* feeder_ = nullptr;
  std::function<bool(std::size_t source)> is_isolated_;
  bool follows_;
  std::vector<std::unique_ptr<Table>> tables_;
  bool has_taken_over_ = false;
  /// The tables' state as it was last added to a checkpoint.
  std::string saved_;
};

TableSources::Settled settled_positions(const GateStart& gate);

/// Throws the Failure with which a Finalizer would refuse the folders. It only reads.
void check_finalized(const Plan& plan, const GateOptions& options, Disk& disk, const FinalizerStart& start);

}  // namespace tidegate
