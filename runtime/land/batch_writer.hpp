#pragma once

#include <functional>
#include <memory>

#include "runtime/finalize/folder_claim.hpp"
#include "runtime/finalize/table_reporter.hpp"
#include "runtime/finalize/window_identity.hpp"
#include "runtime/land/stored_rows.hpp"

namespace tidegate {

/// Commits batches to one table. Giving it a batch again changes nothing. One thread uses it at a time.
class BatchWriter {
 public:
  /// The references must outlive it.
  BatchWriter(const Topology& topology, const FinalizePlan& plan, const Environment& environment,
              TableReporter& report, WriterFile::Kind kind, const StopRequested& should_stop);

  /// Looks at the table for a state that has not written to it. Throws a Failure that says what to do if
  /// writing there would destroy or repeat rows.
  TableClaim claim(const FinalizerStart& start, std::uint64_t new_id);
  /// Tells the reporter how far the table is, and finishes a commit that a crash has interrupted.
  void resume(const TableClaim& claim);
  void write(const TableBatch& batch, const TableClaim& claim);

 private:
  /// One attempt at a commit.
  struct Change {
    const TableBatch& batch;
    const TableClaim& claim;
    StoredTable table;
    CoverageChange coverage;
    ColumnType stated = ColumnType::of(ColumnType::Kind::record);
    std::vector<TableRow> rows;
    std::set<EventTime> rewritten;  ///< The partitions that change by more than new rows.
    Bytes restored;
    std::uint64_t rescued_rows = 0;
    std::string first_rescued;

    WriterRecord& own() { return claim.backfill ? table.backfill : table.writer; }
  };

  StoredTable load(const TableClaim& claim);
  /// Returns false if it has only made the table.
  bool try_write(const TableBatch& batch, const TableClaim& claim);
  void take_over(Change& change);
  void choose_rows(Change& change) const;
  void report_late_rows(const Change& change);
  void start_backfill(Change& change);
  void finish_backfill(Change& change) const;
  void replace_rows(Change& change, const RowReplacement& replacement);
  /// Some stores take nothing but data files and metadata in an Iceberg table's location.
  std::string as_data_file(Change& change, const Bytes& block);
  void revise_windows(Change& change);
  /// Writes the files again that have rows with these own times for which `is_removed` holds.
  void remove_rows(Change& change, TimeSpan own_times,
                   const std::function<bool(const TableRow&)>& is_removed);
  void write_rows(Change& change, std::span<const TableRow> rows, const StoredFileName& replaced);

  const Topology& topology_;
  const FinalizePlan& plan_;
  const Environment& environment_;
  TableReporter& report_;
  WriterFile::Kind kind_;
  std::unique_ptr<TableStore> store_;
  TableRowEncoder encoder_;
  StoredRows stored_;
  std::uint64_t reported_serial_ = 0;
};

}  // namespace tidegate
