#include "base/field_reader.hpp"

#include <simdjson.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/json_text.hpp"
#include "base/keys.hpp"
#include "base/record_layout.hpp"
#include "base/trim.hpp"

namespace tidegate {
namespace {

namespace ondemand = simdjson::ondemand;

static_assert(Bytes::padding >= simdjson::SIMDJSON_PADDING);

constexpr const char* malformed = "not valid JSON";

}  // namespace

/// Visits every value, since simdjson checks only what is visited and records are copied to outputs.
class FieldReader::Parser {
 public:
  std::vector<std::string> paths{""};
  std::vector<std::string> ignored_by_digest;
  bool has_dotted_paths = false;
  std::size_t depth_limit = max_depth;
  bool digests = false;
  std::uint64_t digest = 0;

  std::vector<RecordLayout> layouts;  ///< The layouts of recent records, the one that matched last first.
  bool fitted = false;                ///< The last record matched `layouts.front()`.

  bool has_escapes() const { return has_escapes_; }

  /// Parses a record that matches no known layout, and may remember its layout.
  [[gnu::noinline]] const char* parse_and_learn(std::string_view json, std::string_view* values) {
    // Where records all differ, learning each would only add to the cost.
    constexpr std::size_t max_layouts = 4;
    constexpr std::size_t misses_per_lesson = 64;
    learning_ = !digests && (layouts.size() < max_layouts || ++misses_ % misses_per_lesson == 0);
    scalars_.clear();
    const char* fault = record(json, values);
    if (fault != nullptr || !learning_ || has_escapes_) return fault;
    if (layouts.size() == max_layouts) layouts.pop_back();
    layouts.emplace(layouts.begin(), json, scalars_);
    return nullptr;
  }

 private:
  const char* record(std::string_view json, std::string_view* values) {
    values_ = values;
    end_ = json.data() + json.size();
    has_escapes_ = json.find('\\') != std::string_view::npos;
    digest = 0;
    prefix_.clear();
    ondemand::document document;
    if (const auto error =
            simdjson_.iterate(json.data(), json.size(), json.size() + Bytes::padding).get(document)) {
      return error == simdjson::UTF8_ERROR ? "not valid UTF-8" : malformed;
    }
    ondemand::object root;
    if (const auto error = document.get_object().get(root)) {
      return error == simdjson::INCORRECT_TYPE ? "not a JSON object" : malformed;
    }
    if (const char* fault = members(root, 1, true)) return fault;
    return document.current_location().error() == simdjson::OUT_OF_BOUNDS ? nullptr
                                                                          : "text after the JSON object";
  }

  const char* members(ondemand::object& object, std::size_t depth, bool addressable) {
    for (auto member : object) {
      ondemand::field field;
      if (std::move(member).get(field) != simdjson::SUCCESS) return malformed;
      std::string_view name;
      if (!has_escapes_) {
        // The name ends at the last quote before the value.
        const char* const begin = field.key().raw();
        const char* end = field.value().raw_json_token().data() - 1;
        while (*end != '"') --end;
        name = {begin, static_cast<std::size_t>(end - begin)};
      } else if (field.unescaped_key().get(name) != simdjson::SUCCESS) {
        return malformed;
      }
      const std::size_t outer = prefix_.size();
      const bool nested = depth > 1 && addressable;
      if (nested) name = prefix_.append(name);
      const std::size_t wanted = addressable ? find(name) : 0;
      std::string_view text = field.value().raw_json_token();
      if (text.empty()) return malformed;
      if (text.front() == '{' || text.front() == '[') {
        if (depth == 1) prefix_ = name;
        if (const char* fault = composite(field.value(), text, depth, addressable)) return fault;
        if (wanted != 0) text = whole(text);
        // A layout can extract only scalars.
        learning_ = learning_ && wanted == 0;
      } else {
        if (!scalar(field.value(), text)) return malformed;
        if (learning_) scalars_.push_back({text, wanted});
        if (text.front() == 'n') text = {};
        if (digests && addressable && !text.empty()) add_to_digest(name, text);
      }
      if (wanted != 0) values_[wanted] = text;
      if (prefix_.size() != outer) prefix_.resize(outer);
    }
    return nullptr;
  }

  /// `prefix_` holds the value's path.
  [[gnu::noinline]] const char* composite(ondemand::value& value, std::string_view token, std::size_t depth,
                                          bool addressable) {
    if (depth >= depth_limit) return "nested more than 128 deep";
    if (token.front() == '{') {
      ondemand::object object;
      if (value.get_object().get(object) != simdjson::SUCCESS) return malformed;
      prefix_ += '.';
      return members(object, depth + 1, addressable && (has_dotted_paths || digests));
    }
    ondemand::array array;
    if (value.get_array().get(array) != simdjson::SUCCESS) return malformed;
    for (auto element : array) {
      ondemand::value item;
      if (element.get(item) != simdjson::SUCCESS) return malformed;
      std::string_view text = item.raw_json_token();
      // If a list is not closed, simdjson takes a comma that lies behind the record for the list's own.
      if (text.empty() || text.data() >= end_) return malformed;
      if (text.front() == '{' || text.front() == '[') {
        if (const char* fault = composite(item, text, depth + 1, false)) return fault;
      } else if (!scalar(item, text)) {
        return malformed;
      } else if (learning_) {
        scalars_.push_back({text});
      }
    }
    if (digests && addressable) add_to_digest(prefix_, whole(token));
    return nullptr;
  }

