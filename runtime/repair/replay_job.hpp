#pragma once

#include "runtime/repair/live_slice.hpp"
#include "runtime/repair/request.hpp"
#include "runtime/repair/slice_replay.hpp"

namespace tidegate {

/// The slice as the last swap left it, and where the log stood then.
struct VerifiedSlice {
  std::vector<SliceLogPosition> positions;
  std::shared_ptr<const std::vector<PackedRows>> rows;  ///< Null if there has been no swap that still stands.
};

/// Works out what to read, and says so in `words`. It leaves the live rows, the exports and the times to its
/// caller. Throws RepairRefused.
SliceReplay::Job plan_replay(const RepairRequest& request, const RepairHost& host, const RepairScope& scope,
                             const VerifiedSlice& verified, std::string& description);

}  // namespace tidegate
