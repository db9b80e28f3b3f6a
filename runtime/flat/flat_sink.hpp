#pragma once

#include <map>
#include <memory>

#include "connectors/output/sink.hpp"
#include "runtime/checkpoint/output_account.hpp"

namespace tidegate {

class PartedOutput;
struct GateStart;

/// The flat outputs that FileSink cannot write: Parquet, and with state also CSV.
class FlatSink final : public Sink {
 public:
  /// Throws the Failure that the constructor would, and changes nothing.
  static void check(const OutputStart& start, const SavedState* state);

  /// Locks and recovers the outputs. Call it before `open_outputs`. `state` is null unless one is kept. What
  /// `start` refers to must outlive the sink, but for its saved manifest.
  FlatSink(const OutputStart& start, const SavedState* state, GateStart& gate);
  ~FlatSink() override;

  RecordWriter* writer(std::size_t output) const override;
  void cut(Checkpoint& checkpoint) override;
  void pre_commit() override;
  void post_commit() override;
  void flush() override;

 private:
  class SingleFile;

  std::map<std::size_t, std::unique_ptr<PartedOutput>> parted_;  ///< By output, as is the next.
  std::map<std::size_t, std::unique_ptr<SingleFile>> single_;
};

}  // namespace tidegate
