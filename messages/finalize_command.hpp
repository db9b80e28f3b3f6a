#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/struct_fields.hpp"
#include "base/time.hpp"

namespace tidegate {

/// What an operator asks of a `[finalize]` table.
struct FinalizeCommand {
  enum class Action : std::uint8_t { retire, reinstate, force };
  static constexpr std::array<std::string_view, 3> action_names{"retire", "reinstate", "force"};

  Action action = Action::retire;
  std::string table;
  std::string slice;  ///< Key text.
  EventTime until;    ///< For `force`.
  TIDEGATE_FIELDS(action, table, slice, until)
};

}  // namespace tidegate
