#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tidegate {

/// A JSON value in memory, for reports, settings files and the answers of servers. It allocates for every
/// value, so code that runs for each record uses FieldReader and `json_text.hpp` instead.
///
/// Members keep their order, and numbers their digits. Reading never throws: a value that is absent or of
/// another kind reads as null or empty, so that look-ups can be chained.
///
///     Json::object({{"name", name}, {"tasks", Json::array(tasks)}, {"lag", Json::fixed(lag, 3)}}).dump()
///     Json::parse(body).value_or(Json())["error"]["message"].string()
class Json {
 public:
  struct Member;
  /// `parse` refuses more levels than this, which bounds the recursion of whatever walks the result.
  static constexpr std::size_t max_depth = 256;

  Json();
  Json(std::nullptr_t) : Json() {}
  Json(std::string_view text) : Json(Kind::string, std::string(text)) {}
  Json(const char* text) : Json(Kind::string, text) {}
  Json(std::string text) : Json(Kind::string, std::move(text)) {}
  /// A template, so that no pointer converts to it.
  template <std::same_as<bool> Bool>
  Json(Bool flag) : Json(Kind::boolean, flag ? "true" : "false") {}
  template <std::integral Integer>
    requires(!std::same_as<Integer, bool> && !std::same_as<Integer, char>)
  Json(Integer number) : Json(Kind::number, std::to_string(number)) {}
  /// The shortest text that reads back as the same number; null if it is not finite.
  template <std::same_as<double> Double>
  Json(Double number) : Json(shortest(number)) {}
  /// Null if there is no value.
  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}

  Json(const Json&);
  Json(Json&&) noexcept;
  Json& operator=(const Json&);
  Json& operator=(Json&&) noexcept;
  ~Json();

  static Json object();
  static Json object(std::initializer_list<Member> members);
  /// An object of the (name, value) pairs of a map or another range.
  template <class Pairs>
  static Json object_of(const Pairs& pairs) {
    Json result = object();
    for (const auto& [name, value] : pairs) result.add(name, value);
    return result;
  }
  static Json array();
  /// An array of `convert(item)` for each item of a range.
  template <class Range, class Convert = std::identity>
  static Json array(const Range& items, const Convert& convert = {}) {
    Json result = array();
    for (const auto& item : items) result.push_back(convert(item));
    return result;
  }
  /// Null for the empty text.
  static Json string_or_null(std::string_view text);
  /// A number with exactly this many decimals; null if it is not finite.
  static Json fixed(double number, int decimals);
  /// Text that is valid JSON already, such as a user's record. It is written as it is, without a check, and
  /// cannot be looked into. The empty text gives null.
  static Json raw(std::string_view json);

  /// Returns nothing unless all of `text` is one valid value in UTF-8, at most `max_depth` deep, and with no
  /// number beyond about 1e308.
  static std::optional<Json> parse(std::string_view text);

  /// Appends a member to an object, even if it has one of that name. Throws a Failure for any other kind.
  Json& add(std::string_view name, Json value);
  /// Appends an item to an array. Throws a Failure for any other kind.
  Json& push_back(Json item);

  /// The value on one line, without spaces. Strings and names are escaped as by `json_string`.
  std::string dump() const;

  bool is_null() const { return kind_ == Kind::null; }
  bool is_string() const { return kind_ == Kind::string; }
  bool is_object() const { return kind_ == Kind::object; }

  /// An object's last member of this name. Like the next two, the result lives as long as this value.
  const Json& operator[](std::string_view name) const;
  std::span<const Member> members() const;
  std::span<const Json> items() const;
  /// A string's characters, without quotes or escapes.
  std::string string() const { return is_string() ? text_ : std::string(); }
  /// A number that is written without a fraction or an exponent, and fits.
  std::optional<std::int64_t> integer() const;

 private:
  enum class Kind : std::uint8_t { null, boolean, number, string, raw, array, object };
  class TreeBuilder;
  class Printer;

  Json(Kind kind, std::string text);
  static Json shortest(double number);

  Kind kind_ = Kind::null;
  std::string text_;  ///< A string's characters, or the JSON text of a boolean, a number or a raw value.
  std::vector<Json> items_;
  std::vector<Member> members_;
};

struct Json::Member {
  Member(std::string_view member_name, Json member_value)
      : name(member_name), value(std::move(member_value)) {}

  std::string name;
  Json value;
};

}  // namespace tidegate
