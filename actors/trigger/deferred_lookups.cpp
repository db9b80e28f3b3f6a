#include "actors/trigger/deferred_lookups.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "actors/source/expressions.hpp"
#include "actors/trigger/operands.hpp"
#include "base/cells.hpp"
#include "base/json_members.hpp"
#include "base/keys.hpp"

namespace tidegate {
namespace {

/// Makes one trigger's keys from the values of their parts.
class KeyJoiner {
 public:
  KeyJoiner(const Topology& topology, const DeferredNeed& deferred, const Need& need)
      : deferred_(deferred),
        need_(need),
        is_published_(KeyShape::is_published(topology.plan.features[need.plan->feature].key)) {}

  /// `values` has the results of the key's parts, and then those of the `match`.
  DeferredKeys join(const std::vector<ExpressionResult>& values, std::size_t at) {
    out_ = {};
    parts_.assign(values.size(), {});
    std::optional<std::size_t> length;
    for (std::size_t part = 0; part < values.size(); ++part) {
      const Value value = values[part].values.value(at, values[part].bytes);
      if (const auto flaw = values[part].flaws.find(at); flaw != values[part].flaws.end())
        out_.flaw = flaw->second;
      if (!part_at(part).is_list) {
        parts_[part] = {value};
        continue;
      }
      out_.is_null |= value.kind != ValueKind::json || !value.text.starts_with('[');
      for_each_element(value.text,
                       [&](std::string_view element) { parts_[part].push_back(Value::of_json(element)); });
      if (!out_.is_null && length.value_or(parts_[part].size()) != parts_[part].size()) {
        out_.flaw = "its lists differ in length";
        out_.is_null = true;
      }
      length = parts_[part].size();
    }
    if (!out_.is_null) add_keys(length.value_or(1));
    return std::move(out_);
  }

 private:
  const DeferredNeed::Part& part_at(std::size_t part) const {
    return part < deferred_.key.size() ? deferred_.key[part] : deferred_.match[part - deferred_.key.size()];
  }

  void add_keys(std::size_t count) {
    if (count > DeferredLookups::max_elements) {
      out_.flaw = fmt::format("its list has {} elements, of which only the first {} are looked up", count,
                              DeferredLookups::max_elements);
      count = DeferredLookups::max_elements;
    }
    out_.keys.resize(count);
    for (std::size_t element = 0; element < count; ++element) {
      if (!join_parts(0, deferred_.key.size(), element)) continue;
      DeferredKeys::Key& key = out_.keys[element].emplace(DeferredKeys::Key{std::string(text_.view())});
      if (deferred_.match.empty()) continue;
      // No row has a suffix that is only the separator, so a null matches nothing.
      key.match = match_separator;
      if (join_parts(deferred_.key.size(), parts_.size(), element))
        key.match += fmt::format("{}{}{}", need_.match, key_separator, text_.view());
    }
  }

  bool join_parts(std::size_t begin, std::size_t end, std::size_t element) {
    text_.clear();
    for (std::size_t part = begin; part < end; ++part) {
      const Value& value = parts_[part][part_at(part).is_list ? element : 0];
      if (value.is_null()) return false;
      if (KeyShape::is_unusable(value, is_published_)) {
        out_.flaw = "a part of it is an object or a list; name one value, or end a list's name with `[]`";
        return false;
      }
      if (value.text.size() > Limits::key_bytes) {
        out_.flaw = fmt::format("a part of it is longer than {} bytes", Limits::key_bytes);
        return false;
      }
      if (part > begin) text_.append(key_separator);
      append_key_text(text_, value);
    }
    return true;
  }

