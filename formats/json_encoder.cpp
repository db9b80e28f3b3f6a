#include <fmt/core.h>
#include <array>

#include "base/json_text.hpp"
#include "base/time_text.hpp"
#include "formats/decision_encoder.hpp"

namespace tidegate {
namespace {

/// Writes into room that was made beforehand: this is the innermost loop of a backfill.
struct UncheckedWriter {
  /// It may write this far beyond its end.
  static constexpr std::size_t overrun = 32;
  static_assert(overrun <= Bytes::padding);

  /// The text must be a part of a Bytes, whose padding lets it be copied in whole blocks.
  [[gnu::always_inline]] void put_padded(std::string_view text) {
    std::size_t done = 0;
    do {
      std::memcpy(at + done, text.data() + done, overrun);
      done += overrun;
    } while (done < text.size());
    at += text.size();
  }
  template <std::size_t Size>
  [[gnu::always_inline]] void put(const char (&literal)[Size]) {
    std::memcpy(at, literal, Size - 1);
    at += Size - 1;
  }
  [[gnu::always_inline]] void put(std::int64_t number) { at = write_integer(at, number); }
  [[gnu::always_inline]] void put(EventTime time) {
    if (!time.finite()) return put("null");
    *at++ = '"';
    at = write_time(at, time);
    *at++ = '"';
  }

