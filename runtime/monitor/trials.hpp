#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "plan/plan.hpp"
#include "runtime/monitor/inspector.hpp"

namespace tidegate {

/// The node that a trial has to ask cannot answer now.
class TrialUnavailable : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// Decides events that are in no log, on the threads that ask, by reading from a node or a cluster. Any
/// thread may use it.
class Trials {
 public:
  static constexpr Duration longest_wait = std::chrono::minutes{5};

  /// The inspector must outlive it.
  Trials(Inspector& inspector, bool reads_stores);
  Trials(const Trials&) = delete;
  Trials& operator=(const Trials&) = delete;
  ~Trials();

  /// Call it before the first `decide`, and whenever the pipeline changes. `version` is a cluster's.
  void use(Plan plan, std::size_t version = 0);

  /// The decision, as a line of JSON. Without a `wait`, that is the trigger's timeout. Throws an
  /// UnknownNameError, a UsageError for an event that is no such trigger, or TrialUnavailable.
  std::string decide(std::string_view trigger, std::string_view event, std::optional<Duration> wait,
                     const std::function<bool()>& is_cancelled);

 private:
  struct Pipeline;
  class Worker;

  std::unique_ptr<Worker> take_worker();

  Inspector& inspector_;
  bool reads_stores_;
  std::mutex mutex_;
  std::shared_ptr<const Pipeline> pipeline_;
  std::vector<std::unique_ptr<Worker>> idle_;  ///< Compiling a pipeline costs far more than a trial does.
};

}  // namespace tidegate
