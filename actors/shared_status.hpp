#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "messages/delivery.hpp"
#include "messages/router_status.hpp"
#include "messages/snapshot.hpp"

namespace tidegate {

class RecentOutput;

/// Where actors post what the thread that feeds them needs to know. Any thread may use it.
class SharedStatus {
 public:
  /// `wake` is called, on any thread, when the feeding thread should look again.
  SharedStatus(std::size_t routers, std::function<void()> wake,
               std::shared_ptr<RecentOutput> recent_output = nullptr);

  /// Null unless someone listens.
  RecentOutput* recent_output() const { return recent_output_.get(); }

  /// A receipt that comes back through `take_receipts` when its last copy is gone.
  std::shared_ptr<ChunkReceipt> issue_receipt(std::size_t source, std::uint64_t sequence);
  void take_receipts(std::vector<std::unique_ptr<ChunkReceipt>>& into);

  /// A feeder that has nothing to read needs no credit, and counts receipts when it next looks.
  void wake_on_receipts(bool wanted);

  void post_status(std::size_t router, const RouterStatus& status);
  /// All routers as one. It covers every trigger of the receipts taken before.
  void read_status(RouterStatus& total) const;
  /// The routers with a deadline at or before `now`. Each is named once, until it posts again.
  std::vector<std::size_t> take_overdue(ArrivalTime now);
  /// The triggers that must not time out for now, since what they wait for may be there and is not read yet.
  void postpone_triggers(std::set<std::size_t> triggers);
  std::set<std::size_t> postponed_triggers() const;
  /// While set, every released trigger is news.
  void wake_on_release(bool wanted) { wakes_on_release_ = wanted; }

  /// Lines count from when they are sent to the sink until they are written.
  void add_unwritten(std::size_t bytes) { unwritten_ += bytes; }
  void remove_unwritten(std::size_t bytes);
  bool sink_is_behind() const { return unwritten_ >= max_unwritten; }
  std::size_t unwritten() const { return unwritten_; }
  std::uint64_t written() const { return written_; }

  void post_snapshot(Snapshot part);
  Snapshot take_snapshot();
  void post_counters(const Counters& part);
  Counters take_counters();

  /// Only the first failure is kept.
  void fail(std::string message);
  void throw_if_failed() const;

 private:
  static constexpr std::size_t max_unwritten = std::size_t{16} << 20U;

  std::function<void()> wake_;
  std::shared_ptr<RecentOutput> recent_output_;
  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<ChunkReceipt>> receipts_;
  std::vector<RouterStatus> routers_;
  std::set<std::size_t> postponed_triggers_;
  Snapshot snapshot_;
  Counters counters_;
  std::optional<std::string> failure_;
  std::atomic<std::size_t> unwritten_ = 0;
  std::atomic<std::uint64_t> written_ = 0;
  std::atomic<bool> wakes_on_release_ = false;
  bool wakes_on_receipts_ = true;
};

}  // namespace tidegate
