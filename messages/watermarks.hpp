#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "base/pack.hpp"
#include "base/text_map.hpp"
#include "base/time.hpp"

namespace tidegate {

/// One partition's watermarks, one for each slice. None ever goes back. A source without slices uses the
/// empty slice name.
class Watermarks {
 public:
  EventTime of(std::string_view slice) const {
    if (slices_.empty()) return common_;
    const auto found = slices_.find(slice);
    return found == slices_.end() ? common_ : std::max(common_, found->second);
  }
  /// The watermark of a slice that has not been seen.
  EventTime common() const { return common_; }
  /// The greatest watermark of any slice.
  EventTime leading() const { return leading_; }
  const TextMap<EventTime>& slices() const { return slices_; }

  void advance_all(EventTime to) {
    common_ = std::max(common_, to);
    leading_ = std::max(leading_, to);
  }
  void advance(std::string_view slice, EventTime to) {
    EventTime& watermark = slices_[slice];
    watermark = std::max(watermark, to);
    leading_ = std::max(leading_, to);
  }
  void advance(const Watermarks& other) {
    advance_all(other.common_);
    for (const auto& [slice, to] : other.slices_) advance(slice, to);
  }

  void pack(Packer& out) const {
    out.time(common_).count(slices_.size());
    for (const auto& [slice, watermark] : slices_) out.text(slice).time(watermark);
  }
  static Watermarks unpack(Unpacker& in) {
    Watermarks watermarks;
    watermarks.advance_all(in.event_time());
    for (auto left = in.count(); left > 0; --left) {
      const std::string_view slice = in.text();
      watermarks.advance(slice, in.event_time());
    }
    return watermarks;
  }

 private:
  EventTime common_;
  EventTime leading_;
  TextMap<EventTime> slices_;
};

}  // namespace tidegate
