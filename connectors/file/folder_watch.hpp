#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/file_descriptor.hpp"
#include "connectors/partition_reader.hpp"

namespace tidegate {

/// Reports changes in folders, through inotify. It only shortens the wait until the next poll, so a watch
/// that the system refuses is not an error. One thread uses it.
class FolderWatch {
 public:
  FolderWatch();

  /// Adding a folder again does nothing.
  void add(const std::string& folder) const;

  /// Polls readable after a change; -1 if inotify cannot be used.
  int descriptor() const { return events_.get(); }
  /// Takes the waiting events. Returns whether a file may have appeared.
  bool drain() const;

 private:
  FileDescriptor events_;
};

/// Reports the next change of single files, under whatever name it is made. One thread uses it.
class FileWatch final : public ChangeWatch {
 public:
  /// Returns false if the system refuses, or might not hear of a change, as on a network's file system.
  bool add(const std::string& path, std::function<void()> on_change);
  void poll() override;

 private:
  FileDescriptor events_;  ///< Made at the first `add`, since the system allows each user only a few.
  std::map<int, std::function<void()>> calls_;
};

}  // namespace tidegate
