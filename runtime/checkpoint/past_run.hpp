#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "messages/promise.hpp"
#include "messages/watermarks.hpp"
#include "plan/plan.hpp"
#include "runtime/checkpoint/promise_journal.hpp"

namespace tidegate {

/// What a live run has added to the logs of the sources with a `max_delay`, for `replay --as-run`.
struct PastRun {
  struct Partition {
    std::string cursor;  ///< It tells which file had this number.
    Watermarks start;
    std::vector<Promise> promises;  ///< In order.
  };

  /// Reads a state directory, or all the states below it, as in a cluster's folder. Throws a Failure if there
  /// is none, or if one of those sources is unknown there. Call it before starting threads.
  static PastRun read(const Plan& plan, const std::string& directory);
  /// Adds what one node or task has.
  void add(const Plan& plan, const SavedState& store, PromiseJournal::Promises unsaved = {});

  std::map<std::string, std::vector<Partition>> sources;
};

}  // namespace tidegate
