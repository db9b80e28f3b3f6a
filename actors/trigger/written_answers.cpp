#include "actors/trigger/written_answers.hpp"

#include <algorithm>

#include "base/json_members.hpp"
#include "base/json_text.hpp"
#include "base/time_text.hpp"

namespace tidegate {
namespace {

/// Returns its values. The status stays `unmet` if that or the wait is unknown.
std::string_view read_written(std::string_view json, Answer& answer) {
  static const TimeReader times({});
  std::string_view values;
  for_each_member(json, [&](std::string_view name, std::string_view value) {
    const auto number_in = [&](const auto& names) {
      return std::ranges::find(names, scalar_text(value)) - names.begin();
    };
    if (name == R"("status")") answer.status = static_cast<Status>(number_in(status_names));
    if (name == R"("wait")") answer.wait = static_cast<Wait>(number_in(wait_names));
    if (name == R"("as_of")") answer.as_of = times.read_or_min(scalar_text(value));
    if (name == R"("watermark")") answer.watermark = times.read_or_min(scalar_text(value));
    if (name == R"("values")") values = value;
  });
  if (answer.wait > Wait::none) answer.status = Status::unmet;
  return values;
}

/// Whether a decision shows the need's default in their place.
bool lacks_values(const Need& need, const Answer& answer, std::string_view values) {
  if (values != need.plan->default_json) return false;
  return values == "null" ||
         (answer.status != Status::found && !(answer.status == Status::partial && answer.as_of.finite()));
}

}  // namespace

void take_written_answers(std::string_view features, HeldBatch& held, std::size_t index) {
  for_each_member(features, [&](std::string_view name, std::string_view json) {
    for (std::size_t number = 0; number < held.answers().size(); ++number) {
      if (json_string(held.need(number).plan->name) != name) continue;
      Answer answer;
      const std::string_view values = read_written(json, answer);
      if (answer.status == Status::unmet) return;
      try {
        held.set_answer_json(index, number, answer,
                             lacks_values(held.need(number), answer, values) ? "" : values);
      } catch (const Failure&) {
        return;  // Its feature has been given other values since.
      }
    }
  });
}

}  // namespace tidegate
