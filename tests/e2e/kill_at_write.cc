// Preloaded into tidegate, this kills it just before the $FATAL_WRITE-th write or sync of a state's data.mdb.
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace {

void count_write(int file) {
  static std::atomic<long> writes{0};
  std::error_code ignored;
  if (std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file), ignored).filename() !=
      "data.mdb")
    return;
  if (++writes == std::stol(std::getenv("FATAL_WRITE"))) kill(getpid(), SIGKILL);
}

}  // namespace

extern "C" ssize_t pwrite(int file, const void* bytes, size_t count, off_t offset) {
  count_write(file);
  return syscall(SYS_pwrite64, file, bytes, count, offset);
}

extern "C" ssize_t writev(int file, const iovec* parts, int count) {
  count_write(file);
  return syscall(SYS_writev, file, parts, count);
}

extern "C" int fdatasync(int file) {
  count_write(file);
  return static_cast<int>(syscall(SYS_fdatasync, file));
}
