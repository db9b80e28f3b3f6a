#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "plan/plan.hpp"

// Each checkpoint that writes records also writes a marker to a compacted topic. A process that did not learn
// whether its commit succeeded, after a crash or a lost reply, reads the marker to find out. The functions
// that take a plan or a reader wait for the brokers, and throw a Failure or a RetriableError.
namespace tidegate::kafka {

class TailReader;

struct CheckpointMarker {
  std::uint64_t number = 0;  ///< Counts the checkpoints that wrote records, from 1.
  std::uint64_t run_id = 0;  ///< Tells apart the processes that might write the same number.
  /// If the checkpoint's lines are split over several transactions, the bytes that are still to come.
  std::uint64_t bytes_left = 0;
  friend bool operator==(const CheckpointMarker&, const CheckpointMarker&) = default;

  bool is_of_checkpoint(const CheckpointMarker& other) const {
    return number == other.number && run_id == other.run_id;
  }

  /// Returns nothing if the text is not a marker.
  static std::optional<CheckpointMarker> parse(std::string_view text);
  std::string json() const;
};

struct KeyedMarker {
  std::string key;  ///< Identifies the state that wrote the marker. Copies of a state share it.
  CheckpointMarker marker;

  /// Whether this marker belongs to a checkpoint that is missing from the state with `own_key` and the last
  /// marker `own`.
  bool is_beyond(std::string_view own_key, const CheckpointMarker& own) const {
    return key != own_key || (marker.number >= own.number && !marker.is_of_checkpoint(own));
  }
};

std::string marker_topic(const std::string& transactional_id);
void make_marker_topic(const KafkaPlan& plan, const std::string& topic);
/// Returns the last committed marker with this key, or one of number 0 if there is none. No transaction may
/// be open on the topic.
CheckpointMarker read_marker(TailReader& tail_reader, const std::string& topic, const std::string& key);
/// Returns the last marker with any key, even if its transaction is still open. The topic need not exist.
std::optional<KeyedMarker> read_newest_marker(TailReader& tail_reader, const std::string& topic);

}  // namespace tidegate::kafka
