#pragma once

#include <string>
#include <vector>

#include "scenarios/script/scenario.hpp"
#include "scenarios/world/random.hpp"

namespace tidegate {

/// One line of a simulated partition.
struct LogEntry {
  ArrivalTime arrival;
  EventTime time;  ///< Minus infinity for a watermark record, and for a raw line.
  std::string slice;
  std::string line;
  bool is_watermark = false;
  bool deletes = false;  ///< For `capture_changes`: the row goes, if it is there.
};

/// One partition, in the order of arrival. An entry's position is its index plus one.
using Log = std::vector<LogEntry>;
/// For each of a scenario's inputs, and each partition.
using Logs = std::vector<std::vector<Log>>;

/// Generates every record that the scenario's sources will ever hold. The seed determines the result.
Logs make_logs(const Scenario& scenario, std::uint64_t seed);
void apply_input_fault(Logs& logs, const InputFault& input_fault, Random& random);

Duration draw_delay(const Delay& delay, Random& random);
std::size_t input_named(const Scenario& scenario, std::string_view name);

}  // namespace tidegate
