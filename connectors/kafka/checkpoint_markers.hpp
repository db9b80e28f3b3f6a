#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "plan/plan.hpp"

// Each checkpoint that writes records leaves a marker in a compacted topic, so that whoever did not hear how
// it ended can look. These functions wait for the brokers, and throw a Failure or a RetriableError.
namespace tidegate::kafka {

class TailReader;

struct CheckpointMarker {
  std::uint64_t number = 0;      ///< Checkpoints that write records count from 1.
  std::uint64_t run_id = 0;      ///< Tells the processes apart that might write this number.
  std::uint64_t bytes_left = 0;  ///< Bytes of the checkpoint's lines that later transactions are to bring.
  friend bool operator==(const CheckpointMarker&, const CheckpointMarker&) = default;

  bool is_of_checkpoint(const CheckpointMarker& other) const {
    return number == other.number && run_id == other.run_id;
  }

  /// Nothing if the text is not a marker.
  static std::optional<CheckpointMarker> parse(std::string_view text);
  std::string json() const;
};

struct KeyedMarker {
  std::string key;  ///< Names the state that wrote it, and all copies of that state.
  CheckpointMarker marker;

  /// Whether it is of a checkpoint that the state with this key and this last marker does not include.
  bool is_beyond(std::string_view own_key, const CheckpointMarker& own) const {
    return key != own_key || (marker.number >= own.number && !marker.is_of_checkpoint(own));
  }
};

std::string marker_topic(const std::string& transactional_id);
void make_marker_topic(const KafkaPlan& plan, const std::string& topic);
/// The last committed marker with this key; number 0 if there is none. No transaction may be open.
CheckpointMarker read_marker(TailReader& tail_reader, const std::string& topic, const std::string& key);
/// The last marker with any key, even if its transaction is still open. The topic need not exist.
std::optional<KeyedMarker> read_newest_marker(TailReader& tail_reader, const std::string& topic);

}  // namespace tidegate::kafka
