#pragma once

#include <cstdint>
#include <string_view>

#include "base/fast_text.hpp"
#include "messages/rows.hpp"

namespace tidegate {

/// A version as a row block holds it: flags, partition and position; visible-from if it is late; revision
/// and digest if it has either; and the payload. Its time is in its mark.
class PackedVersion {
 public:
  PackedVersion(EventTime time, std::string_view bytes) : time_(time), bytes_(bytes) {}

  static std::size_t size_of(const Stamp& stamp, std::string_view payload) {
    return payload_offset(flags_of(stamp)) + payload.size();
  }
  static void write(char* out, const Stamp& stamp, std::string_view payload) {
    const unsigned flags = flags_of(stamp);
    out = store(store(store(out, static_cast<std::uint8_t>(flags)), stamp.partition), stamp.position);
    if ((flags & late_bit) != 0) out = store(out, stamp.visible);
    if ((flags & ranked_bit) != 0) out = store(store(out, stamp.revision), stamp.digest);
    copy_text(out, payload);
  }

  /// Whether it is a put of its key's own that came in time, with neither revision nor digest.
  bool is_plain() const { return flags() == 0; }
  Op op() const { return static_cast<Op>(flags() & op_bits); }
  EventTime visible() const {
    return (flags() & late_bit) != 0 ? load<EventTime>(bytes_.data() + fixed_size) : time_;
  }
  std::string_view payload() const { return bytes_.substr(payload_offset(flags())); }

  Stamp stamp() const {
    Stamp stamp{.time = time_,
                .visible = visible(),
                .position = load<Position>(bytes_.data() + fixed_size - sizeof(Position)),
                .partition = load<std::uint32_t>(bytes_.data() + 1),
                .op = op(),
                .foreign = (flags() & foreign_bit) != 0,
                .degraded = (flags() & degraded_bit) != 0};
    if ((flags() & ranked_bit) == 0) return stamp;
    const char* const rank = bytes_.data() + payload_offset(flags()) - rank_size;
    stamp.revision = load<Number>(rank);
    stamp.digest = load<std::uint64_t>(rank + sizeof(Number));
    return stamp;
  }

 private:
  static constexpr unsigned op_bits = 7;
  static constexpr unsigned foreign_bit = 8;
  static constexpr unsigned late_bit = 16;
  static constexpr unsigned ranked_bit = 32;
  static constexpr unsigned degraded_bit = 64;
  static constexpr std::size_t fixed_size = 1 + sizeof(std::uint32_t) + sizeof(Position);
  static constexpr std::size_t rank_size = sizeof(Number) + sizeof(std::uint64_t);

  static unsigned flags_of(const Stamp& stamp) {
    return static_cast<unsigned>(stamp.op) | (stamp.foreign ? foreign_bit : 0) |
           (stamp.degraded ? degraded_bit : 0) | (stamp.visible != stamp.time ? late_bit : 0) |
           (stamp.revision != Number{} || stamp.digest != 0 ? ranked_bit : 0);
  }
  static std::size_t payload_offset(unsigned flags) {
    return fixed_size + ((flags & late_bit) != 0 ? sizeof(EventTime) : 0) +
           ((flags & ranked_bit) != 0 ? rank_size : 0);
  }
  unsigned flags() const { return static_cast<unsigned char>(bytes_.front()); }

  EventTime time_;
  std::string_view bytes_;
};

}  // namespace tidegate
