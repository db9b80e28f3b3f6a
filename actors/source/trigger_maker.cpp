#include "actors/source/trigger_maker.hpp"

#include "actors/source/field_meanings.hpp"
#include "base/json_text.hpp"
#include "formats/debezium_meanings.hpp"
#include "plan/trigger_program.hpp"
#include "storage/history/unchanged.hpp"

namespace tidegate {

/// Fills in one batch of triggers, a column at a time.
class TriggerMaker::Builder {
 public:
  Builder(const TriggerMaker& maker, const SourceBatch& batch, std::span<const Fired> fired)
      : maker_(maker),
        batch_(batch),
        fired_(fired),
        out_{maker.trigger_, batch.partition},
        origins_(fired.size()) {}

  TriggerBatch build(std::span<const std::string_view> ids) {
    add_events();
    add_names(ids);
    if (maker_.flaws_.can_doubt()) add_doubts();
    out_.lookups.reserve(maker_.lookups_.size());
    for (const Lookup& lookup : maker_.lookups_) add_lookup(lookup, out_.lookups.emplace_back());
    if (!maker_.fields_.empty()) add_fields();
    return std::move(out_);
  }

 private:
  std::size_t size() const { return fired_.size(); }

  void add_events() {
    out_.times.resize(size());
    out_.positions.resize(size());
    out_.expired.resize(size());
    out_.events.resize(size());
    const Frame* const frames = batch_.records.frames.data();
    std::size_t bytes = 0;
    for (std::size_t index = 0; index < size(); ++index) {
      const std::size_t row = fired_[index].row;
      out_.times[index] = batch_.times[row];
      out_.positions[index] = batch_.positions[row];
      out_.expired[index] = fired_[index].expired;
      origins_[index] = frames[row].text;
      bytes += origins_[index].size;
    }
    constexpr std::size_t usual_id = 16;
    char* const start = out_.bytes.room(bytes + (maker_.id_ ? 0 : usual_id * size()));
    if (maker_.has_placeholders_) return add_filled_events();
    const char* const text = batch_.records.bytes.data();
    char* at = start;
    Span* event = out_.events.data();
    for (const Span *origin = origins_.begin(), *end = origins_.end(); origin != end; ++origin) {
      if (end - origin > std::ptrdiff_t{prefetch_distance})
        prefetch_lines<3>(text + origin[prefetch_distance].offset);
      *event++ = {static_cast<std::uint32_t>(at - start), origin->size};
      at = copy_padded<64>(at, {text + origin->offset, origin->size});
    }
    out_.bytes.commit(at);
  }

  void add_doubts() {
    for (std::size_t index = 0; index < size(); ++index) {
      if (maker_.flaws_.is_doubted(batch_, fired_[index].row)) out_.marks_to_set(index).is_doubted = true;
    }
  }

  /// An event never shows Debezium's placeholder.
  void add_filled_events() {
    for (std::size_t index = 0; index < size(); ++index) {
      const std::string_view event = batch_.text(origins_[index]);
      const bool is_unfilled = holds_placeholder(event);
      out_.events[index] = is_unfilled ? out_.bytes.append(fill_object(event, "")) : out_.bytes.append(event);
      if (is_unfilled) origins_[index] = {};
      const std::string meanings =
          debezium::only_meanings(batch_.text(batch_.records.frames[fired_[index].row].envelope));
      if (meanings.empty()) continue;
      if (out_.meanings.empty()) out_.meanings = {size(), Span{}};
      out_.meanings[index] = out_.bytes.append(meanings);
    }
  }

  /// Most ids and keys stand in the event as they are, and so are not copied again.
  Buffer<Span> place(const Buffer<Span>& texts) {
    Buffer<Span> placed(size());
    const Span* const from = texts.data();
    const Span* origin = origins_.data();
    const Span* event = out_.events.data();
    Span* to = placed.data();
    for (const Fired& one : fired_) {
      const Span text = from[one.row];
      const std::uint32_t offset = text.offset - origin->offset;
      *to++ = offset < origin->size ? Span{event->offset + offset, text.size} : copy(text);
      ++origin;
      ++event;
    }
    return placed;
  }

  [[gnu::noinline]] Span copy(Span text) { return append_short(out_.bytes, batch_.text(text)); }

  void add_names(std::span<const std::string_view> ids) {
    if (ids.empty() && maker_.id_) {
      out_.ids = place(key_column(batch_, *maker_.id_).texts);
    } else {
      Bytes spare;
      out_.ids.resize(size());
      for (std::size_t index = 0; index < size(); ++index)
        out_.ids[index] =
            append_short(out_.bytes, ids.empty() ? maker_.id(batch_, fired_[index].row, spare) : ids[index]);
    }
    if (!batch_.slices.empty()) out_.slices = place(batch_.slices);
    if (!maker_.key_) {
      out_.keys = out_.ids;
      return;
    }
    const KeyColumn& key = key_column(batch_, *maker_.key_);
    out_.keys = place(key.texts);
    for (std::size_t index = 0; index < size(); ++index) {
      if (key.flags[fired_[index].row].is_null) out_.keys[index] = out_.ids[index];
    }
  }

