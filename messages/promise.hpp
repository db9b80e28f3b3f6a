#pragma once

#include <compare>
#include <string>
#include <vector>

#include "base/pack.hpp"
#include "base/time.hpp"
#include "messages/snapshot.hpp"

namespace tidegate {

/// A watermark that `max_delay` gave a partition when it had been read up to a position. The log does not
/// hold it, so whoever reads the log again has to be told.
struct Promise {
  Position after;
  EventTime watermark;

  void pack(Packer& out) const { out.position(after).time(watermark); }
  static Promise unpack(Unpacker& in) { return {in.position(), in.event_time()}; }

  friend auto operator<=>(const Promise&, const Promise&) = default;
};

/// Those that have made a record of this partition late.
inline std::vector<Promise> read_promises(const SavedState& saved, const std::string& source,
                                          std::size_t partition) {
  std::vector<Promise> promises;
  saved.read(stream::name(stream::promises, partition, source), [&](std::string_view block) {
    for (Unpacker in(block); !in.done();) promises.push_back(Promise::unpack(in));
  });
  return promises;
}

}  // namespace tidegate
