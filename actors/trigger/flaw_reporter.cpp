#include "actors/trigger/flaw_reporter.hpp"

#include <fmt/format.h>

#include "base/json_text.hpp"
#include "base/log.hpp"

namespace tidegate {

void FlawReporter::report(const TriggerBatch& batch, std::size_t row, std::string_view flaw,
                          OutputBatch& rejects) {
  const Position position = batch.positions[row];
  if (batch.marks_of(row).is_silent || reported_.contains({batch.trigger, batch.partition, position})) return;
  const TriggerPlan& trigger = topology_.plan.triggers[batch.trigger];
  const std::string& source = topology_.plan.sources[trigger.source].name;
  const std::string reason =
      fmt::format("it is used, but its decision by `{}` is degraded: {}", trigger.name, flaw);
  const auto message = [&] {
    return fmt::format("source `{}`, partition {}, position {}: {}", source, batch.partition, position.value,
                       reason);
  };
  if (topology_.options.strict) throw Failure(message() + " (--strict)");
  if (++count_ == next_warning_) {
    log_warning("{}", message());
    next_warning_ *= 100;
  }
  Bytes& out = rejects.open_line();
  out.append(fmt::format(
      R"({{"source":{},"partition":{},"position":{},"used":true,"trigger":{},"reason":{},"raw":)",
      json_string(source), batch.partition, position.value, json_string(trigger.name), json_string(reason)));
  const std::size_t raw_begin = rejects.open_size();
  append_json_string(out, batch.event(row));
  const Span raw = Span::between(raw_begin, rejects.open_size());
  out.append("}\n");
  rejects.finish_record({.payload = raw});
}

}  // namespace tidegate
