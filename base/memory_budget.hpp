#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "base/stored_bytes.hpp"

namespace tidegate {

/// What is counted. The first three have shares, and whoever is over one gives memory back.
enum class MemoryUse : std::uint8_t {
  rows,   ///< History that is not on disk.
  cache,  ///< Copies of the keys on disk that were read lately.
  held,   ///< Held triggers that are not parked.
  index,  ///< What finds things on disk.
  disk,   ///< No memory, but the bytes on disk.
};

class MemoryAccount;

/// Divides the memory of one process among its parts. They report estimates, so the shares shrink while the
/// process really is near its limit. Any thread may use it.
class MemoryBudget {
 public:
  struct Options {
    std::uint64_t limit = 0;
    std::uint64_t reserved = 0;  ///< What the program takes whatever its data.
    bool is_hard = false;        ///< A process that stays above the limit fails.
    std::size_t nodes = 1;       ///< In a cluster each task has batches and queues of its own.
    std::string folder;          ///< As for `ScratchFile`.
    // For tests: shares that have nothing to do with the limit, unless they are 0.
    std::uint64_t history_bytes = 0;
    std::uint64_t held_bytes = 0;
  };

  explicit MemoryBudget(Options options);

  /// In a cluster, that of the process's node. Set it before other threads start.
  const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }
  std::uint64_t limit() const { return options_.limit; }
  /// For one node's batches, queues and unsaved changes together.
  std::uint64_t passing_bytes() const { return passing_ / options_.nodes; }
  std::uint64_t share(MemoryUse use) const { return at(use).share.load(std::memory_order_relaxed); }
  std::uint64_t total(MemoryUse use) const { return at(use).total.load(std::memory_order_relaxed); }
  /// Rows and the cache lend each other what they do not use.
  bool is_over(MemoryUse use) const;
  const std::shared_ptr<ScratchFile>& scratch() const { return scratch_; }

  /// Adjusts the shares to what the process has in memory. Returns false once it has stayed above a hard
  /// limit with the least shares.
  bool adjust(std::uint64_t resident, std::chrono::steady_clock::time_point now);
  /// Calls `adjust`, at most once in 50 ms. Throws a Failure if that returns false.
  void watch();

  struct Usage {
    std::uint64_t memory = 0;
    std::uint64_t disk = 0;
  };
  Usage usage_of(const void* owner) const;

 private:
  friend class MemoryAccount;
  struct Pool {
    std::atomic<std::uint64_t> share = 0;
    std::atomic<std::uint64_t> total = 0;
    std::atomic<std::uint64_t> users = 0;  ///< The accounts that are not empty.
  };

  Pool& at(MemoryUse use) { return pools_[static_cast<std::size_t>(use)]; }
  const Pool& at(MemoryUse use) const { return pools_[static_cast<std::size_t>(use)]; }
  void divide();

  Options options_;
  std::string name_;
  std::uint64_t passing_;
  std::shared_ptr<ScratchFile> scratch_;
  std::array<Pool, 5> pools_;
  std::atomic<std::chrono::steady_clock::time_point> next_watch_;
  mutable std::mutex mutex_;
  double scale_ = 1;
  std::chrono::steady_clock::time_point held_at_;  ///< When the limit last held, or shares were left to cut.
  std::set<const MemoryAccount*> accounts_;
};

/// The bytes that one part has for one use. One thread uses it at a time.
class MemoryAccount {
 public:
  /// Without a budget it is never over. `owner` is whatever `MemoryBudget::usage_of` will be asked about.
  MemoryAccount(std::shared_ptr<MemoryBudget> budget, MemoryUse use, const void* owner);
  MemoryAccount(const MemoryAccount&) = delete;
  MemoryAccount& operator=(const MemoryAccount&) = delete;
  ~MemoryAccount();

  void set(std::uint64_t bytes);
  /// Whether the use is over its share, and this part has enough of it to be worth giving back.
  bool is_over() const;

 private:
  friend class MemoryBudget;

  std::shared_ptr<MemoryBudget> budget_;
  MemoryUse use_;
  const void* owner_;
  std::atomic<std::uint64_t> bytes_ = 0;
};

}  // namespace tidegate
