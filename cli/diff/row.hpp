#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "base/time.hpp"

namespace tidegate::diff {

inline constexpr std::size_t old_side = 0;
inline constexpr std::size_t new_side = 1;

template <class T>
using BothSides = std::array<T, 2>;

/// A decision, or a row of another engine's output, in the form in which both are compared.
struct Row {
  std::size_t trigger = 0;  ///< An index into the catalog.
  std::string id;           ///< As key text.
  EventTime time;           ///< Minus infinity if it has none.
  std::int64_t partition = 0;
  std::int64_t position = 0;
  std::string rules;  ///< As JSON. Empty if it has none.
  std::string cells;  ///< The packed number and JSON text of each other column that is not null.
};

}  // namespace tidegate::diff
