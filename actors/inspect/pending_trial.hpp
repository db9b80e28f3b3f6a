#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "messages/admin_response.hpp"
#include "messages/rows.hpp"
#include "messages/source_batch.hpp"
#include "messages/trial.hpp"
#include "plan/topology.hpp"

namespace tidegate {

class GroupShard;
class SourcePartition;

/// One round of a trial, while the actors answer it. Their probes share it, and it replies when the last of
/// those is gone, on that one's thread.
class PendingTrial {
 public:
  /// The topology must outlive it. `read_at` is when the trial began.
  PendingTrial(const Topology& topology, TrialRound round, ArrivalTime read_at,
               std::function<void(AdminResponse)> reply)
      : topology_(topology), round_(std::move(round)), read_at_(read_at), reply_(std::move(reply)) {}
  PendingTrial(const PendingTrial&) = delete;
  PendingTrial& operator=(const PendingTrial&) = delete;
  ~PendingTrial() { reply_(std::move(response_)); }

  const TrialRound& round() const { return round_; }
  /// The history group and the shard that have the read's key.
  std::pair<std::size_t, std::size_t> place_of(const TrialRead& read) const;

  void answer(GroupShard& shard);
  void answer(const SourcePartition& partition);

  // These two are set before any probe is sent.
  std::map<std::size_t, RowBatch> own_rows;  ///< By row set: the one row that the event is there.
  SourceBatch record;                        ///< For a round without reads.

 private:
  const Topology& topology_;
  TrialRound round_;
  ArrivalTime read_at_;
  std::function<void(AdminResponse)> reply_;
  std::mutex mutex_;
  AdminResponse response_;
};

}  // namespace tidegate
