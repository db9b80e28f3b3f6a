#pragma once

#include <mutex>

#include "connectors/output/disk.hpp"
#include "connectors/output/written_corrections.hpp"
#include "messages/snapshot.hpp"

namespace tidegate {

/// Writes lines to a file only once a checkpoint holds them, as a transaction would. It is for lines that a
/// run after a crash might not make again in the same way. `write` may run beside `flush`.
class CommittedLines final : public LineWriter {
 public:
  /// The stream with the lines that follow the file's saved size.
  static constexpr const char* stream = "corrections";

  /// `file` must outlive it. `unsaved` are the lines that the file holds beyond the checkpoint in `saved`.
  CommittedLines(OutputFile& file, const SavedState& saved, std::string_view unsaved);

  void write(std::string_view lines) override;
  /// Whether the next checkpoint would differ from the last.
  bool has_changed() const;

  /// Call at a checkpoint's cut, when the file's size is taken.
  void cut(Snapshot& snapshot);
  /// Call once that checkpoint is committed.
  void flush();

 private:
  OutputFile& file_;
  mutable std::mutex mutex_;
  WrittenCorrections ahead_;
  bool is_ahead_unsaved_ = false;
  Bytes open_;
  Bytes cut_;
};

}  // namespace tidegate
