#pragma once

#include <memory>
#include <optional>
#include <string>

#include "connectors/parquet/table_writer.hpp"
#include "runtime/flat/part_account.hpp"

namespace tidegate {

struct GateStart;

/// A flat output of a node with state: a folder of Parquet parts, or a CSV file. The rows of a checkpoint go
/// to a pending file, which is published once that checkpoint is committed. The calls follow those of a Sink.
class PartedOutput final : public RecordWriter {
 public:
  /// Locks and recovers the output, and tells `gate` what the parts beyond the checkpoint have decided. `row`
  /// is null if nothing more will be written there. The plan and the disk must outlive it. Throws a Failure
  /// as `account_for_parts` does.
  PartedOutput(const OutputStart& start, const PartMark& at, const PartMark& saved, const ColumnType* row,
               GateStart& gate);

  void take(const SharedOutput& records) override;

  /// Gives a folder that has no part yet an empty one, so that readers find its columns.
  void flush();
  const PartMark& cut();
  void pre_commit();
  void post_commit();

 private:
  struct Part {
    PartEntry entry;
    std::unique_ptr<OutputFile> file;
    std::unique_ptr<TableWriter> table;  ///< Null for CSV.
    std::map<TriggerPartition, std::vector<std::int64_t>> positions;
  };

  void recover_folder(const PartAccount& account);
  void recover_file(const PartAccount& account, const std::string& writer);
  void publish(const PartEntry& entry);
  void append_pending(const PartEntry& entry);
  Part& open_part();

  const Plan& plan_;
  Disk& disk_;
  const ColumnType* row_;
  PartPaths paths_;
  PartMark mark_;
  std::unique_ptr<OutputFile> log_;
  std::unique_ptr<OutputFile> csv_;
  std::optional<Part> open_;
  std::optional<Part> cut_;
};

}  // namespace tidegate
