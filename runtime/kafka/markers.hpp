#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "messages/plan.hpp"

// Each transaction carries a marker to a compacted topic, so that whoever did not hear how it ended can
// look. These functions wait for the brokers, and throw a Failure or a Setback.
namespace tidegate::kafka {

struct Marker {
  std::uint64_t number = 0;  ///< Transactions count from 1.
  std::uint64_t run = 0;     ///< Tells the processes apart that might write this number.
  friend bool operator==(const Marker&, const Marker&) = default;

  /// Nothing if the text is not a marker.
  static std::optional<Marker> parse(std::string_view text);
  std::string json() const;
};

std::string marker_topic(const std::string& transactional_id);
void make_marker_topic(const KafkaPlan& plan, const std::string& topic);
/// The last committed marker with this key; number 0 if there is none. No transaction may be open.
Marker read_marker(const KafkaPlan& plan, const std::string& topic, const std::string& key);

}  // namespace tidegate::kafka
