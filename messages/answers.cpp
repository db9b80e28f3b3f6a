#include "messages/answers.hpp"

#include <fmt/core.h>

#include "base/cells.hpp"
#include "base/display_text.hpp"
#include "base/json_members.hpp"

namespace tidegate {

Answer AnswerColumns::answer(std::size_t row, Bytes& bytes) const {
  Answer answer{outcomes[row]};
  if (answer.status == Status::unmet) return answer;
  answer.as_of = as_of[row];
  answer.watermark = watermark(row);
  const std::size_t begin = bytes.size();
  if (answer.has_values) append_row(bytes, values, row);
  answer.values = bytes.since(begin);
  return answer;
}

void AnswerColumns::set(std::size_t row, const Answer& answer, std::string_view cells) {
  outcomes[row] = static_cast<const AnswerOutcome&>(answer);
  as_of[row] = answer.as_of;
  if (answer.shows_watermark()) set_watermark(row, answer.watermark);
  set_row(values, row, cells);
}

AskBatch AskBatch::take(SelectionView rows) const {
  AskBatch taken{needs, router, read_at, partition, position};
  for (const std::uint32_t row : rows) {
    taken.tickets.push_back(tickets[row]);
    taken.hashes.push_back(hashes[row]);
    taken.times.push_back(times[row]);
    taken.keys.push_back(keys[row]);
    if (!matches.empty()) taken.matches.push_back(matches[row]);
    if (!own_positions.empty()) taken.own_positions.push_back(own_positions[row]);
  }
  return taken;
}

Replies Replies::take(SelectionView rows) const {
  Replies taken{need, {}, AnswerColumns(answers.values.columns.size(), rows.size())};
  Bytes cells;
  for (const std::uint32_t row : rows) {
    cells.clear();
    const Answer answer = answers.answer(row, cells);
    taken.answers.set(taken.tickets.size(), answer, cells.view());
    taken.tickets.push_back(tickets[row]);
  }
  return taken;
}

void AnswerBatch::add_json(Answer answer, const FeatureLayout& feature, std::string_view json) {
  const std::size_t begin = bytes.size();
  std::size_t cells = 0;
  const auto add_cell = [&](std::string_view /*name*/, std::string_view value) {
    append_cell(bytes, Value::of_json(value));
    ++cells;
  };
  answer.has_values = !json.empty();
  if (answer.has_values && feature.is_whole_value) add_cell({}, json);
  if (!feature.is_whole_value) for_each_member(json, add_cell);
  if (answer.has_values && cells != feature.width())
    throw Failure("the state is damaged: an answer has other values than its feature");
  answer.values = bytes.since(begin);
  answers.push_back(answer);
}

void append_values_json(Bytes& out, const FeatureLayout& feature, const ColumnBatch& values,
                        std::size_t row) {
  if (feature.is_whole_value) return append_json(out, values.value(0, row));
  for (std::size_t column = 0; column < feature.labels.size(); ++column) {
    append_short(out, feature.labels[column]);
    append_json(out, values.value(column, row));
  }
  out.append(feature.labels.empty() ? "{}" : "}");
}

std::string values_json(const FeatureLayout& feature, std::string_view cells) {
  ColumnBatch row(feature.width(), 1);
  set_row(row, 0, cells);
  Bytes json;
  append_values_json(json, feature, row, 0);
  return std::string(json.view());
}

std::string answer_json(const Answer& answer, std::string_view values) {
  return fmt::format(R"({{"status":"{}","wait":"{}","as_of":{},"values":{}{}}})",
                     status_names[static_cast<std::size_t>(answer.status)],
                     wait_names[static_cast<std::size_t>(answer.wait)], time_json(answer.as_of),
                     values.empty() ? "null" : values,
                     answer.shows_watermark() ? R"(,"watermark":)" + time_json(answer.watermark) : "");
}

}  // namespace tidegate
