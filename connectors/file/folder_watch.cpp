#include "connectors/file/folder_watch.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <linux/magic.h>
#include <sys/vfs.h>
#include <algorithm>
#include <array>
#include <cstring>

namespace tidegate {
namespace {

template <class Visit>
void take_events(int descriptor, Visit visit) {
  std::array<char, 16'384> events;
  // A read that leaves the buffer half empty has drained the queue. Reading until nothing is left might never
  // end beside a busy writer.
  for (bool full = true; full;) {
    const ssize_t got = ::read(descriptor, events.data(), events.size());
    if (got <= 0) break;
    const auto size = static_cast<std::size_t>(got);
    for (std::size_t at = 0; at < size;) {
      inotify_event event{};
      std::memcpy(&event, events.data() + at, sizeof event);
      visit(event);
      at += sizeof event + event.len;
    }
    full = size > events.size() / 2;
  }
}

bool is_on_local_disk(const std::string& path) {
  constexpr std::array<std::int64_t, 5> local{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                              TMPFS_MAGIC, OVERLAYFS_SUPER_MAGIC};
  struct statfs system {};
  return ::statfs(path.c_str(), &system) == 0 && std::ranges::count(local, system.f_type) > 0;
}

}  // namespace

FolderWatch::FolderWatch() : events_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {}

void FolderWatch::add(const std::string& folder) const {
  ::inotify_add_watch(events_.get(), folder.c_str(), IN_MODIFY | IN_CREATE | IN_MOVED_TO | IN_ONLYDIR);
}

bool FolderWatch::drain() const {
  bool appeared = false;
  take_events(events_.get(), [&](const inotify_event& event) { appeared |= event.mask != IN_MODIFY; });
  return appeared;
}

bool FileWatch::add(const std::string& path, std::function<void()> on_change) {
  if (!is_on_local_disk(path)) return false;
  if (!events_) events_ = FileDescriptor(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  const int number = ::inotify_add_watch(events_.get(), path.c_str(),
                                         IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF | IN_DELETE_SELF | IN_ONESHOT);
  if (number >= 0) calls_[number] = std::move(on_change);
  return number >= 0;
}

void FileWatch::poll() {
  take_events(events_.get(), [&](const inotify_event& event) {
    if (const auto call = calls_.extract(event.wd)) call.mapped()();
    if ((event.mask & IN_Q_OVERFLOW) == 0) return;
    for (const auto& [number, call] : std::exchange(calls_, {})) call();
  });
}

}  // namespace tidegate
