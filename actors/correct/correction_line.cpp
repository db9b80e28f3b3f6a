#include "actors/correct/correction_line.hpp"

#include <fmt/core.h>

#include "base/json_text.hpp"

namespace tidegate {
namespace {

std::string value_json(const ReleasedAnswer& released, const AnswerValue& value, const NeedPlan& need) {
  const Answer answer{{value.status, released.wait}, {}, value.as_of, released.watermark};
  return answer_json(answer, value.values.empty() ? need.default_json : value.values);
}

}  // namespace

void write_correction(const Topology& topology, const ReleasedAnswer& was, const AnswerValue& now,
                      OutputBatch& out) {
  const Need& need = topology.needs[was.need];
  out.open_line().append(
      fmt::format(R"({{"trigger":{},"id":"{}","partition":{},"position":{},"need":{},"was":{},"now":{}}})",
                  json_string(topology.plan.triggers[need.trigger].name), was.id, was.partition,
                  was.position.value, json_string(need.plan->name), value_json(was, was.value, *need.plan),
                  value_json(was, now, *need.plan)));
  out.open_line().append('\n');
  out.finish_record({.id = out.keep(was.id), .time = was.time});
}

}  // namespace tidegate
