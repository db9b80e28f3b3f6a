#include "storage/row_codec.hpp"

#include "messages/keys.hpp"

namespace tidegate {
namespace {

constexpr std::uint64_t op_bits = 7;
constexpr std::uint64_t foreign_bit = 8;
constexpr std::uint64_t unfilled_bit = 16;
constexpr std::uint64_t late_bit = 32;
constexpr std::uint64_t extended_bit = 64;

}  // namespace

void pack_row(Packer out, const RowView& row) {
  const Stamp& stamp = row.stamp;
  const bool late = stamp.visible != stamp.time;
  const bool extended =
      stamp.revision != Number{} || stamp.digest != 0 || !row.identity.empty() || !row.matches.empty();
  out.count(static_cast<std::uint64_t>(stamp.op) | (stamp.foreign ? foreign_bit : 0) |
            (stamp.unfilled ? unfilled_bit : 0) | (late ? late_bit : 0) | (extended ? extended_bit : 0));
  out.time(stamp.time).count(stamp.partition).position(stamp.position).text(row.key).text(row.payload);
  if (late) out.time(stamp.visible);
  if (!extended) return;
  out.real(stamp.revision.nearest).integer(stamp.revision.rest).count(stamp.digest);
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
  stamp.revision = {in.real(), static_cast<std::int16_t>(in.integer())};
  stamp.digest = in.count();
  row.identity = in.text();
  row.matches = in.text();
  return row;
}

}  // namespace tidegate
