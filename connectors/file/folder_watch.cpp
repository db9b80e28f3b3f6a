#include "connectors/file/folder_watch.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace tidegate {

FolderWatch::FolderWatch() : descriptor_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {}

FolderWatch::~FolderWatch() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void FolderWatch::add(const std::string& folder) const {
  ::inotify_add_watch(descriptor_, folder.c_str(), IN_MODIFY | IN_CREATE | IN_MOVED_TO | IN_ONLYDIR);
}

bool FolderWatch::drain() const {
  bool appeared = false;
  std::array<char, 16'384> events;
  // A read that leaves the buffer half empty has drained the queue. Reading until nothing is left might never
  // end beside a busy writer.
  for (bool full = true; full;) {
    const ssize_t got = ::read(descriptor_, events.data(), events.size());
    if (got <= 0) break;
    const auto size = static_cast<std::size_t>(got);
    for (std::size_t at = 0; at < size;) {
      inotify_event event{};
      std::memcpy(&event, events.data() + at, sizeof event);
      appeared = appeared || event.mask != IN_MODIFY;
      at += sizeof event + event.len;
    }
    full = size > events.size() / 2;
  }
  return appeared;
}

}  // namespace tidegate
