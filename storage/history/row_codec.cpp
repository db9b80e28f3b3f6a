#include "storage/history/row_codec.hpp"

#include "base/fast_text.hpp"
#include "base/keys.hpp"

namespace tidegate {
namespace {

constexpr std::uint64_t op_bits = 7;
constexpr std::uint64_t foreign_bit = 8;
constexpr std::uint64_t unfilled_bit = 16;
constexpr std::uint64_t late_bit = 32;
constexpr std::uint64_t extended_bit = 64;

std::uint64_t flags_of(const RowView& row) {
  const Stamp& stamp = row.stamp;
  const bool extended =
      stamp.revision != Number{} || stamp.digest != 0 || !row.identity.empty() || !row.matches.empty();
  return static_cast<std::uint64_t>(stamp.op) | (stamp.foreign ? foreign_bit : 0) |
         (stamp.unfilled ? unfilled_bit : 0) | (stamp.visible != stamp.time ? late_bit : 0) |
         (extended ? extended_bit : 0);
}

char* put_byte(char* out, std::uint64_t byte) {
  return store(out, static_cast<std::uint8_t>(byte));
}

/// For numbers that need more than 16 bits.
char* put_wide(char* out, std::int64_t number) {
  constexpr std::uint8_t msgpack_uint32 = 0xCE;
  constexpr std::uint8_t msgpack_uint64 = 0xCF;
  const auto bits = static_cast<std::uint64_t>(number);
  if (bits >> 32U != 0) return store(put_byte(out, msgpack_uint64), __builtin_bswap64(bits));
  return store(put_byte(out, msgpack_uint32), __builtin_bswap32(static_cast<std::uint32_t>(bits)));
}

char* put_short_text(char* out, std::string_view text) {
  constexpr std::uint8_t msgpack_bin8 = 0xC4;
  return copy_text(put_byte(put_byte(out, msgpack_bin8), text.size()), text);
}

}  // namespace

void pack_row(Bytes& out, const RowView& row) {
  const Stamp& stamp = row.stamp;
  const std::uint64_t flags = flags_of(row);
  const bool is_usual = flags < late_bit && stamp.partition < 0x80 && stamp.time.nanos > 0xFFFF &&
                        stamp.position.value > 0xFFFF && row.key.size() <= 0xFF && row.payload.size() <= 0xFF;
  if (!is_usual) return pack_row(Packer(out), row);
  constexpr std::size_t numbers_and_lengths = 24;
  char* at = put_byte(out.room(numbers_and_lengths + row.key.size() + row.payload.size()), flags);
  at = put_wide(put_byte(put_wide(at, stamp.time.nanos), stamp.partition), stamp.position.value);
  out.commit(put_short_text(put_short_text(at, row.key), row.payload));
}

void pack_row(Packer out, const RowView& row) {
  const Stamp& stamp = row.stamp;
  const std::uint64_t flags = flags_of(row);
  out.count(flags);
  out.time(stamp.time).count(stamp.partition).position(stamp.position).text(row.key).text(row.payload);
  if ((flags & late_bit) != 0) out.time(stamp.visible);
  if ((flags & extended_bit) == 0) return;
  out.number(stamp.revision).count(stamp.digest);
  out.text(row.identity).text(row.matches);
}

RowView unpack_row(Unpacker& in) {
  RowView row;
  Stamp& stamp = row.stamp;
  const std::uint64_t flags = in.count();
  stamp.op = static_cast<Op>(flags & op_bits);
  stamp.foreign = (flags & foreign_bit) != 0;
  stamp.unfilled = (flags & unfilled_bit) != 0;
  stamp.time = in.event_time();
  stamp.partition = static_cast<std::uint32_t>(in.count());
  stamp.position = in.position();
  row.key = in.text();
  row.hash = hash_text(row.key);
  row.payload = in.text();
  stamp.visible = (flags & late_bit) != 0 ? in.event_time() : stamp.time;
  if ((flags & extended_bit) == 0) return row;
  stamp.revision = in.number();
  stamp.digest = in.count();
  row.identity = in.text();
  row.matches = in.text();
  return row;
}

}  // namespace tidegate
