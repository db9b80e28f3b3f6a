#include "runtime/checkpoint/checkpointer.hpp"

#include "actors/inspect/recent_output.hpp"
#include "base/clock.hpp"
#include "base/log.hpp"

namespace tidegate {

void Checkpointer::commit(Checkpoint checkpoint) {
  try {
    // Lines must be on the disk before the state that no longer holds their triggers.
    for (OutputFile* output : outputs_) {
      if (output != nullptr) output->sync();
    }
    save_(checkpoint.snapshot);
  } catch (const std::exception& error) {
    return shared_status_.fail(error.what());
  }
  std::size_t bytes = 0;
  for (const StreamWrite& write : checkpoint.snapshot) {
    for (const Bytes& block : write.blocks) bytes += block.size();
  }
  const std::chrono::duration<double, std::milli> took =
      std::chrono::steady_clock::now() - checkpoint.started;
  log_debug("checkpoint {}: {} bytes in {:.3f} ms", checkpoint.number, bytes, took.count());
  if (RecentOutput* lookout = shared_status_.recent_output())
    lookout->record_checkpoint(checkpoint.number, WallClock::system_date(),
                               std::chrono::round<Duration>(took), bytes);
}

void Checkpointer::commit_in_background(Checkpoint checkpoint) {
  // Moved once more, so that its memory goes when the commit ends, not when the future does.
  running_ = std::async(std::launch::async,
                        [this, owned = std::move(checkpoint)]() mutable { commit(std::move(owned)); });
}

}  // namespace tidegate
