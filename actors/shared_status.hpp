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

/// The actors' way back to the thread that drives the gate: receipts, the routers' status, the sink's
/// backlog, snapshots and the first failure. Any thread may use it. It must outlive the gate.
class SharedStatus {
 public:
  /// `wake` is called, on any thread, when there is something new for the driving thread.
  SharedStatus(std::size_t routers, std::function<void()> wake,
               std::shared_ptr<RecentOutput> recent_output = nullptr);

  /// Null unless the node can be inspected.
  RecentOutput* recent_output() const { return recent_output_.get(); }

  /// A receipt that comes back through `take_receipts` when its last copy is gone.
  std::shared_ptr<ChunkReceipt> issue_receipt(std::size_t source, std::size_t partition,
                                              std::uint64_t sequence);
  void take_receipts(std::vector<std::unique_ptr<ChunkReceipt>>& into);

  /// Whether a returned receipt calls `wake`. A feeder with nothing to read needs no credit, and can take the
  /// receipts at its next step.
  void wake_on_receipts(bool wanted);

  void post_status(std::size_t router, const RouterStatus& status);
  /// Combines the status of all routers into `total`. It includes every trigger of the chunks whose receipts
  /// were taken before.
  void read_status(RouterStatus& total) const;
  /// The routers with a deadline at or before `now`. A router is not returned again until it has posted a new
  /// status.
  std::vector<std::size_t> take_overdue(ArrivalTime now);
  /// Sets the triggers that must not time out for now, since the records that they wait for may have arrived
  /// and not been read yet.
  void postpone_triggers(std::set<std::size_t> triggers);
  std::set<std::size_t> postponed_triggers() const;
  /// While this is set, every status that a router posts calls `wake`, so the feeder learns at once of
  /// released triggers.
  void wake_on_release(bool wanted) { wakes_on_release_ = wanted; }

  /// Counts the bytes that have been sent to the sink and not written yet.
  void add_unwritten(std::size_t bytes) { unwritten_ += bytes; }
  void remove_unwritten(std::size_t bytes);
  bool sink_is_behind() const { return unwritten_ >= max_unwritten_; }
  void limit_unwritten(std::size_t bytes) { max_unwritten_ = std::min(max_unwritten_, bytes); }
  /// Parked triggers take no credit, so they have to hear of back-pressure here.
  void set_outputs_full(bool are_full) { are_outputs_full_ = are_full; }
  bool are_outputs_full() const { return are_outputs_full_ || sink_is_behind(); }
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
  std::size_t max_unwritten_ = std::size_t{16} << 20U;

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
  std::atomic<bool> are_outputs_full_ = false;
  std::atomic<bool> wakes_on_release_ = false;
  bool wakes_on_receipts_ = true;
};

}  // namespace tidegate
