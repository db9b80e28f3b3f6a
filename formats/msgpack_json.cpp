#include "formats/msgpack_json.hpp"

#include <absl/strings/escaping.h>

#include <array>
#include <charconv>
#include <cmath>
#include <msgpack.hpp>
#include <optional>

#include "base/json_text.hpp"
#include "base/time_text.hpp"
#include "base/utf8.hpp"
#include "formats/msgpack_walk.hpp"

namespace tidegate {
namespace {

using Outcome = Conversion::Outcome;

/// Reads the 32-, 64- or 96-bit form of the timestamp extension.
std::optional<EventTime> read_timestamp(std::string_view data) {
  constexpr std::int64_t second = 1'000'000'000;
  std::uint64_t seconds = 0;
  std::uint64_t fraction = 0;
  if (data.size() == 4 || data.size() == 8) {
    constexpr unsigned second_bits = 34;
    fraction = big_endian(data) >> second_bits;
    seconds = big_endian(data) - (fraction << second_bits);
  } else if (data.size() == 12) {
    fraction = big_endian(data.substr(0, 4));
    seconds = big_endian(data.substr(4));
  } else {
    return std::nullopt;
  }
  EventTime time;
  if (fraction >= second || __builtin_mul_overflow(static_cast<std::int64_t>(seconds), second, &time.nanos)) {
    return std::nullopt;
  }
  time = time + Duration{fraction};
  return time.finite() ? std::optional(time) : std::nullopt;
}

/// Each item is followed by a comma, and a closing bracket takes the place of the last one.
class JsonWriter : public msgpack::null_visitor {
 public:
  /// Without `out`, it only checks.
  JsonWriter(Bytes* out, std::vector<std::string>* keys) : out_(out), keys_(keys) {}

  Outcome outcome() const { return outcome_; }
  std::string_view reason() const { return reason_; }

  bool visit_nil() { return word("null"); }
  bool visit_boolean(bool value) { return word(value ? "true" : "false"); }
  bool visit_positive_integer(std::uint64_t value) { return number(value); }
  bool visit_negative_integer(std::int64_t value) { return number(value); }
  bool visit_float32(float value) { return std::isfinite(value) ? number(value) : visit_nil(); }
  bool visit_float64(double value) { return std::isfinite(value) ? number(value) : visit_nil(); }

  bool visit_str(const char* data, std::uint32_t size) {
    if (!is_utf8({data, size})) return stop(Outcome::damaged, "damaged msgpack: a string is not UTF-8");
    return text({data, size});
  }
  bool visit_bin(const char* data, std::uint32_t size) {
    if (out_ == nullptr) return true;
    return is_utf8({data, size}) ? text({data, size}) : text(absl::Base64Escape({data, size}));
  }
  /// The first byte is the extension's type.
  bool visit_ext(const char* data, std::uint32_t size) {
    if (data[0] != '\xFF') return text(absl::Base64Escape({data + 1, size - 1}));
    if (const auto time = read_timestamp({data + 1, size - 1})) return text(format_time(*time));
    outcome_ = Outcome::unusable;
    reason_ = "a msgpack timestamp is invalid, or outside the years 1678 to 2261";
    return visit_nil();
  }

  bool start_array(std::uint32_t /*size*/) { return open('['); }
  bool end_array_item() { return put(','); }
  bool end_array() { return close(']'); }
  bool start_map(std::uint32_t /*size*/) { return open('{'); }
  bool start_map_key() {
    key_begin_ = keys_ == nullptr ? 0 : out_->size();
    in_key_ = true;
    return true;
  }
  bool end_map_key() {
    in_key_ = false;
    if (keys_ != nullptr && depth_ == 1) keys_->emplace_back(out_->view().substr(key_begin_));
    return put(':');
  }
  bool end_map_value() { return put(','); }
  bool end_map() { return close('}'); }

  void parse_error(std::size_t /*parsed*/, std::size_t /*error*/) {
    stop(Outcome::damaged, "damaged msgpack: a byte starts no value");
  }
  void insufficient_bytes(std::size_t /*parsed*/, std::size_t /*error*/) { outcome_ = Outcome::unfinished; }

 private:
  bool put(char byte) {
    if (out_ != nullptr) out_->append(byte);
    return true;
  }
  bool text(std::string_view value) {
    if (out_ != nullptr) append_json_string(*out_, value);
    return true;
  }
  bool word(std::string_view value) {
    if (in_key_) return text(value);
    if (out_ != nullptr) out_->append(value);
    return true;
  }
  template <class Number>
  bool number(Number value) {
    if (out_ == nullptr) return true;
    std::array<char, 32> digits;
    return word({digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr});
  }
  bool open(char bracket) {
    constexpr std::size_t deepest = 512;
    // This is how a record that was cut off shows: the next one takes the place of a key.
    if (in_key_) return stop(Outcome::damaged, "damaged or cut-off msgpack: a key is a map or an array");
    if (++depth_ > deepest) return stop(Outcome::too_deep, "the record is nested more than 512 deep");
    return put(bracket);
  }
  bool close(char bracket) {
    --depth_;
    if (out_ != nullptr && out_->view().back() == ',') out_->truncate(out_->size() - 1);
    return put(bracket);
  }
  bool stop(Outcome outcome, std::string_view reason) {
    outcome_ = outcome;
    reason_ = reason;
    return false;
  }

  Bytes* out_;
  std::vector<std::string>* keys_;
  Outcome outcome_ = Outcome::converted;
  std::string_view reason_;
  std::size_t depth_ = 0;
  std::size_t key_begin_ = 0;
  bool in_key_ = false;
};

}  // namespace

Conversion check_msgpack(std::string_view bytes, std::vector<std::string>* keys) {
  Bytes json;
  JsonWriter writer(keys == nullptr ? nullptr : &json, keys);
  std::size_t offset = 0;
  const bool whole = msgpack::parse(bytes.data(), bytes.size(), offset, writer);
  // When the parser stops early, its offset is that of the last byte it looked at.
  Conversion result{writer.outcome(), whole ? offset : offset + 1, writer.reason()};
  if (whole && !starts_msgpack_map(bytes.front())) {
    result = {Outcome::unusable, offset, "the record is not a msgpack map"};
  }
  return result;
}

void append_msgpack_as_json(Bytes& out, std::string_view value) {
  JsonWriter writer(&out, nullptr);
  msgpack::parse(value.data(), value.size(), writer);
}

std::shared_ptr<const ChunkFormat> msgpack_format() {
  static const auto format = std::make_shared<const ChunkFormat>(Format::msgpack);
  return format;
}

bool starts_msgpack_map(char lead) {
  const auto byte = static_cast<unsigned char>(lead);
  return (byte >= 0x80 && byte <= 0x8F) || byte == 0xDE || byte == 0xDF;
}

}  // namespace tidegate
