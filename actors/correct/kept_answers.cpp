#include "actors/correct/kept_answers.hpp"

#include <algorithm>

#include "actors/correct/saved_codes.hpp"
#include "base/json_path.hpp"
#include "storage/history/row_eraser.hpp"

namespace tidegate {
namespace {

void pack_answer_value(Packer& out, const AnswerValue& value) {
  out.count(static_cast<std::uint64_t>(value.status)).time(value.as_of).text(value.values);
}

AnswerValue unpack_answer_value(Unpacker& in) {
  return {unpack_status(in, /*may_be_unmet=*/false), in.event_time(), std::string(in.text())};
}

}  // namespace

KeptAnswers::KeptAnswers(const Topology& topology, std::size_t feature, std::size_t shard)
    : topology_(topology),
      feature_(feature),
      journal_(stream::name(stream::answers, shard, topology.plan.features[feature].name)) {
  // Serial numbers start again in every run, so an earlier run's entries cannot be amended.
  journal_.invalidate();
}

std::vector<std::string> KeptAnswers::keys() const {
  std::vector<std::string> all;
  all.reserve(by_key_.size());
  for (const auto& entry : by_key_) all.push_back(entry.first);
  std::ranges::sort(all);
  return all;
}

EventTime KeptAnswers::oldest(std::string_view key) const {
  const auto found = by_key_.find(key);
  return found == by_key_.end() ? EventTime::max() : found->second.begin()->first;
}

EventTime KeptAnswers::newest(std::string_view key) const {
  const auto found = by_key_.find(key);
  return found == by_key_.end() ? EventTime::min() : found->second.rbegin()->first;
}

void KeptAnswers::add(KeptAnswer answer) {
  answer.serial = next_serial_++;
  journal(answer);
  const EventTime read_time = answer.time + topology_.needs[answer.need].plan->shift;
  auto& answers = by_key_[answer.key];
  answers.emplace_hint(answers.end(), read_time, std::move(answer));
  ++size_;
}

void KeptAnswers::journal(const KeptAnswer& answer) {
  if (!topology_.options.durable) return;
  const Need& need = topology_.needs[answer.need];
  Packer out = journal_.add();
  out.count(answer.serial).flag(true);
  out.text(topology_.plan.triggers[need.trigger].name)
      .text(need.plan->name)
      .integer(need.plan->shift.count());
  out.text(answer.id).count(answer.partition).position(answer.position).time(answer.time).text(answer.key);
  out.count(static_cast<std::uint64_t>(answer.wait)).time(answer.watermark);
  pack_answer_value(out, answer.value);
  out.time(answer.released_at).flag(answer.is_ahead).count(answer.late_through.size());
  for (const Position position : answer.late_through) out.position(position);
  out.flag(answer.ignored.has_value());
  if (answer.ignored) pack_answer_value(out, *answer.ignored);
}

std::optional<KeptAnswer> KeptAnswers::unpack(Unpacker& in) const {
  const std::string_view trigger = in.text();
  const std::string_view name = in.text();
  const Duration shift{in.integer()};
  const auto need = std::ranges::find_if(topology_.needs, [&](const Need& known) {
    return known.plan->feature == feature_ && known.plan->name == name && known.plan->shift == shift &&
           topology_.plan.triggers[known.trigger].name == trigger;
  });
  KeptAnswer answer{{static_cast<std::uint32_t>(need - topology_.needs.begin()), std::string(in.text()),
                     in.count(), in.position(), in.event_time(), std::string(in.text()), unpack_wait(in),
                     in.event_time(), unpack_answer_value(in)},
                    in.arrival_time()};
  answer.is_ahead = in.flag();
  for (auto left = in.count(); left > 0; --left) answer.late_through.push_back(in.position());
  if (in.flag()) answer.ignored = unpack_answer_value(in);
  if (need == topology_.needs.end()) return std::nullopt;
  return answer;
}

void KeptAnswers::erase() {
  const RowEraser eraser(topology_, topology_.row_set_of(feature_));
  const ErasedValues& erased = eraser.values();
  const FeaturePlan& feature = topology_.plan.features[feature_];
  const auto holds_one = [&](const AnswerValue& value) {
    const Bytes json(value.values);
    const auto has_in = [&](std::string_view part, std::string_view field) {
      return erased.without(Value::of_json(part), field, EventTime::min()).has_value();
    };
    if (feature.aggregates.empty()) return has_in(json.view(), "");
    return std::ranges::any_of(feature.aggregates, [&](const Aggregate& one) {
      return !one.field.empty() && has_in(member_at(json.view(), one.name), one.field);
    });
  };
  erase_if([&](const KeptAnswer& answer) {
    return eraser.is_erased_key(answer.key, EventTime::min()) || erased.is_any(answer.id, EventTime::min()) ||
           holds_one(answer.value) || (answer.ignored && holds_one(*answer.ignored));
  });
  journal_.invalidate();
}

void KeptAnswers::save(Snapshot& snapshot) {
  journal_.flush(snapshot, size_, [&] {
    for (const auto& key : by_key_) {
      for (const auto& entry : key.second) journal(entry.second);
    }
  });
}

std::vector<KeptAnswer> KeptAnswers::restore(const SavedState& saved) {
  std::map<std::uint64_t, KeptAnswer> by_serial;
  journal_.restore(saved, [&](Unpacker& in) {
    const std::uint64_t serial = in.count();
    by_serial.erase(serial);
    if (!in.flag()) return;
    if (std::optional<KeptAnswer> answer = unpack(in)) by_serial.emplace(serial, std::move(*answer));
  });
  std::vector<KeptAnswer> answers;
  answers.reserve(by_serial.size());
  for (auto& entry : by_serial) answers.push_back(std::move(entry.second));
  return answers;
}

}  // namespace tidegate
