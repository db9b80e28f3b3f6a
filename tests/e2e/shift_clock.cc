// Preloaded into tidegate, this sets the date back an hour while the file $CLOCK_IS_BACK exists.
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (syscall(SYS_clock_gettime, clock, time) != 0) return -1;
  if (clock != CLOCK_REALTIME) return 0;
  const char* sign = std::getenv("CLOCK_IS_BACK");
  if (sign != nullptr && access(sign, F_OK) == 0) time->tv_sec -= 3600;
  return 0;
}
