#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "plan/plan.hpp"

// Each checkpoint that writes records leaves a marker in a compacted topic, so that whoever did not hear how
// it ended can look. These functions wait for the brokers, and throw a Failure or a Setback.
namespace tidegate::kafka {

class TopicTails;

struct Marker {
  std::uint64_t number = 0;  ///< Checkpoints that write records count from 1.
  std::uint64_t run = 0;     ///< Tells the processes apart that might write this number.
  std::uint64_t left = 0;    ///< Bytes of the checkpoint's lines that later transactions are to bring.
  friend bool operator==(const Marker&, const Marker&) = default;

  bool is_of_checkpoint(const Marker& other) const { return number == other.number && run == other.run; }

  /// Nothing if the text is not a marker.
  static std::optional<Marker> parse(std::string_view text);
  std::string json() const;
};

struct KeyedMarker {
  std::string key;  ///< Names the state that wrote it, and all copies of that state.
  Marker marker;

  /// Whether it is of a checkpoint that the state with this key and this last marker does not include.
  bool is_beyond(std::string_view own_key, const Marker& own) const {
    return key != own_key || (marker.number >= own.number && !marker.is_of_checkpoint(own));
  }
};

std::string marker_topic(const std::string& transactional_id);
void make_marker_topic(const KafkaPlan& plan, const std::string& topic);
/// The last committed marker with this key; number 0 if there is none. No transaction may be open.
Marker read_marker(TopicTails& tails, const std::string& topic, const std::string& key);
/// The last marker with any key, even if its transaction is still open. The topic need not exist.
std::optional<KeyedMarker> read_newest_marker(TopicTails& tails, const std::string& topic);

}  // namespace tidegate::kafka
