#include "scenarios/world/logs.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "scenarios/world/change_capture.hpp"
#include "scenarios/world/record_generator.hpp"

namespace tidegate {
namespace {

void sort_by_arrival(Log& log) {
  if (std::ranges::is_sorted(log, {}, &LogEntry::arrival)) return;
  // Entries are costly to move, so each moves once.
  std::vector<std::pair<ArrivalTime, LogEntry*>> order;
  order.reserve(log.size());
  for (LogEntry& entry : log) order.emplace_back(entry.arrival, &entry);
  std::ranges::stable_sort(order);
  Log sorted;
  sorted.reserve(log.size());
  for (const auto& [arrival, entry] : order) sorted.push_back(std::move(*entry));
  log = std::move(sorted);
}

void apply_to_log(Log& log, const InputFault& input_fault, Random& random) {
  Log copies;
  for (LogEntry& entry : log) {
    if (entry.arrival < input_fault.from || entry.arrival >= input_fault.to) continue;
    if (input_fault.target.slice && entry.slice != *input_fault.target.slice) continue;
    if (input_fault.kind == InputFault::Kind::stall) {
      using Only = InputFault::Only;
      if (input_fault.only != (entry.is_watermark ? Only::records : Only::watermarks))
        entry.arrival = input_fault.to;
    } else if (!entry.is_watermark && random.chance(input_fault.share)) {
      LogEntry& moved = input_fault.kind == InputFault::Kind::duplicate ? copies.emplace_back(entry) : entry;
      moved.arrival = moved.arrival +
                      std::chrono::floor<std::chrono::milliseconds>(draw_delay(input_fault.delay, random));
    }
  }
  std::ranges::move(copies, std::back_inserter(log));
  sort_by_arrival(log);
}

}  // namespace

Duration draw_delay(const Delay& delay, Random& random) {
  if (delay.kind == Delay::Kind::uniform) return delay.first + random.up_to(delay.second - delay.first);
  const auto first = static_cast<double>(delay.first.count());
  double factor = -std::log(random.fraction());
  if (delay.kind == Delay::Kind::lognormal) {
    constexpr double deviations_to_p99 = 2.326348;
    const double normal = std::sqrt(2 * factor) * std::cos(2 * std::numbers::pi * random.fraction());
    factor = std::pow(static_cast<double>(delay.second.count()) / first, normal / deviations_to_p99);
  }
  constexpr double ten_years = 3.2e17;
  return Duration{static_cast<std::int64_t>(std::min(first * factor, ten_years))};
}

void apply_input_fault(Logs& logs, const InputFault& input_fault, Random& random) {
  std::vector<Log>& partitions = logs[input_fault.target.input];
  for (std::size_t number = 0; number < partitions.size(); ++number) {
    if (input_fault.target.partition.value_or(number) == number)
      apply_to_log(partitions[number], input_fault, random);
  }
}

Logs make_logs(const Scenario& scenario, std::uint64_t seed) {
  Logs logs;
  for (const Input& input : scenario.inputs) logs.emplace_back(input.partitions);
  Serials serials;
  for (std::size_t index = 0; index < scenario.generators.size(); ++index) {
    generate_records(scenario, scenario.generators[index], Random(seed, "supply", index), serials, logs);
  }
  for (std::size_t index = 0; index < logs.size(); ++index) {
    if (scenario.inputs[index].source.format == Format::debezium)
      capture_changes(scenario.inputs[index].source, logs[index]);
  }
  for (std::vector<Log>& partitions : logs) std::ranges::for_each(partitions, sort_by_arrival);
  for (std::size_t index = 0; index < scenario.input_faults.size(); ++index) {
    Random random(seed, "disturbance", index);
    apply_input_fault(logs, scenario.input_faults[index], random);
  }
  return logs;
}

std::size_t input_named(const Scenario& scenario, std::string_view name) {
  const auto is_named = [&](const Input& input) { return input.source.name == name; };
  return static_cast<std::size_t>(std::ranges::find_if(scenario.inputs, is_named) - scenario.inputs.begin());
}

}  // namespace tidegate
