#pragma once

#include <algorithm>
#include <vector>

#include "base/fast_text.hpp"
#include "base/field_reader.hpp"
#include "base/json_text.hpp"
#include "base/keys.hpp"
#include "plan/plan.hpp"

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

/// The key text of a field that is not null. It is a part of the record if it can be, and else of `spare`.
inline std::string_view key_text_of(const FieldReader& record, FieldId field, Bytes& spare) {
  const std::string_view json = record[field];
  if (json.front() == '"' && !record.has_escapes()) return {json.data() + 1, json.size() - 2};
  spare.clear();
  append_key_text(spare, json);
  return spare.view();
}

/// The same for a whole key. Returns false, with its parts up to there, if one is null.
inline bool read_key(const FieldReader& record, const std::vector<FieldId>& fields, Bytes& spare,
                     std::string_view& key) {
  if (fields.size() == 1 && !record[fields.front()].empty()) {
    key = key_text_of(record, fields.front(), spare);
    return true;
  }
  spare.clear();
  const bool whole = append_key(spare, record, fields);
  key = spare.view();
  return whole;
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

/// Finds a key that is an object or a list. No other record is likely to spell it alike, so its look-ups
/// would miss in silence.
class KeyShape {
 public:
  /// `names` must outlive it. They stand for the fields of `key`, a feature's or a source's.
  KeyShape(const std::vector<std::string>& names, const std::vector<std::string>& key, FieldReader& record)
      : names_(&names),
        fields_(record.want_all(names)),
        is_published_(key == std::vector<std::string>{"key"}) {}

  /// The name of such a field, or null.
  const std::string* find_unusable(const FieldReader& record) const {
    for (std::size_t part = 0; part < fields_.size(); ++part) {
      const std::string_view json = record[fields_[part]];
      if (json.starts_with('{') || (json.starts_with('[') && !is_published_)) return &(*names_)[part];
    }
    return nullptr;
  }

  static std::string describe(const std::string& name) {
    return "the key `" + name + "` is an object or a list; name a field that has one value, as in `key = \"" +
           name + ".id\"`";
  }

 private:
  const std::vector<std::string>* names_;
  std::vector<FieldId> fields_;
  bool is_published_;  ///< A published key of several fields is a list of texts.
};

/// A `where`. The conditions must outlive it.
class Filter {
 public:
  Filter(const std::vector<Condition>& conditions, FieldReader& record) : conditions_(&conditions) {
    for (const Condition& condition : conditions) fields_.push_back(record.want(condition.field));
  }

  bool passes(const FieldReader& record) {
    for (std::size_t index = 0; index < fields_.size(); ++index) {
      if (record[fields_[index]].empty()) return false;
      const std::string_view text = key_text_of(record, fields_[index], text_);
      const auto& allowed = (*conditions_)[index].any_of;
      if (std::find(allowed.begin(), allowed.end(), text) == allowed.end()) return false;
    }
    has_matched_ = !fields_.empty();
    return true;
  }
  /// Whether it has conditions, and a record has met them.
  bool has_matched() const { return has_matched_; }

 private:
  bool has_matched_ = false;
  const std::vector<Condition>* conditions_;
  std::vector<FieldId> fields_;
  Bytes text_;
};

/// Gives a new batch its likely share of a chunk, so that it seldom has to grow.
template <class Item>
void reserve_share(std::vector<Item>& items, Bytes& bytes, std::size_t share, std::size_t bytes_each) {
  constexpr std::size_t max_bytes_each = 512;
  items.reserve(share);
  bytes.room(share * std::min(bytes_each, max_bytes_each));
}

}  // namespace tidegate
