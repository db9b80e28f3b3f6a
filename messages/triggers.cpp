#include "messages/triggers.hpp"

namespace tidegate {

std::string TriggerBatch::event_with_meanings(std::size_t row) const {
  std::string text(event(row));
  if (has_meanings(row)) text.append(1, '\0').append(bytes[meanings[row]]);
  return text;
}

TriggerBatch TriggerBatch::take(SelectionView rows) const {
  TriggerBatch taken{trigger, partition, read_at};
  taken.paused = paused;
  const auto take_values = [&]<class Item>(const Buffer<Item>& from) {
    return from.empty() ? Buffer<Item>() : gather(from, rows);
  };
  const auto take_texts = [&](const Buffer<Span>& from) {
    Buffer<Span> to = take_values(from);
    for (Span& span : to) span = taken.bytes.append(bytes[span]);
    return to;
  };
  taken.times = take_values(times);
  taken.positions = take_values(positions);
  taken.expired = take_values(expired);
  taken.marks = take_values(marks);
  taken.fields = {fields.columns.size(), rows.size()};
  for (std::size_t column = 0; column < fields.columns.size(); ++column) {
    for (std::size_t row = 0; row < rows.size(); ++row)
      taken.fields.set(column, row, fields.value(column, rows[row]));
  }
  taken.ids = take_texts(ids);
  taken.keys = take_texts(keys);
  taken.events = take_texts(events);
  taken.slices = take_texts(slices);
  taken.meanings = take_texts(meanings);
  taken.lookups.reserve(lookups.size());
  for (const LookupColumns& lookup : lookups) {
    taken.lookups.push_back({take_values(lookup.hashes), take_texts(lookup.keys), take_values(lookup.flags),
                             take_texts(lookup.matches)});
  }
  return taken;
}

}  // namespace tidegate
