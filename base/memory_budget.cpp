#include "base/memory_budget.hpp"

#include <fmt/core.h>
#include <algorithm>

#include "base/byte_size.hpp"
#include "base/failure.hpp"
#include "base/process_memory.hpp"

namespace tidegate {
namespace {

using Steady = std::chrono::steady_clock;

constexpr std::uint64_t most_passing = std::uint64_t{2} << 30U;
constexpr double least_scale = 0.1;

}  // namespace

MemoryBudget::MemoryBudget(Options options)
    : options_(std::move(options)),
      passing_(std::min((options_.limit - options_.reserved) * 2 / 5, most_passing)),
      scratch_(std::make_shared<ScratchFile>(options_.folder)) {
  divide();
}

void MemoryBudget::divide() {
  // The rest is for indexes, and for what the allocator wastes.
  const double state = 0.8 * scale_ * static_cast<double>(options_.limit - options_.reserved - passing_);
  const auto give = [&](MemoryUse use, double part, std::uint64_t fixed) {
    at(use).share = fixed > 0 ? fixed : static_cast<std::uint64_t>(part * state);
  };
  give(MemoryUse::rows, 0.5, options_.history_bytes);
  give(MemoryUse::cache, 0.25, options_.history_bytes);
  give(MemoryUse::held, 0.25, options_.held_bytes);
}

bool MemoryBudget::is_over(MemoryUse use) const {
  using enum MemoryUse;
  return total(use) > share(use) && (use == held || total(rows) + total(cache) > share(rows) + share(cache));
}

bool MemoryBudget::adjust(std::uint64_t resident, Steady::time_point now) {
  const std::lock_guard lock(mutex_);
  const double used = static_cast<double>(resident) / static_cast<double>(options_.limit);
  // Memory that was freed takes a moment to go back to the kernel, so each step is small.
  if (used > 0.92) scale_ = std::max(least_scale, scale_ * 0.93);
  if (used < 0.8) scale_ = std::min(1.0, scale_ * 1.01);
  divide();
  if (used <= 1.1 || scale_ > least_scale) held_at_ = now;
  return !options_.is_hard || now - held_at_ < std::chrono::seconds{3};
}

void MemoryBudget::watch() {
  const Steady::time_point now = Steady::now();
  Steady::time_point due = next_watch_;
  if (now < due || !next_watch_.compare_exchange_strong(due, now + std::chrono::milliseconds{50})) return;
  const std::uint64_t resident = resident_bytes();
  if (adjust(resident, now)) return;
  throw Failure(fmt::format(
      "the process takes {} though its history and held triggers are on disk, and --memory is {}. Raise it; "
      "`tidegate explain` says what else the pipeline keeps",
      format_megabytes(resident), format_megabytes(options_.limit)));
}

MemoryBudget::Usage MemoryBudget::usage_of(const void* owner) const {
  Usage usage;
  const std::lock_guard lock(mutex_);
  for (const MemoryAccount* account : accounts_) {
    if (account->owner_ == owner)
      (account->use_ == MemoryUse::disk ? usage.disk : usage.memory) += account->bytes_;
  }
  return usage;
}

MemoryAccount::MemoryAccount(std::shared_ptr<MemoryBudget> budget, MemoryUse use, const void* owner)
    : budget_(std::move(budget)), use_(use), owner_(owner) {
  if (!budget_) return;
  const std::lock_guard lock(budget_->mutex_);
  budget_->accounts_.insert(this);
}

MemoryAccount::~MemoryAccount() {
  if (!budget_) return;
  set(0);
  const std::lock_guard lock(budget_->mutex_);
  budget_->accounts_.erase(this);
}

void MemoryAccount::set(std::uint64_t bytes) {
  const std::uint64_t before = bytes_.load(std::memory_order_relaxed);
  // The threads would otherwise pass the total's cache line round for each row.
  if (!budget_ || std::max(bytes, before) - std::min(bytes, before) <= before / 64) return;
  bytes_.store(bytes, std::memory_order_relaxed);
  MemoryBudget::Pool& pool = budget_->at(use_);
  pool.total += bytes - before;
  if (before == 0) ++pool.users;
  if (bytes == 0) --pool.users;
}

bool MemoryAccount::is_over() const {
  if (!budget_ || !budget_->is_over(use_)) return false;
  const MemoryBudget::Pool& pool = budget_->at(use_);
  return 2 * bytes_ * pool.users >= pool.total;
}

}  // namespace tidegate
