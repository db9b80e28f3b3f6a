#pragma once

#include <algorithm>
#include <vector>

#include "messages/field_reader.hpp"
#include "messages/json_text.hpp"
#include "messages/keys.hpp"
#include "messages/plan.hpp"

// Small pieces that both rows and triggers take from a record.
namespace tidegate {

/// Appends the fields' key texts, joined. Returns false, having appended some, if one is null.
inline bool append_key(Bytes& out, const FieldReader& record, const std::vector<FieldId>& fields) {
  for (const FieldId& field : fields) {
    if (record[field].empty()) return false;
    if (&field != fields.data()) out.append(key_separator);
    append_key_text(out, record[field]);
  }
  return true;
}

/// Appends the suffix for a feature's `match` number `index`. Returns false if a field is null.
inline bool append_match(Bytes& out, std::size_t index, const FieldReader& record,
                         const std::vector<FieldId>& fields) {
  out.append(match_separator);
  append_integer(out, static_cast<std::int64_t>(index));
  out.append(key_separator);
  return append_key(out, record, fields);
}

/// The fields of a key, after its slice's if it has one.
inline std::vector<FieldId> want_key(FieldReader& record, const std::string& slice,
                                     const std::vector<std::string>& key) {
  std::vector<FieldId> fields = record.want_all(key);
  if (!slice.empty()) fields.insert(fields.begin(), record.want(slice));
  return fields;
}

/// A `where`. The conditions must outlive it.
class Filter {
 public:
  Filter(const std::vector<Condition>& conditions, FieldReader& record) : conditions_(&conditions) {
    for (const Condition& condition : conditions) fields_.push_back(record.want(condition.field));
  }

  bool passes(const FieldReader& record) {
    for (std::size_t index = 0; index < fields_.size(); ++index) {
      if (record[fields_[index]].empty()) return false;
      text_.clear();
      append_key_text(text_, record[fields_[index]]);
      const auto& allowed = (*conditions_)[index].any_of;
      if (std::find(allowed.begin(), allowed.end(), text_.view()) == allowed.end()) return false;
    }
    return true;
  }

 private:
  const std::vector<Condition>* conditions_;
  std::vector<FieldId> fields_;
  Bytes text_;
};

/// Gives a new batch its likely share of a chunk, so that it seldom has to grow.
template <class Item>
void reserve_share(std::vector<Item>& items, Bytes& bytes, std::size_t share, std::size_t bytes_each) {
  constexpr std::size_t most_bytes_each = 512;
  items.reserve(share);
  bytes.room(share * std::min(bytes_each, most_bytes_each));
}

}  // namespace tidegate
