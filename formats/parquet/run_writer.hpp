#pragma once

#include <cstdint>
#include <span>

#include "base/bytes.hpp"

namespace tidegate::pages {

/// Appends what a RunReader reads. Each number must fit `bits`, which is from 1 to 16.
void append_runs(std::span<const std::uint16_t> numbers, unsigned bits, Bytes& out);
/// Appends the numbers' bits alone, lowest first, and fills the last group of eight with zeros.
void append_packed(std::span<const std::uint16_t> numbers, unsigned bits, Bytes& out);

}  // namespace tidegate::pages
