#pragma once

#include <string>

#include "messages/time_text.hpp"
#include "storage/view.hpp"

// A table's partitions are the hours or the days of UTC. Each is known by its start.
namespace tidegate {

/// The infinities stay as they are.
inline EventTime partition_start(EventTime time, Duration length) {
  return window_start(time, length);
}

/// `date=2026-01-01`, and for an hour `/hour=10` behind it.
inline std::string partition_name(EventTime start, Duration length) {
  const std::string time = format_time(start);
  std::string name = "date=" + time.substr(0, time.find('T'));
  if (length < std::chrono::days{1}) name.append("/hour=").append(time, time.find('T') + 1, 2);
  return name;
}

}  // namespace tidegate
