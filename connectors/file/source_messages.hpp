#pragma once

#include <string>

#include "plan/plan.hpp"

// The errors and warnings that several kinds of file source give.
namespace tidegate {

/// Throws a Failure that names the source.
[[noreturn]] void fail_source(const SourcePlan& source, const std::string& cause);
/// Throws a Failure, for a source without `rolled` whose state was made with it.
[[noreturn]] void refuse_rolled_state(const SourcePlan& source);

/// For a whole file that has changed after it was taken.
void warn_of_replaced(const SourcePlan& source, const std::string& path);
/// For a rolled file that has gone before its turn came.
void warn_of_removed(const SourcePlan& source, const std::string& path);
/// For a new rolled file whose name sorts before that of the `current` one.
void warn_of_earlier_name(const SourcePlan& source, const std::string& path, const std::string& current);

}  // namespace tidegate
