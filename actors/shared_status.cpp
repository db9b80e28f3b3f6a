#include "actors/shared_status.hpp"

#include <algorithm>

#include "base/failure.hpp"

namespace tidegate {

SharedStatus::SharedStatus(std::size_t routers, std::function<void()> wake,
                           std::shared_ptr<RecentOutput> recent_output)
    : wake_(std::move(wake)), recent_output_(std::move(recent_output)), routers_(routers) {}

std::shared_ptr<ChunkReceipt> SharedStatus::issue_receipt(std::size_t source, std::size_t partition,
                                                          std::uint64_t sequence) {
  return {new ChunkReceipt{source, partition, sequence}, [this](ChunkReceipt* receipt) {
            {
              const std::lock_guard lock(mutex_);
              receipts_.emplace_back(receipt);
              if (!wakes_on_receipts_) return;
            }
            wake_();
          }};
}

void SharedStatus::take_receipts(std::vector<std::unique_ptr<ChunkReceipt>>& into) {
  into.clear();
  const std::lock_guard lock(mutex_);
  receipts_.swap(into);
}

void SharedStatus::wake_on_receipts(bool wanted) {
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(wakes_on_receipts_, wanted) || !wanted || receipts_.empty()) return;
  }
  wake_();
}

void SharedStatus::post_status(std::size_t router, const RouterStatus& status) {
  bool is_news = false;
  {
    const std::lock_guard lock(mutex_);
    RouterStatus& known = routers_[router];
    is_news = status.next_deadline < known.next_deadline || wakes_on_release_;
    for (std::size_t need = 0; need < known.needs.size(); ++need) {
      is_news |= known.needs[need].watched == 0 && status.needs[need].watched > 0;
    }
    known = status;
  }
  if (is_news) wake_();
}

void SharedStatus::read_status(RouterStatus& total) const {
  total.held = 0;
  total.decided = 0;
  total.next_deadline = ArrivalTime::max();
  std::fill(total.triggers.begin(), total.triggers.end(), TriggerLoad{});
  std::fill(total.needs.begin(), total.needs.end(), NeedLoad{});
  const std::lock_guard lock(mutex_);
  for (const RouterStatus& router : routers_) {
    total.held += router.held;
    total.decided += router.decided;
    total.next_deadline = std::min(total.next_deadline, router.next_deadline);
    for (std::size_t trigger = 0; trigger < router.triggers.size(); ++trigger) {
      total.triggers[trigger].held += router.triggers[trigger].held;
      total.triggers[trigger].oldest =
          std::min(total.triggers[trigger].oldest, router.triggers[trigger].oldest);
    }
    for (std::size_t need = 0; need < router.needs.size(); ++need) {
      total.needs[need].open += router.needs[need].open;
      total.needs[need].watched += router.needs[need].watched;
    }
  }
}

std::vector<std::size_t> SharedStatus::take_overdue(ArrivalTime now) {
  std::vector<std::size_t> overdue;
  const std::lock_guard lock(mutex_);
  for (std::size_t router = 0; router < routers_.size(); ++router) {
    if (routers_[router].next_deadline > now) continue;
    routers_[router].next_deadline = ArrivalTime::max();
    overdue.push_back(router);
  }
  return overdue;
}

void SharedStatus::postpone_triggers(std::set<std::size_t> triggers) {
  const std::lock_guard lock(mutex_);
  postponed_triggers_ = std::move(triggers);
}

std::set<std::size_t> SharedStatus::postponed_triggers() const {
  const std::lock_guard lock(mutex_);
  return postponed_triggers_;
}

void SharedStatus::remove_unwritten(std::size_t bytes) {
  written_ += bytes;
  const std::size_t before = unwritten_.fetch_sub(bytes);
  if (before >= max_unwritten_ && before - bytes < max_unwritten_) wake_();
}

void SharedStatus::post_snapshot(Snapshot part) {
  const std::lock_guard lock(mutex_);
  std::move(part.begin(), part.end(), std::back_inserter(snapshot_));
}

Snapshot SharedStatus::take_snapshot() {
  const std::lock_guard lock(mutex_);
  return std::exchange(snapshot_, {});
}

void SharedStatus::post_counters(const Counters& part) {
  const std::lock_guard lock(mutex_);
  counters_ += part;
}

Counters SharedStatus::take_counters() {
  const std::lock_guard lock(mutex_);
  return std::exchange(counters_, {});
}

void SharedStatus::fail(std::string message) {
  {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = std::move(message);
  }
  wake_();
}

void SharedStatus::throw_if_failed() const {
  const std::lock_guard lock(mutex_);
  if (failure_) throw Failure(*failure_);
}

}  // namespace tidegate
