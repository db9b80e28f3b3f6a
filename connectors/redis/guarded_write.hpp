#pragma once

#include "base/number.hpp"
#include "connectors/redis/redis_reply.hpp"
#include "messages/output_batch.hpp"
#include "plan/plan.hpp"

// How a published record becomes a write that cannot replace a newer value. Nothing here does I/O.
namespace tidegate {

/// A write that Redis applies only if the stored version is not newer.
struct GuardedWrite {
  std::string key;
  std::string version;
  std::vector<std::string> value;  ///< A hash's names and cells in turn, or the one JSON object.

  /// `script` is the SHA-1 under which Redis has loaded `guard_script`.
  RedisCommand command(const std::string& script) const;
};

/// The Lua script that compares versions and writes in one step.
std::string guard_script(StoreLayout layout);
/// The command that deletes a feature's key if it has exactly this version. Unless it `deletes`, the value
/// only loses its version, so that an older one may replace it.
RedisCommand withdraw_command(const StorePlan& store, std::string_view key, const std::string& version,
                              bool deletes);

/// Hexadecimal text whose bytes sort as (time, revision) does.
std::string version_text(EventTime time, Number revision);

/// The write for one record of a published feature. For a watermark record, which is not stored, it has an
/// empty version.
GuardedWrite guarded_write(const StorePlan& store, const OutputBatch& records, std::size_t record);

/// One write for each key, that of its newest record. If Redis has evicted the key along with its version, an
/// older record would pass the guard.
std::vector<GuardedWrite> newest_writes(const StorePlan& store, const OutputBatch& records);

}  // namespace tidegate