  void add_fields() {
    out_.fields = {maker_.fields_.size(), size()};
    for (std::size_t column = 0; column < maker_.fields_.size(); ++column) {
      for (std::size_t index = 0; index < size(); ++index) {
        const Value value = batch_.records.value(maker_.fields_[column], fired_[index].row);
        if (maker_.has_placeholders_ && is_placeholder(value)) {
          out_.marks_to_set(index).is_doubted = true;
        } else {
          out_.fields.set(column, index, value);
        }
      }
    }
  }

  void add_lookup(const Lookup& lookup, LookupColumns& out) {
    const KeyColumn& key = key_column(batch_, lookup.key);
    out.keys = place(key.texts);
    out.hashes.resize(size());
    out.flags = {size(), {}};
    const bool may_read_own_log =
        lookup.has_upto || (lookup.own_shift && fired_.back().late_until != EventTime::min());
    std::uint64_t* const hashes = out.hashes.data();
    for (std::size_t index = 0, count = size(); index < count; ++index) {
      const std::size_t row = fired_[index].row;
      const KeyColumn::Flags flags = key.flags[row];
      hashes[index] = key.hashes[row];
      if (!flags.is_null && !flags.is_nested && !may_read_own_log) continue;
      const bool is_unusable =
          (flags.is_nested && lookup.shape.find_unusable(batch_.records, row) != nullptr) ||
          (flags.is_null && maker_.flaws_.is_flawed(batch_, lookup.key, row));
      out.flags[index] = {flags.is_null || is_unusable, is_unusable,
                          lookup.has_upto || (lookup.own_shift && fired_[index].late_until >
                                                                      out_.times[index] + *lookup.own_shift)};
    }
    if (!lookup.match) return;
    for (const Fired& one : fired_) {
      const std::size_t begin = out_.bytes.size();
      // No row has a suffix that is only the separator, so a null matches nothing.
      append_match(out_.bytes, lookup.match_number, batch_, *lookup.match, one.row);
      out.matches.push_back(out_.bytes.since(begin));
    }
  }

  const TriggerMaker& maker_;
  const SourceBatch& batch_;
  std::span<const Fired> fired_;
  TriggerBatch out_;
  Buffer<Span> origins_;  ///< Where each event was copied from. Empty if it was changed on the way.
};

TriggerMaker::TriggerMaker(const Topology& topology, std::size_t trigger, Expressions& expressions)
    : trigger_(trigger),
      has_placeholders_(topology.plan.sources[topology.plan.triggers[trigger].source].format ==
                        Format::debezium),
      where_(expressions.want_filter(topology.plan.triggers[trigger].where)),
      flaws_(topology.plan, topology.plan.triggers[trigger], expressions) {
  const TriggerPlan& plan = topology.plan.triggers[trigger];
  expressions.projection().wants_events = true;
  if (!plan.id.empty()) id_ = expressions.want_key({plan.id});
  if (!plan.key.empty()) key_ = expressions.want_key(plan.key);
  const TriggerProgram program(topology.plan, plan);
  for (const std::string& field : program.fields)
    fields_.push_back(want_meaning(topology.plan.sources[plan.source], field, expressions.projection()));
  for (const LookupPlan& planned : topology.lookups[trigger]) {
    const Need& first = topology.needs[planned.needs.front()];
    Lookup lookup{
        expressions.want_key(planned.key),
        KeyShape(first.plan->key, topology.plan.features[first.plan->feature].key, expressions.projection())};
    if (!first.plan->match.trigger_fields.empty())
      lookup.match = expressions.want_key(first.plan->match.trigger_fields);
    lookup.match_number = first.match;
    for (const std::uint32_t number : planned.needs) {
      const Need& need = topology.needs[number];
      lookup.has_upto |= need.plan->upto != Upto::instant;
      if (need.own_stream || need.own_stream_via_trigger)
        lookup.own_shift = std::min(lookup.own_shift.value_or(forever), need.plan->shift);
    }
    lookups_.push_back(std::move(lookup));
  }
}

std::string_view TriggerMaker::id(const SourceBatch& batch, std::size_t row, Bytes& spare) const {
  if (id_) return batch.text(key_column(batch, *id_).texts[row]);
  spare.clear();
  append_integer(spare, batch.partition);
  spare.append(':');
  append_integer(spare, batch.records.frames[row].position.value);
  return spare.view();
}

const std::string* TriggerMaker::find_unusable_key(const SourceBatch& batch, std::size_t row) const {
  for (auto lookup = lookups_.rbegin(); lookup != lookups_.rend(); ++lookup) {
    if (const std::string* name = lookup->shape.find_unusable(batch.records, row)) return name;
  }
  return nullptr;
}

TriggerBatch TriggerMaker::make(const SourceBatch& batch, std::span<const Fired> fired,
                                std::span<const std::string_view> ids) const {
  return Builder(*this, batch, fired).build(ids);
}

}  // namespace tidegate
