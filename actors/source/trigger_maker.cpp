#include "actors/source/trigger_maker.hpp"

#include <bit>

#include "actors/source/prefetch_room.hpp"

namespace tidegate {

TriggerMaker::TriggerMaker(const Topology& topology, std::size_t trigger, FieldReader& fields)
    : where_(topology.plan.triggers[trigger].where, fields),
      id_(fields.want(topology.plan.triggers[trigger].id)),
      key_(fields.want_all(topology.plan.triggers[trigger].key)) {
  for (const Need& need : topology.needs) {
    if (need.trigger != trigger) continue;
    needs_.push_back({want_key(fields, need.plan->slice, need.plan->key),
                      fields.want_all(need.plan->match.trigger_fields), &need,
                      KeyShape(need.plan->key, topology.plan.features[need.plan->feature].key, fields)});
  }
}

std::string_view TriggerMaker::id(const FieldReader& fields, std::size_t partition, Position position) {
  if (id_ != FieldId::none) return key_text_of(fields, id_, id_text_);
  id_text_.clear();
  append_integer(id_text_, static_cast<std::int64_t>(partition));
  id_text_.append(':');
  append_integer(id_text_, position.value);
  return id_text_.view();
}

std::string_view TriggerMaker::key(const FieldReader& fields, std::string_view id) {
  if (key_.empty() || !read_key(fields, key_, key_text_, hashed_key_)) hashed_key_ = id;
  key_hash_ = hash_text(hashed_key_);
  return hashed_key_;
}

const std::string* TriggerMaker::append(Trigger trigger, std::string_view id, std::string_view key,
                                        std::string_view event, const FieldReader& fields,
                                        TriggerBatch& batch, EventTime late_until) const {
  Bytes& out = batch.bytes;
  const Span copied = out.append(event);
  prefetch_room(out.data() + out.size());
  prefetch_room(batch.triggers.data() + batch.triggers.size());
  prefetch_room(batch.lookups.data() + batch.lookups.size());
  // Most ids and keys stand in the event as they are.
  const auto place = [&](std::string_view text) {
    const std::size_t offset =
        std::bit_cast<std::uintptr_t>(text.data()) - std::bit_cast<std::uintptr_t>(event.data());
    if (offset >= event.size()) return append_short(out, text);
    return Span::between(copied.offset + offset, copied.offset + offset + text.size());
  };
  Trigger& added = batch.triggers.emplace_back();
  added.time = trigger.time;
  added.position = trigger.position;
  added.expired = trigger.expired;
  added.event = copied;
  added.id = place(id);
  added.key = key.data() == id.data() ? added.id : place(key);
  const std::string* unusable = nullptr;
  for (const NeedFields& need : needs_) {
    Lookup& lookup = batch.lookups.emplace_back();
    std::string_view text;
    lookup.null_key = !read_key(fields, need.key, lookup_text_, text);
    if (const std::string* name = need.shape.find_unusable(fields)) {
      lookup.null_key = lookup.unusable_key = true;
      unusable = name;
    }
    lookup.reads_own_log = need.need->own_stream && late_until > trigger.time + need.need->plan->shift;
    lookup.key = place(text);
    const bool is_hashed = text.data() == hashed_key_.data() && text.size() == hashed_key_.size();
    lookup.hash = is_hashed && key.data() == text.data() ? key_hash_ : hash_text(text);
    const std::size_t begin = out.size();
    // No row has a suffix that is only the separator, so a null matches nothing.
    if (!need.match.empty() && !append_match(out, need.need->match, fields, need.match))
      out.truncate(begin + 1);
    lookup.match = out.since(begin);
  }
  return unusable;
}

}  // namespace tidegate
