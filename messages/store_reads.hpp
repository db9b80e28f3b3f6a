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

/// Takes the work with outside stores off the actors' threads. Any thread may call it, and no call blocks.
class StoreReads {
 public:
  virtual ~StoreReads() = default;
  /// Each read comes back to its router as an answer that is `fetched`.
  virtual void submit(std::vector<StoreRead> reads) = 0;
  /// Takes a published feature's records. They reach its output once its store has acknowledged them.
  virtual void write(std::size_t feature, Bytes lines) = 0;
};

}  // namespace tidegate
