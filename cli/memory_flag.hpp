#pragma once

#include <CLI/App.hpp>

#include "runtime/node/memory_limit.hpp"

namespace tidegate::cli {

/// `request` must outlive the command.
void add_memory_flag(CLI::App& command, MemoryRequest& request);

/// Is called with the value of --memory. `main` sets it, since only the program knows its allocator.
inline void (*on_memory_limit)(std::uint64_t limit) = [](std::uint64_t /*limit*/) {};

}  // namespace tidegate::cli
