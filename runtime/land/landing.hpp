#pragma once

#include <memory>
#include <vector>

#include "connectors/output/sink.hpp"
#include "runtime/finalize/finalizer.hpp"
#include "runtime/land/landed_table.hpp"
#include "runtime/land/row_collector.hpp"

namespace tidegate {

/// The sink of the tables that are written in whole files. A row is first committed with a checkpoint, and
/// goes to its table afterwards. In a cluster one task writes each table, and the others send it their rows
/// in shuffle batches.
class Landing final : public Sink {
 public:
  /// Writes nothing. Throws a Failure if a table is refused. The first three must outlive it.
  Landing(const Topology& topology, const Environment& environment, const Finalizer& finalizer,
          const FinalizerStart& start, const GateStart& gate);

  /// As for `Finalizer::start`.
  void start(Feeder& feeder, Gate& gate, std::function<bool(std::size_t source)> is_isolated,
             const std::function<void(std::string)>& fail);

  /// Takes what another task has sent for a table.
  void receive(std::size_t sender, std::string_view table, std::string_view note);
  /// For the tables of this task that land the source. `rows` has the export's, by the table's index in the
  /// plan.
  void replace(std::size_t source, const RowReplacement& replacement,
               std::map<std::size_t, std::vector<Bytes>> rows);
  /// The next checkpoint seals all rows, and `is_settled` then says when the tables have them.
  void hurry();
  bool is_settled() const;
  /// Like `hurry`, but that checkpoint waits a while for the tables, so that the one after it holds no rows.
  void settle_at_next_checkpoint();

  RecordWriter* writer(std::size_t output) const override;
  bool needs_checkpoints() const override { return !tables_.empty(); }
  bool is_full() const override;
  bool has_backpressure() const override;
  bool is_unsaved() const override;
  void cut(Checkpoint& checkpoint) override;
  void post_commit() override;
  void flush() override;
  bool has_unsynced_lines() const override { return topology_.options.durable && is_unsaved(); }

 private:
  struct Table {
    std::size_t index;  ///< In the plan.
    const FinalizePlan& plan;
    std::unique_ptr<RowCollector> collector;
    std::unique_ptr<LandedTable> own;    ///< Null if another task writes it.
    std::vector<EventTime> oldest_held;  ///< By task.
  };

  void forward(Table& table) const;
  bool any_own(const std::function<bool(const LandedTable&)>& holds) const;

  const Topology& topology_;
  const Environment& environment_;
  const Feeder* feeder_ = nullptr;
  Gate* gate_ = nullptr;
  std::function<bool(std::size_t source)> is_isolated_;
  bool follows_;
  std::vector<Table> tables_;
  Snapshot removals_;  ///< The writes that remove the rows of tables that are gone.
  std::string saved_;  ///< What the last checkpoint has of the tables.
  bool wants_to_wait_ = false;
  bool waits_ = false;  ///< The checkpoint that has been cut waits for the tables.
  bool is_last_ = false;
};

}  // namespace tidegate
