#include <fmt/core.h>
#include <array>

#include "base/json_text.hpp"
#include "base/time_text.hpp"
#include "formats/decision_encoder.hpp"
#include "plan/trigger_program.hpp"

namespace tidegate {
namespace {

// These write into room that was made beforehand, and return the end: this is the innermost loop of a
// backfill.

template <std::size_t Size>
[[gnu::always_inline]] inline char* put_literal(char* at, const char (&literal)[Size]) {
  std::memcpy(at, literal, Size - 1);
  return at + Size - 1;
}

[[gnu::always_inline]] inline char* put_time(char* at, EventTime time, TimeWriter& writer) {
  if (!time.finite()) return put_literal(at, "null");
  *at = '"';
  at = writer.write(at + 1, time);
  *at = '"';
  return at + 1;
}

/// Writes a decision's `derived`, `rules` and `verdict`.
class ConclusionWriter {
 public:
  explicit ConclusionWriter(const TriggerPlan& trigger) : trigger_(trigger) {
    for (const DerivedValue& derived : trigger.derive)
      labels_.push_back((labels_.empty() ? R"(,"derived":{)" : ",") + json_string(derived.name) + ':');
  }

  /// The result lasts until the next call.
  [[gnu::noinline]] std::string_view write(const Conclusions& conclusions, std::size_t row) {
    out_.clear();
    for (std::size_t number = 0; number < labels_.size(); ++number) {
      append_short(out_, labels_[number]);
      append_json(out_, conclusions.derived_value(number, row));
    }
    if (!labels_.empty()) out_.append('}');
    if (has_verdicts(trigger_)) add_verdict(conclusions, row);
    out_.append("}\n");
    return out_.view();
  }

 private:
  void add_verdict(const Conclusions& conclusions, std::size_t row) {
    out_.append(R"(,"rules":[)");
    for (std::size_t rule = 0, start = out_.size(); rule < conclusions.rules.size(); ++rule) {
      if (!conclusions.rules[rule].is_true(row)) continue;
      if (out_.size() > start) out_.append(',');
      append_json_string(out_, trigger_.rules[rule].name);
    }
    out_.append(R"(],"verdict":)");
    if (const std::string_view verdict = conclusions.verdict(trigger_, row); !verdict.empty())
      return append_json_string(out_, verdict);
    out_.append("null");
  }

