#include "actors/source/trigger_maker.hpp"

#include "base/json_text.hpp"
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
    out_.lookups.reserve(maker_.lookups_.size());
    for (const Lookup& lookup : maker_.lookups_) add_lookup(lookup, out_.lookups.emplace_back());
    return std::move(out_);
  }

 private:
  std::size_t size() const { return fired_.size(); }

  void add_events() {
    out_.times.resize(size());
    out_.positions.resize(size());
    out_.expired.resize(size());
    out_.events.resize(size());
    std::size_t bytes = 0;
    for (const Fired& one : fired_) bytes += batch_.records.frames[one.row].text.size;
    constexpr std::size_t usual_id = 16;
    out_.bytes.room(bytes + (maker_.id_ ? 0 : usual_id * size()));
    for (std::size_t index = 0; index < size(); ++index) {
      if (index + prefetch_distance < size()) {
        const std::string_view ahead =
            batch_.text(batch_.records.frames[fired_[index + prefetch_distance].row].text);
        prefetch_bytes(ahead.data(), std::min(ahead.size() + cache_line - 1, 4 * cache_line));
      }
      const Frame& frame = batch_.records.frames[fired_[index].row];
      out_.times[index] = batch_.times[fired_[index].row];
      out_.positions[index] = frame.position;
      out_.expired[index] = fired_[index].expired;
      const std::string_view event = batch_.text(frame.text);
      // An event never shows Debezium's placeholder.
      const bool is_unfilled = maker_.has_placeholders_ && holds_placeholder(event);
      out_.events[index] = is_unfilled ? out_.bytes.append(fill_object(event, "")) : out_.bytes.append(event);
      origins_[index] = is_unfilled ? Span{} : frame.text;
    }
  }

  /// Most ids and keys stand in the event as they are, and so are not copied again.
  Span place(std::size_t index, Span text) {
    const std::uint32_t offset = text.offset - origins_[index].offset;
    if (offset >= origins_[index].size) return append_short(out_.bytes, batch_.text(text));
    return {out_.events[index].offset + offset, text.size};
  }

  void add_names(std::span<const std::string_view> ids) {
    out_.ids.resize(size());
    out_.keys.resize(size());
    Bytes spare;
    for (std::size_t index = 0; index < size(); ++index) {
      const std::size_t row = fired_[index].row;
      if (ids.empty() && maker_.id_) {
        out_.ids[index] = place(index, key_column(batch_, *maker_.id_).texts[row]);
      } else {
        out_.ids[index] = append_short(out_.bytes, ids.empty() ? maker_.id(batch_, row, spare) : ids[index]);
      }
      out_.keys[index] = maker_.has_key(batch_, row)
                             ? place(index, key_column(batch_, *maker_.key_).texts[row])
                             : out_.ids[index];
      if (!batch_.slices.empty()) out_.slices.push_back(place(index, batch_.slices[row]));
    }
  }

  void add_lookup(const Lookup& lookup, LookupColumns& out) {
    const KeyColumn& key = key_column(batch_, lookup.key);
    out.hashes.resize(size());
    out.keys.resize(size());
    out.flags.resize(size());
    for (std::size_t index = 0; index < size(); ++index) {
      const auto [row, expired, late_until] = fired_[index];
      const bool is_unusable =
          key.flags[row].is_nested && lookup.shape.find_unusable(batch_.records, row) != nullptr;
      out.hashes[index] = key.hashes[row];
      out.keys[index] = place(index, key.texts[row]);
      out.flags[index] = {key.flags[row].is_null || is_unusable, is_unusable,
                          lookup.own_shift && late_until > out_.times[index] + *lookup.own_shift};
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
      where_(expressions.want_filter(topology.plan.triggers[trigger].where)) {
  const TriggerPlan& plan = topology.plan.triggers[trigger];
  expressions.projection().wants_events = true;
  if (!plan.id.empty()) id_ = expressions.want_key({plan.id});
  if (!plan.key.empty()) key_ = expressions.want_key(plan.key);
  for (const LookupPlan& planned : topology.lookups[trigger]) {
    std::vector<std::string> fields;
    fields.reserve(planned.key.size());
    for (const KeyPart& part : planned.key) fields.push_back(part.field);
    const Need& first = topology.needs[planned.needs.front()];
    Lookup lookup{
        expressions.want_key(fields),
        KeyShape(first.plan->key, topology.plan.features[first.plan->feature].key, expressions.projection())};
    if (!first.plan->match.trigger_fields.empty())
      lookup.match = expressions.want_key(first.plan->match.trigger_fields);
    lookup.match_number = first.match;
    for (const std::uint32_t number : planned.needs) {
      const Need& need = topology.needs[number];
      if (need.own_stream) lookup.own_shift = std::min(lookup.own_shift.value_or(forever), need.plan->shift);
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