  const DeferredNeed& deferred_;
  const Need& need_;
  bool is_published_;
  std::vector<std::vector<Value>> parts_;
  DeferredKeys out_;
  Bytes text_;
};

/// In the order of Status. A greater one is worse.
int severity(Status status) {
  static constexpr std::array<int, status_names.size()> all{0, 0, 2, 3, 1, 4};
  return all[static_cast<std::size_t>(status)];
}

/// In the order of Wait. A greater one is weaker.
int weakness(Wait wait) {
  static constexpr std::array<int, wait_names.size()> all{0, 1, 2, 3, 6, 5, 4};
  return all[static_cast<std::size_t>(wait)];
}

void worsen(Answer& answer, Status status) {
  if (severity(status) > severity(answer.status)) answer.status = status;
}

void weaken(Answer& answer, Wait wait, EventTime watermark) {
  if (wait == answer.wait) answer.watermark = std::min(answer.watermark, watermark);
  if (weakness(wait) <= weakness(answer.wait)) return;
  answer.wait = wait;
  answer.watermark = watermark;
}

}  // namespace

std::vector<DeferredKeys> deferred_keys(const Topology& topology, const DeferredNeed& need,
                                        const HeldBatch& held, SelectionView rows) {
  const Conclusions none;
  Operands operands(held, rows, none);
  std::vector<ExpressionResult> values;
  for (const auto* parts : {&need.key, &need.match}) {
    for (const DeferredNeed::Part& part : *parts) values.push_back(operands.evaluate(part.value));
  }
  KeyJoiner joiner(topology, need, held.need(need.need));
  std::vector<DeferredKeys> all;
  all.reserve(rows.size());
  while (all.size() < rows.size()) all.push_back(joiner.join(values, all.size()));
  return all;
}

bool DeferredLookups::is_ready(const HeldBatch& held, std::size_t index) const {
  const AnswerOutcome own = held.answers()[need_->need].outcomes[index];
  return own.status == Status::unmet && !own.fetched &&
         std::ranges::all_of(need_->upstream,
                             [&](std::size_t need) { return held.is_answered(index, need); });
}

/// The best that the answer can be, given those that its key comes from.
Answer DeferredLookups::inherited(const HeldBatch& held, std::size_t index) const {
  Answer answer{{Status::found, Wait::complete}};
  for (const std::size_t need : need_->upstream) {
    const AnswerColumns& upstream = held.answers()[need];
    weaken(answer, upstream.outcomes[index].wait, upstream.watermark(index));
    if (upstream.outcomes[index].degraded()) answer.status = Status::partial;
  }
  return answer;
}

DeferredLookups::Started DeferredLookups::start(HeldBatch& held, SelectionView candidates, ArrivalTime now) {
  const TriggerBatch& batch = held.batch();
  Started out{{batch.trigger, batch.partition, batch.read_at}};
  Selection rows;
  for (const std::uint32_t index : candidates) {
    if (!is_ready(held, index)) continue;
    if (batch.expired[index]) held.set_answer(index, need_->need, Answer{{Status::expired}}, {});
    (batch.expired[index] ? out.answered : rows).push_back(index);
  }
  if (rows.empty()) return out;
  out.lookups.lookups.emplace_back();
  const bool is_list = held.need(need_->need).is_list;
  const std::vector<DeferredKeys> all = deferred_keys(topology_, *need_, held, rows);
  for (std::size_t at = 0; at < rows.size(); ++at) {
    const std::uint32_t index = rows[at];
    const DeferredKeys& keys = all[at];
    Joined joined{inherited(held, index),
                  keys.keys.size() - static_cast<std::size_t>(std::ranges::count_if(
                                         keys.keys, [](const auto& key) { return !key; }))};
    if (is_list) joined.elements.resize(keys.keys.size());
    if (!keys.flaw.empty()) {
      joined.answer.status = Status::partial;
      out.flaws.emplace_back(index, fmt::format("in the key of the need `{}`, {}",
                                                held.need(need_->need).plan->name, keys.flaw));
    }
    if (joined.open > 0) {
      add_lookups(held, index, keys, now, out);
      held.set_fetching(index, need_->need);
      joined_.emplace(held.ticket(index), std::move(joined));
      continue;
    }
    out.answered.push_back(index);
    if (need_->upstream.empty()) joined.answer.wait = Wait::none;
    if (is_list && !keys.is_null) {
      set_list(held, index, std::move(joined));
    } else {
      if (joined.answer.status == Status::found) joined.answer.status = Status::missing;
      held.set_answer(index, need_->need, joined.answer, {});
    }
  }
  return out;
}

void DeferredLookups::add_lookups(const HeldBatch& held, std::uint32_t index, const DeferredKeys& keys,
                                  ArrivalTime now, Started& out) const {
  const TriggerBatch& from = held.batch();
  const Need& need = held.need(need_->need);
  TriggerBatch& to = out.lookups;
  LookupColumns& lookup = to.lookups.front();
  ensure(to.bytes.size() < Span::max_bytes, "a batch of look-ups has outgrown its offsets");
  const Span trigger_key = to.bytes.append(from.key(index));
  const Duration time_left =
      held.deadline(index).finite() ? std::max(Duration{0}, held.deadline(index) - now) : forever;
  for (std::uint32_t element = 0; element < keys.keys.size(); ++element) {
    const std::optional<DeferredKeys::Key>& key = keys.keys[element];
    if (!key) continue;
    out.parents.push_back({held.ticket(index), element, time_left});
    to.times.push_back(from.times[index]);
    to.positions.push_back(from.positions[index]);
    to.expired.push_back(false);
    to.keys.push_back(trigger_key);
    lookup.hashes.push_back(hash_text(key->text));
    lookup.keys.push_back(to.bytes.append(key->text));
    lookup.flags.push_back({.reads_own_log = need.own_stream || need.own_stream_via_trigger});
    if (!need_->match.empty()) lookup.matches.push_back(to.bytes.append(key->match));
  }
}

bool DeferredLookups::finish(const HeldBatch& lookups, std::size_t row, HeldBatch& held, std::size_t index) {
  cells_.clear();
  const Answer found = lookups.answers().front().answer(row, cells_);
  const auto entry = joined_.find(held.ticket(index));
  Joined& joined = entry->second;
  Answer& answer = joined.answer;
  if (lookups.deadline(row) != ArrivalTime()) held.set_deadline(index, lookups.deadline(row));
  worsen(answer, found.status);
  weaken(answer, found.wait, found.watermark);
  answer.as_of = std::max(answer.as_of, found.as_of);
  if (held.need(need_->need).is_list) {
    joined.elements[lookups.parent(row).element] = cells_.view();
    if (--joined.open > 0) return false;
    set_list(held, index, std::move(joined));
  } else {
    if (answer.status == Status::found) answer.status = found.status;
    answer.has_values = found.has_values;
    held.set_answer(index, need_->need, answer, cells_.view());
  }
  joined_.erase(entry);
  return true;
}

void DeferredLookups::set_list(HeldBatch& held, std::size_t index, Joined joined) const {
  std::vector<Bytes> lists(held.answers()[need_->need].values.columns.size());
  for (const std::string& element : joined.elements) {
    std::string_view cells = element;
    for (Bytes& list : lists) {
      list.append(list.empty() ? '[' : ',');
      append_json(list, take_cell(cells).value_or(Value{}));
    }
  }
  Bytes cells;
  for (Bytes& list : lists) {
    list.append(list.empty() ? "[]" : "]");
    append_cell(cells, Value::of_text(ValueKind::json, list.view()));
  }
  joined.answer.has_values = true;
  held.set_answer(index, need_->need, joined.answer, cells.view());
}

}  // namespace tidegate
