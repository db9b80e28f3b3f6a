#pragma once

#include <algorithm>
#include <chrono>
#include <fstream>
#include <string>

#include "base/keys.hpp"
#include "storage/checkpoint/manifest.hpp"

// The machine's steady clock, which measures the time between two runs whatever is done to the date.
namespace tidegate {

inline Manifest::Uptime read_uptime() {
  static const std::uint64_t boot = [] {
    std::string id;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
    return id.empty() ? 0 : hash_text(id);
  }();
  return {boot, std::chrono::steady_clock::now().time_since_epoch()};
}

/// The time that is known to have passed, which is none after a reboot or on another machine.
inline Duration time_since(const Manifest::Uptime& earlier) {
  const Manifest::Uptime now = read_uptime();
  if (now.boot == 0 || now.boot != earlier.boot) return Duration{0};
  return std::max(Duration{0}, ArrivalTime{now.elapsed.count()} - ArrivalTime{earlier.elapsed.count()});
}

}  // namespace tidegate