  bool scalar(ondemand::value& value, std::string_view& text) const {
    text = trimmed(text, " \t\r\n");
    // simdjson takes a string that is left unread, and has a colon after it, for a name.
    if (text.front() == '"')
      return (has_escapes_ ? value.get_string().error() : value.get_raw_json_string().error()) ==
             simdjson::SUCCESS;
    return is_json_number(text) || text == "null" || text == "true" || text == "false";
  }

  std::string_view whole(std::string_view token) const {
    const std::string_view rest{token.data(), static_cast<std::size_t>(end_ - token.data())};
    return rest.substr(0, value_length(rest));
  }

  std::size_t find(std::string_view path) const {
    for (std::size_t index = paths.size() - 1; index > 0; --index) {
      if (paths[index].size() == path.size() && paths[index][0] == path[0] && paths[index] == path)
        return index;
    }
    return 0;
  }

  void add_to_digest(std::string_view path, std::string_view json) {
    if (std::find(ignored_by_digest.begin(), ignored_by_digest.end(), path) != ignored_by_digest.end())
      return;
    leaf_.clear();
    leaf_.append(path);
    leaf_.append(key_separator);
    append_key_text(leaf_, json);
    digest += hash_text(leaf_.view());
  }

  ondemand::parser simdjson_;
  std::string_view* values_ = nullptr;
  const char* end_ = nullptr;
  bool has_escapes_ = false;
  std::string prefix_;
  Bytes leaf_;
  bool learning_ = false;
  std::size_t misses_ = 0;
  std::vector<RecordLayout::Scalar> scalars_;
};

FieldReader::FieldReader(Origin origin) : parser_(std::make_unique<Parser>()), values_(1) {
  if (origin == Origin::own) parser_->depth_limit *= 2;
}
FieldReader::FieldReader(FieldReader&&) noexcept = default;
FieldReader& FieldReader::operator=(FieldReader&&) noexcept = default;
FieldReader::~FieldReader() = default;

FieldId FieldReader::want(std::string_view path) {
  auto& paths = parser_->paths;
  const auto index = std::find(paths.begin(), paths.end(), path) - paths.begin();
  if (static_cast<std::size_t>(index) == paths.size()) {
    paths.emplace_back(path);
    values_.emplace_back();
    parser_->layouts.clear();
    if (path.find('.') != std::string_view::npos) parser_->has_dotted_paths = true;
  }
  return static_cast<FieldId>(index);
}

std::vector<FieldId> FieldReader::want_all(const std::vector<std::string>& paths) {
  std::vector<FieldId> fields;
  fields.reserve(paths.size());
  for (const auto& path : paths) fields.push_back(want(path));
  return fields;
}

void FieldReader::want_digest(std::vector<std::string> ignored) {
  parser_->digests = true;
  parser_->layouts.clear();
  parser_->ignored_by_digest = std::move(ignored);
}

const char* FieldReader::read(std::string_view json) {
  const auto clear = [&] { std::fill(values_.begin(), values_.end(), std::string_view{}); };
  std::vector<RecordLayout>& layouts = parser_->layouts;
  has_escapes_ = false;
  // The layout that the last record had sets the same fields again, so the others are still null.
  if (std::exchange(parser_->fitted, false) && !layouts.empty() &&
      layouts.front().read(json, values_.data())) {
    parser_->fitted = true;
    return nullptr;
  }
  for (auto layout = layouts.begin(); layout != layouts.end(); ++layout) {
    clear();
    if (!layout->read(json, values_.data())) continue;
    std::rotate(layouts.begin(), layout, layout + 1);
    parser_->fitted = true;
    return nullptr;
  }
  clear();
  const char* fault = json.empty() ? malformed : parser_->parse_and_learn(json, values_.data());
  has_escapes_ = parser_->has_escapes();
  if (fault != nullptr) clear();
  return fault;
}

const RecordLayout* FieldReader::layout() const {
  return parser_->fitted && !parser_->layouts.empty() ? &parser_->layouts.front() : nullptr;
}

std::uint64_t FieldReader::digest() const {
  return parser_->digest;
}

std::size_t value_length(std::string_view json) {
  std::size_t depth = 0;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char byte = json[at];
    if (byte == '"') {
      for (++at; json[at] != '"'; ++at) at += json[at] == '\\' ? 1 : 0;
      if (depth == 0) return at + 1;
    } else if (byte == '{' || byte == '[') {
      ++depth;
    } else if (depth == 0 && (byte == ',' || byte == '}' || byte == ']' || byte <= ' ')) {
      return at;
    } else if ((byte == '}' || byte == ']') && --depth == 0) {
      return at + 1;
    }
  }
  return json.size();
}

}  // namespace tidegate
