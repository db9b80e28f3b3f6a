#pragma once

#include <string>
#include <vector>

#include "messages/answers.hpp"

namespace tidegate {

/// A need whose wait is over, and whose values are in an outside store.
struct StoreRead {
  Answer answer;  ///< As the notifications have it: `as_of` is the newest one's time.
  std::string key;
  EventTime read_time;
  ArrivalTime deadline;
};

/// Takes reads off the actors' threads. Each comes back to its router as an answer that is `fetched`.
class StoreReads {
 public:
  virtual ~StoreReads() = default;
  /// Any thread may call it. It does not block.
  virtual void submit(std::vector<StoreRead> reads) = 0;
};

}  // namespace tidegate
