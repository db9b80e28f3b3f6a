#include "actors/correct/correction_line.hpp"

#include <fmt/core.h>

#include "messages/json_text.hpp"
#include "messages/time_text.hpp"

namespace tidegate {
namespace {

std::string time_json(EventTime time) {
  return time.finite() ? json_string(format_time(time)) : "null";
}

std::string answer_json(const ReleasedAnswer& answer, const Reading& reading, const NeedPlan& need) {
  const bool shows_watermark =
      answer.wait == Wait::timeout || answer.wait == Wait::lagging || answer.wait == Wait::idle;
  return fmt::format(R"({{"status":"{}","wait":"{}","as_of":{},"values":{}{}}})",
                     status_names[static_cast<std::size_t>(reading.status)],
                     wait_names[static_cast<std::size_t>(answer.wait)], time_json(reading.as_of),
                     reading.values.empty() ? need.default_json : reading.values,
                     shows_watermark ? R"(,"watermark":)" + time_json(answer.watermark) : "");
}

}  // namespace

void write_correction(const Topology& topology, const ReleasedAnswer& was, const Reading& now, Bytes& out) {
  const Need& need = topology.needs[was.need];
  out.append(
      fmt::format(R"({{"trigger":{},"id":"{}","partition":{},"position":{},"need":{},"was":{},"now":{}}})",
                  json_string(topology.plan.triggers[need.trigger].name), was.id, was.partition,
                  was.position.value, json_string(need.plan->name), answer_json(was, was.reading, *need.plan),
                  answer_json(was, now, *need.plan)));
  out.append('\n');
}

}  // namespace tidegate