  char* at;
};

/// One line of JSON for each decision.
class JsonEncoder final : public DecisionEncoder {
 public:
  JsonEncoder(const Topology& topology, std::size_t trigger) {
    const TriggerPlan& plan = topology.plan.triggers[trigger];
    start_ = texts_.append(fmt::format(R"({{"trigger":{},"id":")", json_string(plan.name)));
    constexpr std::size_t names_and_numbers = 256;
    fixed_bytes_ = start_.size + names_and_numbers;
    for (const NeedPlan& planned : plan.needs) {
      const FeatureLayout& layout = topology.features[planned.feature];
      Need need{.name = texts_.append(fmt::format(R"({}{}:{{"status":")", needs_.empty() ? "" : ",",
                                                  json_string(planned.name))),
                .fallback = texts_.append(R"(,"values":)" + planned.default_json),
                .closes_object = !layout.is_whole_value};
      for (std::size_t column = 0; column < layout.width(); ++column) {
        const std::string label = layout.is_whole_value ? "" : layout.labels[column];
        need.labels.push_back(texts_.append(column == 0 ? R"(,"values":)" + label : label));
        fixed_bytes_ += need.labels.back().size + max_json_overhead;
      }
      fixed_bytes_ += need.name.size + need.fallback.size + names_and_numbers;
      needs_.push_back(std::move(need));
    }
    for (std::size_t status = 0; status < status_names.size(); ++status) {
      for (std::size_t wait = 0; wait < wait_names.size(); ++wait)
        outcomes_[status][wait] =
            texts_.append(fmt::format(R"({}","wait":"{}","as_of":)", status_names[status], wait_names[wait]));
    }
  }

  std::size_t encode(const DecisionBatch& decisions, OutputBatch& records) override {
    Bytes& out = records.open_line();
    records.reserve(decisions.rows.size());
    const TriggerBatch& triggers = decisions.triggers;
    std::size_t count = 0;
    const std::size_t begin = out.size();
    while (count < decisions.rows.size() && (count == 0 || out.size() < Span::full_batch_bytes)) {
      if (count + prefetch_distance < decisions.rows.size())
        prefetch(decisions, decisions.rows[count + prefetch_distance]);
      const std::size_t row = decisions.rows[count++];

      UncheckedWriter writer{out.room(fixed_bytes_ + triggers.ids[row].size + triggers.events[row].size +
                                      text_bytes(decisions, row))};
      write(decisions, row, writer);
      // The next line but one is likely to go there.
      const auto length = static_cast<std::size_t>(writer.at - out.data()) - out.size();
      prefetch_bytes(writer.at + length, std::min(length, 32 * cache_line));
      out.commit(writer.at);
      records.finish_record(decisions.label(row, records));
      // The others are likely to be as long, and growing would copy them.
      constexpr std::size_t max_room = std::size_t{4} << 20U;
      if (count == 1)
        out.room(
            std::min((decisions.rows.size() - 1) * (out.size() - begin) * 9 / 8 + fixed_bytes_, max_room));
    }
    return count;
  }

 private:
  struct Need {
    Span name;
    Span fallback;  ///< Its default.
    std::vector<Span> labels;
    bool closes_object = true;
  };

  /// A trigger that has waited has left the cache.
  static void prefetch(const DecisionBatch& decisions, std::size_t row) {
    const std::string_view event = decisions.triggers.event(row);
    prefetch_bytes(event.data(), std::min(event.size() + cache_line - 1, 4 * cache_line));
  }

  static std::size_t text_bytes(const DecisionBatch& decisions, std::size_t row) {
    std::size_t bytes = 0;
    for (const AnswerColumns& answers : decisions.answers) {
      if (answers.values.bytes.empty()) continue;
      for (const Column& column : answers.values.columns)
        bytes += is_span(column.kind(row)) ? column.span(row).size : 0;
    }
    return bytes;
  }

  void write(const DecisionBatch& decisions, std::size_t row, UncheckedWriter& writer) const {
    const TriggerBatch& triggers = decisions.triggers;
    writer.put_padded(texts_[start_]);
    writer.put_padded(triggers.id(row));
    writer.put(R"(","partition":)");
    writer.put(static_cast<std::int64_t>(triggers.partition));
    writer.put(R"(,"position":)");
    writer.put(triggers.positions[row].value);
    writer.put(R"(,"time":)");
    const char* const time_begin = writer.at;
    writer.put(triggers.times[row]);
    const std::string_view time(time_begin, writer.at);
    if (std::ranges::any_of(decisions.answers,
                            [&](const AnswerColumns& answers) { return answers.outcomes[row].degraded(); })) {
      writer.put(R"(,"degraded":true,"waited_ms":)");
    } else {
      writer.put(R"(,"degraded":false,"waited_ms":)");
    }
    writer.put(std::chrono::floor<std::chrono::milliseconds>(decisions.waited).count());
    writer.put(R"(,"event":)");
    writer.put_padded(triggers.event(row));
    writer.put(R"(,"features":{)");
    for (std::size_t number = 0; number < needs_.size(); ++number) {
      const AnswerColumns& answers = decisions.answers[number];
      const AnswerOutcome outcome = answers.outcomes[row];
      writer.put_padded(texts_[needs_[number].name]);
      writer.put_padded(texts_[outcomes_[static_cast<std::size_t>(outcome.status)]
                                        [static_cast<std::size_t>(outcome.wait)]]);
      // A feature of the trigger's own source usually rests on the trigger itself.
      if (answers.as_of[row] == triggers.times[row]) {
        writer.put_padded(time);
      } else {
        writer.put(answers.as_of[row]);
      }
      if (outcome.has_values) {
        write_values(needs_[number], answers.values, row, writer);
      } else {
        writer.put_padded(texts_[needs_[number].fallback]);
      }
      if (outcome.shows_watermark()) {
        writer.put(R"(,"watermark":)");
        writer.put(answers.watermark(row));
      }
      writer.put("}");
    }
    writer.put("}}\n");
  }

  void write_values(const Need& need, const ColumnBatch& values, std::size_t row,
                    UncheckedWriter& writer) const {
    if (need.labels.empty()) return writer.put(R"(,"values":{})");
    for (std::size_t number = 0; number < need.labels.size(); ++number) {
      writer.put_padded(texts_[need.labels[number]]);
      const Column& column = values.columns[number];
      if (column.kind(row) == ValueKind::integer) {
        writer.put(static_cast<std::int64_t>(column.bits(row)));
      } else {
        writer.at = write_json(writer.at, column.value(row, values.bytes));
      }
    }
    if (need.closes_object) writer.put("}");
  }

  Bytes texts_;  ///< What the spans below point into.
  Span start_;
  std::vector<Need> needs_;
  std::array<std::array<Span, wait_names.size()>, status_names.size()> outcomes_;
  std::size_t fixed_bytes_ = 0;  ///< The most that a line takes beside its texts.
};

}  // namespace

std::unique_ptr<DecisionEncoder> make_json_encoder(const Topology& topology, std::size_t trigger) {
  return std::make_unique<JsonEncoder>(topology, trigger);
}

}  // namespace tidegate
