#include "base/process_memory.hpp"

#include <unistd.h>
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>

namespace tidegate {
namespace {

std::uint64_t page_bytes() {
  return static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
}

}  // namespace

std::uint64_t resident_bytes() {
  std::uint64_t mapped = 0;
  std::uint64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * page_bytes();
}

std::uint64_t machine_memory() {
  std::uint64_t least = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) * page_bytes();
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_version_1 = line.find(":memory:") != std::string::npos;
    if (!is_version_1 && !line.starts_with("0::")) continue;
    const std::filesystem::path root = is_version_1 ? "/sys/fs/cgroup/memory" : "/sys/fs/cgroup";
    // Any group above may have the limit. A container sees its own at the root.
    for (std::filesystem::path group = line.substr(line.find('/') + 1);; group = group.parent_path()) {
      std::uint64_t limit = 0;
      if (std::ifstream(root / group / (is_version_1 ? "memory.limit_in_bytes" : "memory.max")) >> limit)
        least = std::min(least, limit);
      if (!group.has_relative_path()) break;
    }
  }
  return least;
}

}  // namespace tidegate
