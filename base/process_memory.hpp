#pragma once

#include <cstdint>

namespace tidegate {

/// What this process has in memory now.
std::uint64_t resident_bytes();

/// The least of the machine's memory and the limits of this process's control groups.
std::uint64_t machine_memory();

}  // namespace tidegate
