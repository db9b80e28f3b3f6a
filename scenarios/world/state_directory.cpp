#include "scenarios/world/state_directory.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "base/failure.hpp"

namespace tidegate {
namespace {

std::string scratch_folder() {
  const char* chosen = std::getenv("TMPDIR");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  // Containers often have a shared memory folder of 64 MB, which a long scenario could fill.
  constexpr std::uintmax_t enough = std::uintmax_t{512} << 20U;
  std::error_code absent;
  const bool has_room = std::filesystem::space("/dev/shm", absent).available >= enough && !absent;
  return has_room && ::access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp";
}

}  // namespace

StateDirectory::StateDirectory() {
  const std::string folder = scratch_folder();
  path_ = folder + "/tidegate-sim-XXXXXX";
  if (::mkdtemp(path_.data()) != nullptr) return;
  throw Failure(fmt::format("cannot make a directory for the simulated state in {}: {}; set TMPDIR", folder,
                            std::strerror(errno)));
}

StateDirectory::~StateDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace tidegate
