// Preloaded into tidegate, this kills it at the $FATAL_STEP-th sync, rename or removal of a file, or in the
// middle of a write to a CSV file if that is the step.
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace {

bool is_fatal() {
  static std::atomic<long> steps{0};
  return ++steps == std::stol(std::getenv("FATAL_STEP"));
}

int step(long call, auto... arguments) {
  if (is_fatal()) kill(getpid(), SIGKILL);
  return static_cast<int>(syscall(call, arguments...));
}

constexpr int current_folder = -100;

}  // namespace

extern "C" int fdatasync(int file) {
  return step(SYS_fdatasync, file);
}

extern "C" int rename(const char* from, const char* to) noexcept {
  return step(SYS_renameat2, current_folder, from, current_folder, to, 0);
}

extern "C" int remove(const char* path) noexcept {
  return step(SYS_unlinkat, current_folder, path, 0);
}

extern "C" ssize_t write(int file, const void* bytes, size_t count) {
  std::error_code ignored;
  if (std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file), ignored).extension() == ".csv" &&
      is_fatal()) {
    syscall(SYS_write, file, bytes, count / 2);
    kill(getpid(), SIGKILL);
  }
  return syscall(SYS_write, file, bytes, count);
}