  const TriggerPlan& trigger_;
  std::vector<std::string> labels_;
  Bytes out_;
};

/// One line of JSON for each decision. All the text between two values is prepared as one piece.
class JsonEncoder final : public DecisionEncoder {
 public:
  JsonEncoder(const Topology& topology, std::size_t trigger) : conclusions_(topology.plan.triggers[trigger]) {
    const TriggerPlan& plan = topology.plan.triggers[trigger];
    start_ = texts_.append(fmt::format(R"({{"trigger":{},"id":")", json_string(plan.name)));
    fixed_bytes_ = start_.size + names_and_numbers;
    for (const NeedPlan& planned : plan.needs) add_need(planned, topology.features[planned.feature]);
    const bool names_version = topology.plan.outputs.names_version;
    end_ = texts_.append((needs_.empty() ? R"(,"features":{})" : "}}") +
                         (names_version ? R"(,"version":)" + json_string(topology.plan.version) : ""));
    fixed_bytes_ += end_.size;
  }

  std::size_t encode(const DecisionBatch& decisions, OutputBatch& records) override {
    prepare(decisions);
    Bytes& out = records.open_line();
    const SelectionView rows = decisions.rows;
    records.reserve(rows.size(), decisions.wants_labels);
    const TriggerBatch& triggers = decisions.triggers;
    std::size_t count = 0;
    while (count < rows.size() && (count == 0 || out.size() < Span::full_batch_bytes)) {
      // A trigger that has waited has left the cache.
      if (count + prefetch_distance < rows.size())
        prefetch_lines<3>(triggers.event(rows[count + prefetch_distance]).data());
      const std::size_t row = rows[count];
      const OwnParts own = own_parts(decisions, count++);
      char* const begin = out.room(fixed_bytes_ + triggers.ids[row].size + own.event.size() + own.end.size() +
                                   text_bytes(row));
      char* const end = write(begin, triggers, row, own);
      out.commit(end);
      if (decisions.wants_labels) {
        records.finish_record(decisions.label(row, records));
      } else {
        records.finish_line();
      }
      // The others are likely to be as long, and growing would copy them.
      constexpr std::size_t max_room = std::size_t{4} << 20U;
      const auto length = static_cast<std::size_t>(end - begin);
      if (count == 1)
        out.room(std::min((rows.size() - 1 + decisions.following) * length * 9 / 8 + fixed_bytes_, max_room));
    }
    return count;
  }

 private:
  static constexpr std::size_t names_and_numbers = 256;

  struct Field {
    Span label;
    ColumnView column;
  };
  struct Need {
    /// From the end of what comes before it up to its `as_of`, by status and wait.
    std::array<std::array<Span, wait_names.size()>, status_names.size()> openings;
    Span fallback;  ///< Its default.
    Span closing;   ///< Of its values.
    std::vector<Field> fields;
    const AnswerColumns* answers = nullptr;
  };

  /// The parts of a line that conclusions can change.
  struct OwnParts {
    std::string_view event;
    std::string_view end;  ///< All that follows `features`.
    bool is_degraded = false;
  };

  [[gnu::always_inline]] OwnParts own_parts(const DecisionBatch& decisions, std::size_t at) {
    const std::size_t row = decisions.rows[at];
    const Conclusions* const conclusions = decisions.conclusions;
    at += decisions.first_conclusion;
    const bool shows_part = conclusions != nullptr && !conclusions->events.empty();
    bool is_degraded = conclusions != nullptr && conclusions->degraded[at];
    if (conclusions == nullptr) {
      for (const Need& need : needs_) is_degraded |= need.answers->outcomes[row].degraded();
    }
    return {shows_part ? conclusions->events[at] : decisions.triggers.event(row),
            conclusions != nullptr ? conclusions_.write(*conclusions, at) : texts_[line_end_], is_degraded};
  }

  void add_need(const NeedPlan& planned, const FeatureLayout& layout) {
    Need& need = needs_.emplace_back();
    const std::string name = (needs_.size() == 1 ? R"(,"features":{)" : "},") + json_string(planned.name);
    for (std::size_t status = 0; status < status_names.size(); ++status) {
      for (std::size_t wait = 0; wait < wait_names.size(); ++wait) {
        need.openings[status][wait] = texts_.append(fmt::format(
            R"({}:{{"status":"{}","wait":"{}","as_of":)", name, status_names[status], wait_names[wait]));
      }
    }
    need.fallback = texts_.append(R"(,"values":)" + planned.default_json);
    need.closing = texts_.append(layout.is_whole_value ? "" : layout.width() > 0 ? "}" : R"(,"values":{})");
    for (std::size_t column = 0; column < layout.width(); ++column) {
      const std::string label = layout.is_whole_value ? "" : layout.labels[column];
      need.fields.push_back({texts_.append(column == 0 ? R"(,"values":)" + label : label)});
      fixed_bytes_ += need.fields.back().label.size + max_json_overhead;
    }
    fixed_bytes_ += name.size() + need.fallback.size + names_and_numbers;
  }

  /// Makes the pieces that the decisions of one batch share.
  void prepare(const DecisionBatch& decisions) {
    shared_.clear();
    const auto piece = [&](std::string_view before, std::int64_t number, std::string_view after) {
      const std::size_t begin = shared_.append(before).offset;
      append_integer(shared_, number);
      shared_.append(after);
      return shared_.since(begin);
    };
    const std::int64_t waited = std::chrono::floor<std::chrono::milliseconds>(decisions.waited).count();
    partition_ = piece(R"(","partition":)", static_cast<std::int64_t>(decisions.triggers.partition),
                       R"(,"position":)");
    clean_ = piece(R"(,"degraded":false,"waited_ms":)", waited, R"(,"event":)");
    degraded_ = piece(R"(,"degraded":true,"waited_ms":)", waited, R"(,"event":)");
    with_text_.clear();
    for (std::size_t number = 0; number < needs_.size(); ++number) {
      Need& need = needs_[number];
      need.answers = &decisions.answers[number];
      for (std::size_t column = 0; column < need.fields.size(); ++column) {
        need.fields[column].column = need.answers->values.columns[column].view();
        if (!need.answers->values.bytes.empty()) with_text_.push_back(need.fields[column].column);
      }
    }
  }

