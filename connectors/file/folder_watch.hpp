#pragma once

#include <string>

namespace tidegate {

/// Reports changes in folders, through inotify. It only shortens the wait until the next poll, so a watch
/// that the system refuses is not an error. One thread uses it.
class FolderWatch {
 public:
  FolderWatch();
  FolderWatch(const FolderWatch&) = delete;
  FolderWatch& operator=(const FolderWatch&) = delete;
  ~FolderWatch();

  /// Adding a folder again does nothing.
  void add(const std::string& folder) const;

  /// Polls readable after a change; -1 if inotify cannot be used.
  int descriptor() const { return descriptor_; }
  /// Takes the waiting events. Returns whether a file may have appeared.
  bool drain() const;

 private:
  int descriptor_;
};

}  // namespace tidegate
