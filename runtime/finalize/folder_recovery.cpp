#include "runtime/finalize/folder_recovery.hpp"

#include <fmt/core.h>

#include "messages/failure.hpp"
#include "messages/log.hpp"
#include "runtime/state/output_recovery.hpp"
#include "runtime/state/redeployment.hpp"

namespace tidegate {

void recover_folder(const FolderRecovery& recovery, const PartitionFiles::Mark& mark,
                    PartitionedOutput* today, bool may_lose) {
  // A folder is known by its journal, so that it can be moved or copied with its state.
  const bool continues = today != nullptr && today->files().continues(mark);
  const auto visit = [&](OutputFile& file, const std::string& path, std::uint64_t from) {
    recover_lines(recovery.plan, recovery.output, file, path, from, recovery.gate);
    if (continues) today->adopt(file, from);
  };
  std::string lost = mark.folder;
  if (continues) {
    lost = today->files().recover(mark, visit);
  } else if (PartitionFiles old(recovery.disk, mark.folder, mark.partition, true); old.continues(mark)) {
    lost = old.recover(mark, visit);
  }
  if (lost.empty()) return;
  if (may_lose)
    return log_warning("{} no longer holds the output of earlier runs; those lines are not written again",
                       lost);
  throw Failure(fmt::format(
      "the output {} was removed, truncated or replaced after a crash, so it is unknown what was already "
      "released. Put it back, or pass {} to go on and risk repeats.",
      lost, loss_flag));
}

}  // namespace tidegate
