#include "storage/checkpoint/row_codec.hpp"

#include "base/failure.hpp"
#include "base/fast_text.hpp"
#include "base/keys.hpp"

namespace tidegate {
namespace {

constexpr unsigned op_bits = 7;
constexpr unsigned foreign_bit = 8;
constexpr unsigned unfilled_bit = 16;
constexpr unsigned late_bit = 32;
constexpr unsigned extended_bit = 64;
constexpr unsigned same_key_bit = 128;
/// In the second byte of flags, which only an extended row has.
constexpr unsigned degraded_bit = 1;

[[gnu::always_inline]] inline char* put_text(char* out, std::string_view text) {
  return copy_text(write_varint(out, text.size()), text);
}

std::int64_t add_difference(std::int64_t last, std::uint64_t difference) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(last) +
                                   static_cast<std::uint64_t>(unzigzag(difference)));
}

[[noreturn]] void refuse_row() {
  throw Failure("the state is damaged: a row is cut off");
}

}  // namespace

void RowEncoder::append(Bytes& out, const RowView& row, bool has_same_key) {
  const Stamp& stamp = row.stamp;
  const bool is_late = stamp.visible != stamp.time;
  const bool is_extended = stamp.revision != Number{} || stamp.digest != 0 || stamp.degraded ||
                           !row.identity.empty() || !row.matches.empty();
  constexpr std::size_t numbers_and_lengths =
      2 + 8 * max_varint_length + sizeof(Number) + sizeof stamp.digest;
  char* at = out.room(numbers_and_lengths + row.key.size() + row.payload.size() + row.identity.size() +
                      row.matches.size());
  *at++ = static_cast<char>(static_cast<unsigned>(stamp.op) | (stamp.foreign ? foreign_bit : 0) |
                            (stamp.unfilled ? unfilled_bit : 0) | (is_late ? late_bit : 0) |
                            (is_extended ? extended_bit : 0) | (has_same_key ? same_key_bit : 0));
  if (!has_same_key) at = put_text(at, row.key);
  at = write_varint(at, difference(stamp.time.nanos, time_));
  at = write_varint(write_varint(at, stamp.partition), difference(stamp.position.value, position_));
  at = put_text(at, row.payload);
  if (std::uint64_t time = time_; is_late) at = write_varint(at, difference(stamp.visible.nanos, time));
  if (is_extended) {
    *at++ = static_cast<char>(stamp.degraded ? degraded_bit : 0);
    at = put_text(put_text(store(store(at, stamp.revision), stamp.digest), row.identity), row.matches);
  }
  out.commit(at);
}

std::uint64_t PackedRowDecoder::take_number() {
  const std::optional<std::uint64_t> number = take_varint(rest_);
  if (!number) refuse_row();
  return *number;
}

std::string_view PackedRowDecoder::take_bytes(std::uint64_t count) {
  if (count > rest_.size()) refuse_row();
  return std::exchange(rest_, rest_.substr(count)).substr(0, count);
}

const RowView& PackedRowDecoder::next() {
  const unsigned flags = static_cast<std::uint8_t>(take_bytes(1).front());
  RowView& row = last_;
  if ((flags & same_key_bit) == 0 || row.key.empty()) {
    if ((flags & same_key_bit) == 0) row.key = take_text();
    row.hash = hash_text(row.key);
  }
  Stamp& stamp = row.stamp;
  stamp.op = static_cast<Op>(flags & op_bits);
  stamp.foreign = (flags & foreign_bit) != 0;
  stamp.unfilled = (flags & unfilled_bit) != 0;
  stamp.time = {add_difference(last_.stamp.time.nanos, take_number())};
  stamp.partition = static_cast<std::uint32_t>(take_number());
  stamp.position = {add_difference(last_.stamp.position.value, take_number())};
  row.payload = take_text();
  stamp.visible =
      (flags & late_bit) != 0 ? EventTime{add_difference(stamp.time.nanos, take_number())} : stamp.time;
  if ((flags & extended_bit) != 0) {
    stamp.degraded = (static_cast<std::uint8_t>(take_bytes(1).front()) & degraded_bit) != 0;
    stamp.revision = load<Number>(take_bytes(sizeof(Number)).data());
    stamp.digest = load<std::uint64_t>(take_bytes(sizeof stamp.digest).data());
    row.identity = take_text();
    row.matches = take_text();
  } else {
    stamp.degraded = false;
    stamp.revision = {};
    stamp.digest = 0;
    row.identity = row.matches = {};
  }
  return row;
}

}  // namespace tidegate
