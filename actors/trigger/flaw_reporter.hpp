#pragma once

#include <set>
#include <string_view>
#include <tuple>

#include "messages/output_batch.hpp"
#include "messages/triggers.hpp"

namespace tidegate {

/// Triggers by their index in the plan, their partition and their position.
using TriggerPlaces = std::set<std::tuple<std::size_t, std::size_t, Position>>;

/// Reports the values of the wrong type that only a router finds: those in rules, in derived values, in
/// the keys of deferred needs, and in the columns of a flat output.
class FlawReporter {
 public:
  /// The topology must outlive it.
  explicit FlawReporter(const Topology& topology) : topology_(topology) {}

  /// `rejects` has these already, from a run that ended before its next checkpoint.
  void pass_over(TriggerPlaces reported) { reported_ = std::move(reported); }
  /// Throws a Failure under `--strict`.
  void report(const TriggerBatch& batch, std::size_t row, std::string_view flaw, OutputBatch& rejects);
  std::uint64_t count() const { return count_; }

 private:
  const Topology& topology_;
  TriggerPlaces reported_;
  std::uint64_t count_ = 0;
  std::uint64_t next_warning_ = 1;
};

}  // namespace tidegate
