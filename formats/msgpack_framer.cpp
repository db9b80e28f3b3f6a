#include <algorithm>
#include <utility>

#include "formats/input_formats.hpp"
#include "formats/msgpack_json.hpp"
#include "formats/msgpack_walk.hpp"

namespace tidegate {
namespace {

using Place = FramerState::Place;
using Outcome = Conversion::Outcome;

constexpr std::string_view watermark_key = "\"$watermark\"";

/// Each step takes bytes off the front of `rest`, and returns false if it has to wait for more.
class MsgpackFramer final : public Framer {
 public:
  MsgpackFramer(const Framing& framing, FramerState state) : Framer(framing, std::move(state)) {}

  Chunk frame(Bytes& input, bool last) override {
    Chunk chunk = start_chunk();
    chunk.format = msgpack_format();
    std::string_view rest = input.view();
    for (bool moved = true; moved && !rest.empty();) {
      if (state_.place == Place::skipping) {
        moved = skip(rest, last);
      } else if (state_.place == Place::searching) {
        moved = search(rest, last);
      } else {
        moved = take_record(input, rest, last, chunk);
      }
    }
    take_input(chunk, input, input.size() - rest.size());
    return chunk;
  }

 private:
  bool take_record(const Bytes& input, std::string_view& rest, bool last, Chunk& chunk) {
    const std::string_view window = rest.substr(0, framing_.record_bytes);
    keys_.clear();
    const Conversion result = check_msgpack(window, state_.header.empty() ? &keys_ : nullptr);
    if (result.outcome == Outcome::converted) {
      add_in_place(chunk, input, window.substr(0, result.size));
      learn_keys();
      return go_on(rest, result.size, Place::between);
    }
    if (result.outcome == Outcome::unusable) {
      add_in_place(chunk, input, window.substr(0, result.size), result.reason);
      return go_on(rest, result.size, Place::between);
    }

    // A size past the limit is as likely damage as truth, so it is not trusted to say where the record ends.
    const std::string_view seen =
        result.outcome == Outcome::unfinished ? window : window.substr(0, result.size);
    if (const std::size_t size = implausible_prefix(seen); size > 0) {
      add_in_place(chunk, input, excerpt(seen.substr(0, size)), too_long() + ", or damaged");
      return go_on(rest, size, Place::searching);
    }
    if (result.outcome == Outcome::damaged) {
      add_in_place(chunk, input, excerpt(seen), result.reason);
      return go_on(rest, 1, Place::searching);
    }
    if (result.outcome == Outcome::too_deep || window.size() == framing_.record_bytes) {
      add_in_place(chunk, input, excerpt(seen),
                   result.outcome == Outcome::too_deep ? result.reason : too_long());
      state_.values_left = 1;
      state_.bytes_left = 0;
      return go_on(rest, 0, Place::skipping);
    }
    if (!last) return false;
    add_in_place(chunk, input, excerpt(seen), "the msgpack record is cut off");
    return go_on(rest, 1, Place::searching);
  }

  bool skip(std::string_view& rest, bool last) {
    MsgpackWalk walk{state_.values_left, state_.bytes_left};
    std::size_t size = 0;
    const auto outcome = walk.advance(rest, size, framing_.record_bytes);
    state_.values_left = walk.values_left;
    state_.bytes_left = walk.bytes_left;
    if (outcome == MsgpackWalk::Outcome::done) return go_on(rest, size, Place::between);
    if (outcome == MsgpackWalk::Outcome::implausible || last) return go_on(rest, size, Place::searching);
    rest.remove_prefix(size);
    return false;
  }

  bool search(std::string_view& rest, bool last) {
    if (!starts_msgpack_map(rest.front())) return go_on(rest, 1, Place::searching);
    const std::string_view window = rest.substr(0, framing_.record_bytes);
    keys_.clear();
    const Outcome outcome = check_msgpack(window, &keys_).outcome;
    if (outcome == Outcome::converted && has_familiar_keys()) return go_on(rest, 0, Place::between);
    const bool may_grow = !last && window.size() < framing_.record_bytes;
    if (outcome == Outcome::unfinished && may_grow && implausible_prefix(window) == 0) return false;
    return go_on(rest, 1, Place::searching);
  }

  bool go_on(std::string_view& rest, std::size_t used, Place place) {
    rest.remove_prefix(used);
    state_.place = place;
    return true;
  }

  /// The bytes up to the end of the first header that declares too much; 0 if there is none.
  std::size_t implausible_prefix(std::string_view bytes) const {
    std::size_t size = 0;
    const auto outcome = MsgpackWalk{}.advance(bytes, size, framing_.record_bytes);
    return outcome == MsgpackWalk::Outcome::implausible ? size : 0;
  }

  bool is_watermark() const { return std::find(keys_.begin(), keys_.end(), watermark_key) != keys_.end(); }

  /// Keeps the first record's keys, a line each.
  void learn_keys() {
    constexpr std::size_t enough = 1024;
    if (is_watermark()) return;
    for (const std::string& key : keys_) {
      if (state_.header.size() < enough) state_.header += "\n" + key;
    }
  }

  /// Tells a record from a map inside a damaged one, and from bytes that read as a map by chance.
  bool has_familiar_keys() const {
    const auto is_name = [](const std::string& key) { return key.size() > 2 && !key.starts_with("\"\\"); };
    if (state_.header.empty()) return !keys_.empty() && std::all_of(keys_.begin(), keys_.end(), is_name);
    const auto known = std::count(state_.header.begin(), state_.header.end(), '\n');
    const auto shared = std::count_if(keys_.begin(), keys_.end(), [&](const std::string& key) {
      return state_.header.find("\n" + key) != std::string::npos;
    });
    return is_watermark() || shared >= std::min<std::ptrdiff_t>(2, known);
  }

  std::vector<std::string> keys_;
};

}  // namespace

std::unique_ptr<Framer> make_msgpack_framer(const Framing& framing, FramerState state) {
  return std::make_unique<MsgpackFramer>(framing, std::move(state));
}

}  // namespace tidegate
