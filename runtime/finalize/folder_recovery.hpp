#pragma once

#include "actors/gate.hpp"
#include "runtime/finalize/partitioned_output.hpp"

namespace tidegate {

struct FolderRecovery {
  const Plan& plan;
  std::size_t output;
  Disk& disk;
  GateStart& gate;
};

/// Tells the gate which lines went to an output's partitions after the checkpoint that `mark` is of.
/// `today` is null if the output is no longer partitioned. Throws a Failure if those lines are gone, unless
/// `may_lose`.
void recover_folder(const FolderRecovery& recovery, const PartitionFiles::Mark& mark,
                    PartitionedOutput* today, bool may_lose);

}  // namespace tidegate
