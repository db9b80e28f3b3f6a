#include "actors/source/trigger_maker.hpp"

namespace tidegate {

TriggerMaker::TriggerMaker(const Topology& topology, std::size_t trigger, FieldReader& fields)
    : where_(topology.plan.triggers[trigger].where, fields),
      id_(fields.want(topology.plan.triggers[trigger].id)),
      key_(fields.want_all(topology.plan.triggers[trigger].key)) {
  for (const Need& need : topology.needs) {
    if (need.trigger != trigger) continue;
    needs_.push_back({want_key(fields, need.plan->slice, need.plan->key),
                      fields.want_all(need.plan->match.trigger_fields), need.match});
  }
}

std::string_view TriggerMaker::id(const FieldReader& fields, std::size_t partition, Position position) {
  id_text_.clear();
  if (id_ != FieldId::none) {
    append_key_text(id_text_, fields[id_]);
  } else {
    append_integer(id_text_, static_cast<std::int64_t>(partition));
    id_text_.append(':');
    append_integer(id_text_, position.value);
  }
  return id_text_.view();
}

std::string_view TriggerMaker::key(const FieldReader& fields, std::string_view id) {
  key_text_.clear();
  return !key_.empty() && append_key(key_text_, fields, key_) ? key_text_.view() : id;
}

void TriggerMaker::append(Trigger trigger, std::string_view id, std::string_view key, std::string_view event,
                          const FieldReader& fields, TriggerBatch& batch) const {
  Bytes& out = batch.bytes;
  trigger.id = out.append(id);
  trigger.key = key.data() == id.data() ? trigger.id : out.append(key);
  trigger.event = out.append(event);
  batch.triggers.push_back(trigger);
  for (const NeedFields& need : needs_) {
    Lookup lookup;
    std::size_t begin = out.size();
    lookup.null_key = !append_key(out, fields, need.key);
    lookup.key = out.since(begin);
    lookup.hash = hash_text(out[lookup.key]);
    begin = out.size();
    // No row has a suffix that is only the separator, so a null matches nothing.
    if (!need.match.empty() && !append_match(out, need.match_index, fields, need.match))
      out.truncate(begin + 1);
    lookup.match = out.since(begin);
    batch.lookups.push_back(lookup);
  }
}

}  // namespace tidegate
