#include "actors/trigger/decision_writer.hpp"

#include <fmt/core.h>

#include "base/fast_text.hpp"
#include "base/json_text.hpp"
#include "base/time_text.hpp"

namespace tidegate {
namespace {

/// Writes into room that was made beforehand: this is the innermost loop of a backfill.
struct UncheckedWriter {
  char* at;

  [[gnu::always_inline]] UncheckedWriter& operator<<(std::string_view text) {
    at = copy_text(at, text);
    return *this;
  }
  [[gnu::always_inline]] UncheckedWriter& operator<<(std::int64_t number) {
    at = write_integer(at, number);
    return *this;
  }
  [[gnu::always_inline]] UncheckedWriter& operator<<(EventTime time) {
    if (!time.finite()) return *this << "null";
    *at++ = '"';
    at = write_time(at, time);
    *at++ = '"';
    return *this;
  }
};

}  // namespace

DecisionWriter::DecisionWriter(const TriggerPlan& trigger)
    : trigger_(&trigger), start_(fmt::format(R"({{"trigger":{},"id":")", json_string(trigger.name))) {
  constexpr std::size_t names_and_numbers = 256;
  fixed_bytes_ = start_.size() + names_and_numbers;
  for (const NeedPlan& need : trigger.needs) {
    for (const std::string_view status : status_names) {
      for (const std::string_view wait : wait_names) {
        answer_starts_.push_back(fmt::format(R"({}{}:{{"status":"{}","wait":"{}","as_of":)",
                                             &need == trigger.needs.data() ? "" : ",", json_string(need.name),
                                             status, wait));
      }
    }
    fixed_bytes_ += answer_starts_.back().size() + need.default_json.size() + names_and_numbers;
  }
}

void DecisionWriter::write(const HeldBatch& held, std::size_t index, bool degraded, Duration waited,
                           Bytes& out) const {
  const TriggerBatch& batch = held.batch();
  const Trigger& trigger = batch.triggers[index];
  const auto answers = held.answers(index);
  std::size_t most = fixed_bytes_ + trigger.id.size + trigger.event.size;
  for (const Answer& answer : answers) most += answer.values.size;

  UncheckedWriter writer{out.room(most)};
  writer << start_ << batch.bytes[trigger.id] << R"(","partition":)"
         << static_cast<std::int64_t>(batch.partition) << R"(,"position":)" << trigger.position.value
         << R"(,"time":)" << trigger.time;
  if (degraded) {
    writer << R"(,"degraded":true,"waited_ms":)";
  } else {
    writer << R"(,"degraded":false,"waited_ms":)";
  }
  writer << std::chrono::floor<std::chrono::milliseconds>(waited).count() << R"(,"event":)"
         << batch.bytes[trigger.event] << R"(,"features":{)";
  for (std::size_t need = 0; need < answers.size(); ++need) {
    const Answer& answer = answers[need];
    const std::size_t kind = need * status_names.size() + static_cast<std::size_t>(answer.status);
    writer << answer_starts_[kind * wait_names.size() + static_cast<std::size_t>(answer.wait)] << answer.as_of
           << R"(,"values":)"
           << (answer.values.size == 0 ? std::string_view(trigger_->needs[need].default_json)
                                       : held.values(answer));
    if (answer.wait == Wait::timeout || answer.wait == Wait::lagging || answer.wait == Wait::idle) {
      writer << R"(,"watermark":)" << answer.watermark;
    }
    writer << "}";
  }
  writer << "}}\n";
  out.commit(writer.at);
}

}  // namespace tidegate
