#include "formats/digit_table.hpp"

namespace tidegate {

constinit const std::array<std::uint32_t, 10'000> four_digits = [] {
  std::array<std::uint32_t, 10'000> table{};
  for (std::uint32_t number = 0; number < table.size(); ++number)
    table[number] = static_cast<std::uint32_t>(digits_of(number) >> 32U);
  return table;
}();

}  // namespace tidegate
