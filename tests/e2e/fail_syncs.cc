// Preloaded into tidegate, this makes every sync of the folder $FAILING_FOLDER fail, as a bad disk would.
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

extern "C" int fsync(int file) {
  struct stat synced {};
  struct stat failing {};
  if (fstat(file, &synced) == 0 && stat(std::getenv("FAILING_FOLDER"), &failing) == 0 &&
      synced.st_dev == failing.st_dev && synced.st_ino == failing.st_ino) {
    errno = EIO;
    return -1;
  }
  return static_cast<int>(syscall(SYS_fsync, file));
}
