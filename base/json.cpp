#include "base/json.hpp"

#include <fmt/core.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <cmath>
#include <utility>

#include "base/failure.hpp"
#include "base/json_text.hpp"
#include "base/parse_exactly.hpp"
#include "base/utf8.hpp"

namespace tidegate {

/// Makes a value from the events of RapidJSON's parser, which stops when a handler returns false.
class Json::TreeBuilder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, TreeBuilder> {
 public:
  Json take_root() { return std::move(root_); }

  bool Null() { return place(Json()); }
  bool Bool(bool flag) { return place(flag); }
  bool RawNumber(const char* digits, rapidjson::SizeType size, bool /*copy*/) {
    return place(Json(Kind::number, {digits, size}));
  }
  /// RapidJSON's own check of UTF-8 would let an escaped half of a surrogate pair through.
  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    return is_utf8({text, size}) && place(std::string_view(text, size));
  }
  bool Key(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    open_.back().add({text, size}, Json());
    return is_utf8({text, size});
  }
  bool StartObject() { return open(object()); }
  bool StartArray() { return open(array()); }
  bool EndObject(rapidjson::SizeType /*members*/) { return close(); }
  bool EndArray(rapidjson::SizeType /*items*/) { return close(); }

 private:
  bool open(Json container) {
    open_.push_back(std::move(container));
    return open_.size() <= max_depth;
  }

  bool close() {
    Json container = std::move(open_.back());
    open_.pop_back();
    return place(std::move(container));
  }

  bool place(Json value) {
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (open_.back().is_object()) {
      open_.back().members_.back().value = std::move(value);
    } else {
      open_.back().push_back(std::move(value));
    }
    return true;
  }

  std::vector<Json> open_;  ///< The arrays and objects that have begun and not ended, outermost first.
  Json root_;
};

/// Prints a value with RapidJSON's writer. Strings are handed to it already escaped, so that they read the
/// same as in decisions: RapidJSON spells control characters differently, and copies invalid UTF-8.
class Json::Printer {
 public:
  std::string text() const { return {buffer_.GetString(), buffer_.GetSize()}; }

  void print(const Json& value) {
    switch (value.kind_) {
      case Kind::null:
        writer_.Null();
        break;
      case Kind::boolean:
      case Kind::number:
      case Kind::raw:
        print_token(value.text_);
        break;
      case Kind::string:
        print_token(json_string(value.text_));
        break;
      case Kind::array:
        writer_.StartArray();
        for (const Json& item : value.items_) print(item);
        writer_.EndArray();
        break;
      case Kind::object:
        writer_.StartObject();
        for (const Member& member : value.members_) {
          print_token(json_string(member.name));
          print(member.value);
        }
        writer_.EndObject();
        break;
    }
  }

 private:
  /// The writer only places the comma or colon, since it asserts that raw text holds no zero byte. It looks
  /// at the type only to assert that a member's name is a string.
  void print_token(std::string_view json) {
    writer_.RawValue("", 0, rapidjson::kStringType);
    json.copy(buffer_.Push(json.size()), json.size());
  }

  rapidjson::StringBuffer buffer_;
  rapidjson::Writer<rapidjson::StringBuffer> writer_{buffer_};
};

Json::Json() = default;
Json::Json(Kind kind, std::string text) : kind_(kind), text_(std::move(text)) {}
Json::Json(const Json&) = default;
Json::Json(Json&&) noexcept = default;
Json& Json::operator=(const Json&) = default;
Json& Json::operator=(Json&&) noexcept = default;
Json::~Json() = default;

Json Json::object() {
  return {Kind::object, {}};
}

Json Json::object(std::initializer_list<Member> members) {
  Json result = object();
  result.members_ = members;
  return result;
}

Json Json::array() {
  return {Kind::array, {}};
}

Json Json::string_or_null(std::string_view text) {
  return text.empty() ? Json() : Json(text);
}

Json Json::shortest(double number) {
  if (!std::isfinite(number)) return {};
  Bytes digits;
  append_double(digits, number);
  return {Kind::number, std::string(digits.view())};
}

Json Json::fixed(double number, int decimals) {
  if (!std::isfinite(number)) return {};
  return {Kind::number, fmt::format("{:.{}f}", number, decimals)};
}

Json Json::raw(std::string_view json) {
  return json.empty() ? Json() : Json(Kind::raw, std::string(json));
}

std::optional<Json> Json::parse(std::string_view text) {
  rapidjson::MemoryStream input(text.data(), text.size());
  TreeBuilder builder;
  const bool failed =
      rapidjson::Reader().Parse<rapidjson::kParseNumbersAsStringsFlag>(input, builder).IsError();
  // RapidJSON takes a zero byte for the end of the text.
  if (failed || input.Tell() != text.size()) return std::nullopt;
  return builder.take_root();
}

Json& Json::add(std::string_view name, Json value) {
  ensure(kind_ == Kind::object, "only a JSON object has members");
  members_.emplace_back(name, std::move(value));
  return *this;
}

Json& Json::push_back(Json item) {
  ensure(kind_ == Kind::array, "only a JSON array has items");
  items_.push_back(std::move(item));
  return *this;
}

std::string Json::dump() const {
  Printer printer;
  printer.print(*this);
  return printer.text();
}

const Json& Json::operator[](std::string_view name) const {
  static const Json absent;
  for (auto member = members_.rbegin(); member != members_.rend(); ++member) {
    if (member->name == name) return member->value;
  }
  return absent;
}

std::span<const Json::Member> Json::members() const {
  return members_;
}

std::span<const Json> Json::items() const {
  return items_;
}

std::optional<std::int64_t> Json::integer() const {
  return kind_ == Kind::number ? parse_exactly<std::int64_t>(text_) : std::nullopt;
}

}  // namespace tidegate
