#pragma once

#include <optional>

#include "base/temporary_folder.hpp"
#include "plan/plan.hpp"

namespace tidegate::cli {

/// A replay reads its input twice to find the types of a flat output. So it first copies pipes to files,
/// which last as long as this object.
class SpooledPipes {
 public:
  /// Does nothing unless it is wanted and the plan has a flat output. Otherwise the plan then names the
  /// copies.
  SpooledPipes(Plan& plan, bool is_wanted);

 private:
  std::optional<TemporaryFolder> folder_;
};

}  // namespace tidegate::cli
