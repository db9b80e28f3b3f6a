#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "connectors/output/committed_lines.hpp"
#include "connectors/output/pipe_outputs.hpp"
#include "connectors/output/sink.hpp"
#include "runtime/checkpoint/output_recovery.hpp"
#include "runtime/feed/environment.hpp"

namespace tidegate {

/// The outputs that go to files and pipes. A file's lines are written at once and synced before each commit.
/// A checkpoint holds the lines that a pipe has not taken, and corrections reach their file only after it.
class FileSink final : public Sink {
 public:
  /// `files` are those that `open_outputs` gave for `start`. `state` is null if none is kept. It must outlive
  /// the sink, as must `environment` and what `start` refers to, but for its saved manifest.
  FileSink(OutputStart start, OutputFiles files, const Environment& environment, const SavedState* state);

  /// Makes the writers. `unsaved_corrections` are the lines that their file holds beyond the checkpoint.
  /// Returns, by path, the lines that the checkpoint holds for a pipe and that none of these outputs takes.
  std::map<std::string, std::string> start(std::string_view unsaved_corrections);

  const PipeOutputs& pipes() const { return pipes_; }
  /// Where each stored file ends now, by the name of its output. Throws a Failure if one was tampered with.
  std::map<std::string, Manifest::Output> marks() const;

  RecordWriter* writer(std::size_t output) const override { return writers_[output]; }
  void poll() override;
  bool has_backpressure() const override { return pipes_.is_full(); }
  bool is_unsaved() const override { return has_unsynced_lines() || pipes_.is_unsaved(); }
  void cut(Checkpoint& checkpoint) override;
  void pre_commit() override;
  void post_commit() override;
  void flush() override { pipes_.finish(state_ != nullptr, environment_.stop_requested); }
  bool has_unsynced_lines() const override { return corrections_ && corrections_->has_changed(); }
  void finish(std::uint64_t last_checkpoint) override { close_outputs(start_, files_, last_checkpoint); }

 private:
  OutputStart start_;
  const Environment& environment_;
  const SavedState* state_;
  OutputFiles files_;
  PipeOutputs pipes_;
  std::unique_ptr<CommittedLines> corrections_;  ///< With state, it stands in front of their file.
  std::vector<LineWriter*> writers_;
  std::chrono::steady_clock::time_point next_file_check_;
};

}  // namespace tidegate
