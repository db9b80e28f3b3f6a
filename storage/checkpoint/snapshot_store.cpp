#include "storage/checkpoint/snapshot_store.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <vector>

#include "base/failure.hpp"
#include "storage/checkpoint/private_files.hpp"

namespace tidegate {
namespace {

namespace fs = std::filesystem;

constexpr const char* data_file = SnapshotStore::data_file;
/// The data file appears whole or not at all, so one that is empty or cut short has been damaged.
constexpr const char* unfinished_file = "data.mdb.new";
constexpr const char* writer_lock_file = "writer.lock";

/// Returns the directories whose entries have to be synced for the new one, and its files, to last.
std::vector<fs::path> make_state_directory(const fs::path& directory) {
  std::vector<fs::path> changed{directory, directory / ".."};
  for (fs::path above = directory.parent_path(); !above.empty() && !fs::exists(above);
       above = above.parent_path()) {
    changed.push_back(above.parent_path());
  }
  make_private_directory(
      directory, {data_file, unfinished_file, writer_lock_file, "lock.mdb", "promises.0", "promises.1"});
  return changed;
}

/// Describes what is wrong with the state; empty if nothing is.
std::string find_fault(const fs::path& directory, bool leaves_runs) {
  try {
    if (fs::file_size(directory / data_file) == 0) return "is damaged: data.mdb is empty";
    const lmdb::Environment environment(directory, MDB_RDONLY);
    blocks::verify(lmdb::Transaction(environment, false), leaves_runs);
    return {};
  } catch (const lmdb::Error& error) {
    return (error.code() < 0 ? "is damaged: " : "cannot be read: ") + std::string(error.what());
  } catch (const std::exception& error) {
    return error.what();
  }
}

}  // namespace

void sync_directory(const fs::path& directory) {
  const FileDescriptor opened(
      ::open(directory.empty() ? "." : directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (opened && ::fsync(opened.get()) == 0) return;
  // Nothing can be done for a directory that may not be listed, or on a file system that cannot sync one.
  if (errno == (opened ? EINVAL : EACCES)) return;
  throw Failure(fmt::format("cannot sync the folder {}: {}", directory.empty() ? "." : directory.string(),
                            std::strerror(errno)));
}

bool SnapshotStore::exists(const fs::path& directory) {
  std::error_code absent;
  return fs::exists(directory / data_file, absent);
}

SnapshotStore::SnapshotStore(fs::path directory, Access access)
    : directory_(std::move(directory)), access_(access) {
  try {
    std::vector<fs::path> unsynced;
    if (access != Access::read) {
      unsynced = make_state_directory(directory_);
      lock();
    }
    if (exists(directory_)) {
      if (access != Access::simulate) verify_in_child();
    } else if (access == Access::read) {
      throw Failure(fmt::format("{} holds no tidegate state", directory_.string()));
    } else {
      create();
    }
    // Synced at every start, since an earlier start may have made the file and then failed to sync its name.
    if (access == Access::write) std::ranges::for_each(unsynced, sync_directory);
    const unsigned flags = access == Access::read ? MDB_RDONLY : access == Access::simulate ? MDB_NOSYNC : 0;
    environment_.emplace(directory_, flags);
  } catch (const lmdb::Error& error) {
    fail("open", error.what());
  } catch (const fs::filesystem_error& error) {
    fail("open", error.code().message());
  }
}

void SnapshotStore::fail(std::string_view what, std::string_view cause) const {
  throw Failure(fmt::format("cannot {} the state in {}: {}", what, directory_.string(), cause));
}

void SnapshotStore::lock() {
  lock_ = FileDescriptor(
      ::open((directory_ / writer_lock_file).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, private_file_mode));
  if (!lock_) fail("lock", std::strerror(errno));
  if (::flock(lock_.get(), LOCK_EX | LOCK_NB) == 0) return;
  if (errno != EWOULDBLOCK) fail("lock", std::strerror(errno));
  throw Failure(fmt::format("the state in {} is in use by another tidegate process", directory_.string()));
}

void SnapshotStore::create() const {
  fs::remove(directory_ / unfinished_file);
  {
    const lmdb::Environment environment(
        directory_ / unfinished_file,
        MDB_NOSUBDIR | MDB_NOLOCK | (access_ == Access::simulate ? MDB_NOSYNC : 0));
    lmdb::Transaction transaction(environment, true);
    blocks::initialise(transaction);
    transaction.commit();
  }
  fs::rename(directory_ / unfinished_file, directory_ / data_file);
}

void SnapshotStore::verify_in_child() const {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail("check", std::strerror(errno));
  const FileDescriptor from_child(ends[0]);
  FileDescriptor to_parent(ends[1]);
  const pid_t child = ::fork();
  if (child < 0) fail("check", std::strerror(errno));
  if (child == 0) {
    // Other threads may have held locks at the fork, so the child touches only LMDB and its own thread's
    // heap. It closes the inherited descriptors, so that if the parent is killed it holds neither the state's
    // lock nor a port that the next process needs.
    ::close(lock_.get());
    ::close(STDERR_FILENO);
    const auto kept = static_cast<unsigned>(to_parent.get());
    ::close_range(STDERR_FILENO, kept - 1, 0);
    ::close_range(kept + 1, ~0U, 0);
    const rlimit no_core{0, 0};
    ::setrlimit(RLIMIT_CORE, &no_core);
    // The child is expected to crash on damaged pages, so no crash handler should report that.
    for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGSEGV}) std::signal(signal, SIG_DFL);
    const std::string fault = find_fault(directory_, access_ == Access::write);
    ::_exit(::write(to_parent.get(), fault.data(), fault.size()) < 0 ? 1 : 0);
  }
  to_parent = FileDescriptor();
  std::array<char, 1024> buffer{};
  ssize_t size = 0;
  while ((size = ::read(from_child.get(), buffer.data(), buffer.size())) < 0 && errno == EINTR) {
  }
  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  std::string fault(buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  if (fault.empty() && status != 0) fault = "is damaged: the pages of data.mdb do not form a database";
  if (fault.empty()) return;
  const bool damaged = fault.starts_with("is damaged");
  throw Failure(fmt::format("the state in {} {}{}", directory_.string(), fault,
                            damaged ? ". Restore a backup, or start over with a new directory" : ""));
}

const lmdb::Transaction& SnapshotStore::reading() const {
  if (!reading_) reading_.emplace(*environment_, false);
  return *reading_;
}

std::map<std::string, blocks::StreamSize> SnapshotStore::streams() const {
  auto all = blocks::list(reading());
  for (const StreamWrite& write : staged_) {
    blocks::StreamSize& size = all[write.stream] = {write.blocks.size()};
    for (const Bytes& block : write.blocks) size.bytes += block.size();
    if (write.blocks.empty()) all.erase(write.stream);
  }
  return all;
}

void SnapshotStore::read(const std::string& stream,
                         const std::function<void(std::string_view)>& visit) const {
  try {
    const auto staged = std::ranges::find(staged_, stream, &StreamWrite::stream);
    if (staged == staged_.end()) {
      return blocks::read(reading(), stream, [&](std::string_view key, std::string_view block) {
        visited_key_ = key;
        visit(block);
      });
    }
    visited_key_ = {};
    for (const Bytes& block : staged->blocks) visit(block.view());
  } catch (const std::runtime_error& error) {
    fail("read", fmt::format("{}: {}", stream, error.what()));
  }
}

std::optional<FilePlace> SnapshotStore::place_of(std::string_view block) const {
  // Only the one writer knows when pages are used again.
  if (access_ != Access::write || visited_key_.empty()) return std::nullopt;
  std::optional<FilePlace> place = blocks::place_of(reading(), visited_key_, block);
  if (!place) return std::nullopt;
  std::shared_ptr<const FileDescriptor> file = file_.lock();
  if (!file) {
    file = std::make_shared<const FileDescriptor>(
        ::open((directory_ / data_file).c_str(), O_RDONLY | O_CLOEXEC));
    if (!*file) fail("read", std::strerror(errno));
    ::posix_fadvise(file->get(), 0, 0, POSIX_FADV_RANDOM);
    file_ = file;
  }
  place->file = std::move(file);
  return place;
}

void SnapshotStore::commit_ahead(Snapshot& snapshot) {
  constexpr std::size_t most_bytes = std::size_t{4} << 20U;
  Snapshot part;
  std::size_t bytes = 0;
  for (const StreamWrite& write : snapshot) {
    for (std::size_t number = 0; write.stored && number < write.stored->blocks.size(); ++number) {
      part.push_back({write.stream, number == 0});
      bytes += part.back().blocks.emplace_back(write.stored->blocks[number].read()).size();
      if (bytes < most_bytes) continue;
      commit(std::exchange(part, {}));
      bytes = 0;
    }
  }
  if (!part.empty()) commit(part);
  std::erase_if(snapshot, [](const StreamWrite& write) { return write.stored != nullptr; });
}

void SnapshotStore::commit(const Snapshot& snapshot) {
  staged_.clear();
  reading_.reset();
  for (bool was_full = false;; was_full = true) {
    try {
      if (was_full) environment_->grow();
      lmdb::Transaction transaction(*environment_, true);
      blocks::write(transaction, snapshot);
      transaction.commit();
      return environment_->unmap_pages();
    } catch (const lmdb::Error& error) {
      // LMDB reports a write that was cut short as an I/O error.
      if (error.code() == EIO) fail("save", fmt::format("{}; is the disk full?", error.what()));
      if (error.code() != MDB_MAP_FULL) fail("save", error.what());
    }
  }
}

/// LMDB's own copy takes whole pages, whose gaps keep what has been deleted, so this copies each entry.
void SnapshotStore::write_live_entries() {
  fs::remove(directory_ / unfinished_file);
  lmdb::Environment fresh(directory_ / unfinished_file,
                          MDB_NOSUBDIR | MDB_NOLOCK | (access_ == Access::simulate ? MDB_NOSYNC : 0));
  std::vector<std::pair<std::string_view, std::string_view>> entries;
  reading().scan("", [&](std::string_view key, std::string_view value) { entries.emplace_back(key, value); });
  for (std::size_t done = 0; done < entries.size();) {
    try {
      // A transaction holds all that it writes in memory.
      constexpr std::size_t most_bytes = std::size_t{8} << 20U;
      lmdb::Transaction transaction(fresh, true);
      std::size_t next = done;
      for (std::size_t bytes = 0; next < entries.size() && bytes < most_bytes; ++next) {
        const auto& [key, value] = entries[next];
        bytes += value.copy(transaction.reserve(key, value.size()), value.size());
        reading().note_read(key, value);
      }
      transaction.commit();
      done = next;
    } catch (const lmdb::Error& error) {
      if (error.code() != MDB_MAP_FULL) throw;
      fresh.grow();
    }
  }
}

void SnapshotStore::compact() {
  try {
    write_live_entries();
    reading_.reset();
    fs::rename(directory_ / unfinished_file, directory_ / data_file);
    environment_.reset();
    file_.reset();
    // It counts the old file's transactions, and a backup that is under way may still use it.
    fs::remove(directory_ / "lock.mdb");
    sync_directory(directory_);
    environment_.emplace(directory_, access_ == Access::simulate ? MDB_NOSYNC : 0);
  } catch (const lmdb::Error& error) {
    fail("compact", error.what());
  } catch (const fs::filesystem_error& error) {
    fail("compact", error.code().message());
  }
}

void SnapshotStore::copy_to(const fs::path& target) {
  const std::string what = "copy to " + target.string();
  if (exists(target)) fail(what, "that directory already holds a state");
  try {
    const std::vector<fs::path> unsynced = make_state_directory(target);
    // A file that an earlier attempt left may be readable by other users.
    fs::remove(target / unfinished_file);
    const FileDescriptor copy(::open((target / unfinished_file).c_str(),
                                     O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, private_file_mode));
    if (!copy) fail(what, std::strerror(errno));
    reading_.reset();
    environment_->copy_to(copy.get());
    if (::fsync(copy.get()) != 0) fail(what, std::strerror(errno));
    fs::rename(target / unfinished_file, target / data_file);
    try {
      std::ranges::for_each(unsynced, sync_directory);
    } catch (const Failure&) {
      // A copy that may not be durable must not pass for a backup, nor block the next attempt.
      fs::remove(target / data_file);
      throw;
    }
  } catch (const lmdb::Error& error) {
    fail(what, error.what());
  } catch (const fs::filesystem_error& error) {
    fail(what, error.code().message());
  }
}

}  // namespace tidegate
