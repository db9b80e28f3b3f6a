#pragma once

#include <string>
#include <string_view>

#include "base/field_reader.hpp"
#include "base/json_text.hpp"
#include "base/time_text.hpp"

namespace tidegate {

/// Tells which window a published line, or its flat row, is of. One thread uses it at a time.
class WindowIdentity {
 public:
  /// Empty for anything else. `Bytes::padding` bytes past the JSON must be readable.
  std::string of(std::string_view json) {
    if (fields_.read(json) != nullptr) return {};
    const std::optional<EventTime> time = times_.read(scalar_text(fields_[time_]));
    // A flat row has a key of several fields as the text of its JSON.
    const auto text = [&](FieldId field) {
      return fields_[field].starts_with('"') ? unquote(fields_[field]) : std::string(fields_[field]);
    };
    return time ? std::to_string(time->nanos) + json_string(text(slice_)) + text(key_) : "";
  }

 private:
  TimeReader times_{{}};
  FieldReader fields_;
  FieldId key_ = fields_.want("key");
  FieldId slice_ = fields_.want("slice");
  FieldId time_ = fields_.want("time");
};

}  // namespace tidegate
