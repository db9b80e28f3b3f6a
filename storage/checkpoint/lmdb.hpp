#pragma once

#include <lmdb.h>

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

// Wrappers with ownership and exceptions for the parts of LMDB that the snapshot store uses.
namespace tidegate::lmdb {

class Error : public std::runtime_error {
 public:
  explicit Error(int code) : std::runtime_error(mdb_strerror(code)), code_(code) {}
  int code() const { return code_; }

 private:
  int code_;
};

class Environment {
 public:
  Environment(const std::string& path, unsigned flags);

  MDB_env* get() const { return environment_.get(); }
  /// Enlarges the memory map. No transaction may be open.
  void grow();
  /// Mapped pages count as the process's memory, so this drops them. No transaction may be open.
  void unmap_pages();
  /// Writes a compacted copy to an open file.
  void copy_to(int descriptor) const;

 private:
  std::unique_ptr<MDB_env, decltype(&mdb_env_close)> environment_{nullptr, mdb_env_close};
};

/// A transaction, which aborts on destruction unless it was committed. One that writes must end on the thread
/// that began it.
class Transaction {
 public:
  using Visitor = std::function<void(std::string_view key, std::string_view value)>;

  Transaction(const Environment& environment, bool writes);

  std::size_t page_size() const;
  std::optional<std::string_view> get(std::string_view key) const;
  /// Visits the entries whose keys start with `prefix`, in order.
  void scan(std::string_view prefix, const Visitor& visit) const;
  /// Visits LMDB's own lists of free pages.
  void scan_free_pages(const Visitor& visit) const;

  /// Call after reading an entry that `scan` has given. Every few megabytes, a transaction that does not
  /// write drops the pages that it has mapped. Its views stay valid.
  void note_read(std::string_view key, std::string_view value) const;
  /// Stores a value of `size` bytes under `key`, and returns its memory. Fill that before the next change.
  char* reserve(std::string_view key, std::size_t size);
  void erase(std::string_view key);
  void commit();

 private:
  void scan(MDB_dbi database, std::string_view prefix, const Visitor& visit) const;

  std::unique_ptr<MDB_txn, decltype(&mdb_txn_abort)> transaction_{nullptr, mdb_txn_abort};
  MDB_dbi database_ = 0;
  bool writes_;
  mutable std::size_t mapped_bytes_ = 0;
};

}  // namespace tidegate::lmdb
