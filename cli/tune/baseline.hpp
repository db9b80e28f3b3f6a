#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>

#include "cli/tune/observed_replay.hpp"
#include "cli/tune/tuning.hpp"

namespace tidegate {

inline constexpr const char* input_changed =
    "an input changed between two replays; tune a copy that stays as it is";

/// What `tune` compares each candidate with: every trigger's complete answers, and how long each need waits
/// when no timeout cuts it short. Making one takes two replays. It is valid for every plan that differs only
/// in how its triggers wait.
class Baseline {
 public:
  static constexpr std::size_t replays = 2;

  /// How one trigger's decisions in one replay differ from the baseline.
  struct Trial {
    Effects decisions;
    std::vector<std::vector<Effects>> answers;  ///< By need, then by the slice's number.
  };

  explicit Baseline(const Plan& plan);

  /// The trigger's needs with their waits, and no trials yet. A slice's number is its index here.
  std::vector<Tuning::Need> needs(std::size_t trigger) const;
  /// For each decision, the wait of its slowest need.
  DurationDistribution waits(std::size_t trigger) const;

  /// Replays `plan`, and compares its decisions with the baseline. Returns a Trial for each trigger, and the
  /// replay's own counters. Throws a Failure if the input has changed.
  std::pair<std::vector<Trial>, RunResult> compare(const Plan& plan) const;

 private:
  struct Answer {
    std::uint64_t values = 0;
    Duration wait{0};
    const std::size_t* slice = nullptr;
  };
  struct Need {
    std::map<std::optional<std::string>, std::size_t> slices;  ///< Numbered in order of name.
    std::vector<Answer> answers;                               ///< One for each decision.
  };
  struct Trigger {
    absl::flat_hash_map<std::pair<std::int64_t, std::int64_t>, std::size_t> decisions;
    std::vector<Need> needs;

    std::size_t find(const ObservedDecision& decision) const;
  };

  void learn_answers(Plan plan);
  void learn_waits(Plan plan);

  std::vector<Trigger> triggers_;
};

}  // namespace tidegate
