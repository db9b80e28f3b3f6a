#include "cli/tune/observed_replay.hpp"

#include <fmt/core.h>

#include <charconv>

#include "base/failure.hpp"
#include "base/field_reader.hpp"
#include "base/json_members.hpp"
#include "base/json_text.hpp"
#include "base/text_map.hpp"
#include "connectors/output/disk.hpp"

namespace tidegate {
namespace {

using Observer = std::function<void(const ObservedDecision&)>;

std::int64_t integer(std::string_view json) {
  std::int64_t number = 0;
  std::from_chars(json.data(), json.data() + json.size(), number);
  return number;
}

class DecisionReader {
 public:
  DecisionReader(const Plan& plan, const Observer& observe) : observe_(observe) {
    for (std::size_t trigger = 0; trigger < plan.triggers.size(); ++trigger)
      triggers_[json_string(plan.triggers[trigger].name)] = trigger;
    values_.want_digest({});
  }

  void read(std::string_view line) {
    line_.clear();
    line_.append(line);
    decision_.answers.clear();
    for_each_member(line_.view(), [&](std::string_view name, std::string_view value) {
      if (name == R"("trigger")") decision_.trigger = triggers_.at(value);
      if (name == R"("partition")") decision_.origin.first = integer(value);
      if (name == R"("position")") decision_.origin.second = integer(value);
      if (name == R"("waited_ms")") decision_.waited = std::chrono::milliseconds{integer(value)};
      if (name == R"("event")") decision_.event = value;
      if (name == R"("features")")
        for_each_member(value,
                        [&](std::string_view /*need*/, std::string_view answer) { read_answer(answer); });
    });
    observe_(decision_);
  }

 private:
  void read_answer(std::string_view json) {
    ObservedDecision::Answer& answer = decision_.answers.emplace_back();
    for_each_member(json, [&](std::string_view name, std::string_view value) {
      if (name == R"("status")") answer.degraded = value != R"("found")" && value != R"("missing")";
      if (name == R"("wait")") answer.timed_out = value == R"("timeout")";
      if (name != R"("values")") return;
      answer.values =
          value.starts_with('{') && values_.read(value) == nullptr ? values_.digest() : hash_text(value);
    });
    answer.degraded |= answer.timed_out;
  }

  const Observer& observe_;
  TextMap<std::size_t> triggers_;
  FieldReader values_;
  Bytes line_;
  ObservedDecision decision_;
};

/// An output that passes each line to a DecisionReader, and stores nothing.
class ObservedOutput final : public UnstoredOutput {
 public:
  explicit ObservedOutput(DecisionReader& reader) : reader_(reader) {}

  void write(std::string_view lines) override {
    for (std::size_t end = lines.find('\n'); end != std::string_view::npos; end = lines.find('\n')) {
      reader_.read(lines.substr(0, end));
      lines.remove_prefix(end + 1);
    }
  }

 private:
  DecisionReader& reader_;
};

class ObservedDisk final : public Disk {
 public:
  ObservedDisk(const Plan& plan, const Observer& observe) : reader_(plan, observe) {}

  bool exists(const std::string& /*path*/) const override { return false; }
  std::unique_ptr<OutputFile> open(const std::string& /*path*/) override {
    return std::make_unique<ObservedOutput>(reader_);
  }

 private:
  DecisionReader reader_;
};

}  // namespace

RunResult replay_and_observe(Plan plan, const Observer& observe) {
  plan.outputs = {};
  plan.finalize.clear();
  plan.alerts.reset();
  for (FeaturePlan& feature : plan.features) {
    feature.publish.reset();
    // A replay reads no store. That must not affect the measured waits, so a notification without values
    // counts as a value that was found.
    if (feature.store) feature.store->assumes_found = true;
  }
  for (TriggerPlan& trigger : plan.triggers) trigger.divert_degraded = false;
  ObservedDisk disk(plan, observe);
  RunResult result = replay(plan, {.disk = &disk});
  if (result.interrupted) throw Failure("tuning was interrupted");
  fail_if_unusable(plan, result);
  return result;
}

}  // namespace tidegate
