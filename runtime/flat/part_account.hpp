#pragma once

#include <string>

#include "runtime/checkpoint/output_account.hpp"
#include "runtime/flat/part_log.hpp"

namespace tidegate {

/// How a start with state recovers one flat output.
struct PartAccount {
  PartLog log;               ///< Without a last part that nobody has seen. Empty unless it is this state's.
  bool has_pending = false;  ///< The last part of the log has yet to be published, or the rest of it.
  std::uint64_t kept = 0;    ///< A CSV file is cut to this size.
  std::uint64_t last_part = 0;  ///< Parquet files with a greater number are removed.
};

/// Judges the output at `at.path` by its log and by `saved`, which is empty if the state has no mark for it.
/// `header` is that of a CSV file, and empty if nothing more will be written there. It only reads. Throws a
/// Failure if the output holds what the state does not account for, or if a committed part is gone.
PartAccount account_for_parts(const OutputStart& start, const PartMark& at, const PartMark& saved,
                              const std::string& header);

/// Throws the Failure for an output that holds something else. `what` follows "holds".
[[noreturn]] void refuse_unaccounted(const std::string& path, const std::string& what);

}  // namespace tidegate
