#pragma once

#include "runtime/repair/live_slice.hpp"
#include "runtime/repair/request.hpp"
#include "runtime/repair/slice_replay.hpp"

namespace tidegate {

/// The slice as the last swap left it, and where each partition of the log stood then.
struct VerifiedSlice {
  std::vector<SliceLogPosition> positions;
  std::shared_ptr<const std::vector<PackedRows>> rows;  ///< Null if there has been no swap that still stands.
};

/// Works out what a request's replay must read, and sets `description` to that in words for the report. The
/// caller fills in the job's live rows, exports and times. Throws RepairRefused if the replay is impossible.
SliceReplay::Job plan_replay(const RepairRequest& request, const RepairHost& host, const LiveSlice& live,
                             const VerifiedSlice& verified, std::string& description);

/// Throws a RepairUsageError if the flags of a `start` do not fit each other, or the source.
void check_start_flags(const RepairRequest& request, std::size_t partitions);

}  // namespace tidegate
