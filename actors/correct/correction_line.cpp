#include "actors/correct/correction_line.hpp"

#include <fmt/core.h>

#include "base/display_text.hpp"
#include "base/json_text.hpp"

namespace tidegate {
namespace {

std::string reading_json(const ReleasedAnswer& released, const AnswerValue& reading, const NeedPlan& need) {
  const Answer answer{.as_of = reading.as_of,
                      .watermark = released.watermark,
                      .status = reading.status,
                      .wait = released.wait};
  return answer_json(answer, reading.values.empty() ? need.default_json : reading.values);
}

}  // namespace

void write_correction(const Topology& topology, const ReleasedAnswer& was, const AnswerValue& now,
                      Bytes& out) {
  const Need& need = topology.needs[was.need];
  out.append(
      fmt::format(R"({{"trigger":{},"id":"{}","partition":{},"position":{},"need":{},"was":{},"now":{}}})",
                  json_string(topology.plan.triggers[need.trigger].name), was.id, was.partition,
                  was.position.value, json_string(need.plan->name), reading_json(was, was.value, *need.plan),
                  reading_json(was, now, *need.plan)));
  out.append('\n');
}

}  // namespace tidegate
