// Preloaded into tidegate, this appends "INODE SIZE" to the file $SYNC_LOG whenever a file has been
// synced. A test can then take away what a power loss could have.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

namespace {

int sync_and_log(long call, int file) {
  // The size comes first: bytes written during the sync may not be covered by it.
  struct stat before {};
  if (fstat(file, &before) != 0 || syscall(call, file) != 0) return -1;

  static const int log = open(std::getenv("SYNC_LOG"), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  const std::string line = std::to_string(before.st_ino) + ' ' + std::to_string(before.st_size) + '\n';
  if (write(log, line.data(), line.size()) != static_cast<ssize_t>(line.size())) std::abort();
  return 0;
}

}  // namespace

extern "C" int fsync(int file) {
  return sync_and_log(SYS_fsync, file);
}

extern "C" int fdatasync(int file) {
  return sync_and_log(SYS_fdatasync, file);
}
