#pragma once

#include <set>
#include <string>
#include <vector>

#include "actors/trigger/held_batch.hpp"
#include "actors/trigger/rate.hpp"
#include "messages/triggers.hpp"
#include "plan/topology.hpp"

namespace tidegate {

/// What a router notes for those who watch it, in bounded memory. A router that nobody watches has none.
struct RouterMetrics {
  struct Waits {
    std::vector<std::uint64_t> buckets;
    double seconds = 0;
    /// The first `max_slices` slices for which a wait was given up.
    std::set<std::string, std::less<>> given_up;
  };
  struct Decisions {
    std::uint64_t count = 0, degraded = 0;
    Rate rate;
  };
  /// Stands for `weight` triggers of its batch.
  struct Sample {
    std::size_t trigger = 0;
    std::string key;
    double weight = 0;
    ArrivalTime at;
  };
  /// Of a trigger that had to wait.
  struct LastAnswer {
    std::uint64_t id_hash = 0;
    std::size_t need = 0;
    Wait wait = Wait::none;
  };
  static constexpr std::size_t max_samples = 512;
  static constexpr std::size_t max_slices = 100;
  static constexpr std::size_t max_last_answers = 4096;

  explicit RouterMetrics(const Topology& topology);

  void read(const TriggerBatch& batch);
  void answered(std::size_t need, Duration waited) {
    // The triggers of a batch have all waited as long.
    if (waited != last_wait_) find_bucket(waited);
    ++waits[need].buckets[last_bucket_];
    waits[need].seconds += last_seconds_;
    last_need_ = need;
  }
  /// The wait for a need has ended by its timeout, or by its `max_lag`.
  void gave_up(const HeldBatch& held, std::size_t index, std::size_t number);
  void decided(std::size_t trigger, bool degraded, ArrivalTime now) {
    ++decisions[trigger].count;
    decisions[trigger].degraded += degraded ? 1 : 0;
    decisions[trigger].rate.add(now, 1);
  }
  /// Call after `answered`, for the trigger that this released from its key's actor.
  void released(const HeldBatch& held, std::size_t index);

  std::vector<Waits> waits;          ///< For each need.
  std::vector<Decisions> decisions;  ///< For each trigger.
  std::vector<Sample> samples;       ///< A ring, as is the next.
  std::vector<LastAnswer> last_answers;
  std::size_t sampled = 0, releases = 0;

 private:
  void find_bucket(Duration waited);

  const Topology& topology_;
  Duration last_wait_{0};
  double last_seconds_ = 0;
  std::size_t last_bucket_ = 0, last_need_ = 0;
};

}  // namespace tidegate
