#include "actors/output/published_marks.hpp"

#include <algorithm>

#include "base/field_reader.hpp"
#include "base/keys.hpp"
#include "base/time_text.hpp"
#include "formats/published_key.hpp"

namespace tidegate {

bool PublishedMarks::recover_line(const Bytes& line, PublishedRows* rows) {
  static thread_local FieldReader fields;
  static const TimeReader times({});
  const FieldId op = fields.want("op"), key = fields.want("key"), slice = fields.want("slice");
  const FieldId time = fields.want("time"), watermark = fields.want("$watermark"),
                repair = fields.want("repair");
  if (fields.read(line.view()) != nullptr) return false;
  if (!fields[watermark].empty()) return true;
  if (rows != nullptr) {
    const std::optional<PublishedPlace> place = rows->read(line.view());
    if (place) of(place->slice, place->repair) = {place->time, place->key, !place->is_retraction};
    return place.has_value();
  }
  const auto at = times.read(scalar_text(fields[time]));
  if (!at || fields[key].empty()) return false;
  const std::string name(scalar_text(fields[slice]));
  const std::string prefix = fields[slice].empty() ? "" : name + key_separator;
  of(name, fields[repair]) = {*at, prefix + key_of_published(fields[key]), fields[op] != R"("-U")"};
  return true;
}

EventTime PublishedMarks::latest() const {
  EventTime time;
  for (const auto& [slice, mark] : marks_) time = std::max(time, mark.time);
  return time;
}

void PublishedMarks::pack(Packer& out) const {
  for (const auto& [slice, mark] : marks_) out.text(slice).time(mark.time).text(mark.key).flag(mark.whole);
}

PublishedMarks PublishedMarks::unpack(Unpacker& in) {
  PublishedMarks marks;
  while (!in.done()) {
    Mark& mark = marks.of(in.text());
    mark = {in.event_time(), std::string(in.text()), in.flag()};
  }
  return marks;
}

}  // namespace tidegate