  std::size_t text_bytes(std::size_t row) const {
    std::size_t bytes = 0;
    for (const ColumnView column : with_text_)
      bytes += is_span(column.kinds[row]) ? column.span(row).size : 0;
    return bytes;
  }

  [[gnu::always_inline]] char* write(char* at, const TriggerBatch& triggers, std::size_t row,
                                     const OwnParts& own) {
    const char* const texts = texts_.data();
    const auto text = [texts](Span span) { return std::string_view(texts + span.offset, span.size); };
    const EventTime time = triggers.times[row];
    at = copy_padded<32>(at, text(start_));
    at = copy_padded(at, triggers.id(row));
    at = copy_padded<32>(at, shared_[partition_]);
    at = put_literal(write_integer(at, triggers.positions[row].value), R"(,"time":)");
    const char* const time_begin = at;
    at = put_time(at, time, times_);
    const std::string_view time_text(time_begin, at);
    at = copy_padded<48>(at, shared_[own.is_degraded ? degraded_ : clean_]);
    at = copy_padded<64>(at, own.event);
    for (const Need& need : needs_) {
      const AnswerColumns& answers = *need.answers;
      const AnswerOutcome outcome = answers.outcomes[row];
      const EventTime as_of = answers.as_of[row];
      at = copy_padded<64>(at, text(need.openings[static_cast<std::size_t>(outcome.status)]
                                                 [static_cast<std::size_t>(outcome.wait)]));
      // A feature of the trigger's own source usually rests on the trigger itself.
      at = as_of == time ? copy_padded<32>(at, time_text) : put_time(at, as_of, times_);
      if (outcome.has_values) {
        for (const Field& field : need.fields)
          at = put_value(copy_padded<32>(at, text(field.label)), field.column, row, answers.values.bytes);
      }
      at = copy_padded(at, text(outcome.has_values ? need.closing : need.fallback));
      if (outcome.shows_watermark()) [[unlikely]]
        at = put_watermark(at, answers.watermark(row));
    }
    return copy_padded(copy_padded(at, text(end_)), own.end);
  }

  [[gnu::always_inline]] static char* put_value(char* at, ColumnView column, std::size_t row,
                                                const Bytes& bytes) {
    const ValueKind kind = column.kinds[row];
    if (kind == ValueKind::integer) return write_integer(at, static_cast<std::int64_t>(column.slots[row]));
    if (!is_span(kind) || kind == ValueKind::sortable) return write_json(at, {kind, column.slots[row]});
    const std::size_t quotes = kind == ValueKind::text || kind == ValueKind::escaped ? 1 : 0;
    *at = '"';
    at = copy_padded(at + quotes, bytes[column.span(row)]);
    *at = '"';
    return at + quotes;
  }

  [[gnu::noinline]] char* put_watermark(char* at, EventTime watermark) {
    return put_time(put_literal(at, R"(,"watermark":)"), watermark, times_);
  }

  Bytes texts_;  ///< The pieces that never change.
  Span start_;
  Span end_;
  Span line_end_ = texts_.append("}\n");
  ConclusionWriter conclusions_;
  std::vector<Need> needs_;
  std::size_t fixed_bytes_ = 0;  ///< The most that a line takes beside its texts.
  TimeWriter times_;

  Bytes shared_;  ///< The pieces of the present batch.
  Span partition_;
  Span clean_;
  Span degraded_;
  std::vector<ColumnView> with_text_;
};

}  // namespace

std::unique_ptr<DecisionEncoder> make_json_encoder(const Topology& topology, std::size_t trigger) {
  return std::make_unique<JsonEncoder>(topology, trigger);
}

}  // namespace tidegate
