#include "plan/column_type.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/json.hpp"

namespace tidegate {
namespace {

using TypeKind = ColumnType::Kind;

/// By kind, as far as a kind is all that there is to a type.
constexpr std::array<std::string_view, 9> plain_type_names{
    "", "boolean", "bigint", "ubigint", "double", "decimal", "varchar", "json", "date"};

std::optional<ColumnType> parse_decimal_type(const std::string& text) {
  constexpr std::string_view opening = "decimal(";
  const std::size_t comma = text.find(',');
  if (!text.starts_with(opening) || !text.ends_with(')') || comma == std::string::npos) return std::nullopt;
  int precision = 0;
  int scale = 0;
  if (!absl::SimpleAtoi(text.substr(opening.size(), comma - opening.size()), &precision) ||
      !absl::SimpleAtoi(text.substr(comma + 1, text.size() - comma - 2), &scale) || precision < 1 ||
      precision > ColumnType::max_precision || scale < 0 || scale > precision)
    return std::nullopt;
  return ColumnType::decimal(precision, scale);
}

ColumnType common_number(const ColumnType& one, const ColumnType& other) {
  const bool exceeds_double = one.exceeds_double || other.exceeds_double;
  if (one.kind == TypeKind::real || other.kind == TypeKind::real)
    return ColumnType::of(exceeds_double ? TypeKind::varchar : TypeKind::real);
  const auto whole_digits = [](const ColumnType& type) {
    constexpr int of_integer = 20;
    return type.kind == TypeKind::decimal ? type.precision - type.scale : of_integer;
  };
  const int scale = std::max(one.scale, other.scale);
  const int digits = std::max(whole_digits(one), whole_digits(other)) + scale;
  ColumnType common = one.kind == other.kind && one.kind != TypeKind::decimal
                          ? one
                          : ColumnType::decimal(std::min(digits, ColumnType::max_precision), scale);
  common.exceeds_double = exceeds_double;
  return common;
}

/// Splits the `[]` off the end of a step of a path, and returns how many there were.
std::size_t take_list_marks(std::string_view& step) {
  std::size_t count = 0;
  for (; step.ends_with("[]"); step.remove_suffix(2)) ++count;
  return count;
}

/// The start of a path: `items[].sku` leads to the member `items`, through one list, and on to `sku`.
struct PathStep {
  std::string_view member;
  std::size_t lists = 0;
  std::optional<std::string_view> rest;
};

PathStep step_up_to(std::string_view path, std::size_t end) {
  if (end >= path.size()) return {.member = path};
  return {.member = path.substr(0, end), .rest = path.substr(end + 1)};
}

/// The step to a member that the record has. The longest name wins, since a name can have dots and brackets.
std::optional<PathStep> step_to_member(const ColumnType& record, std::string_view path) {
  if (record.kind != TypeKind::record) return std::nullopt;
  for (std::size_t end = path.size(); end != std::string_view::npos; end = path.rfind('.', end - 1)) {
    for (PathStep step = step_up_to(path, end);; step.member.remove_suffix(2), ++step.lists) {
      if (record.find_member(step.member) != nullptr) return step;
      if (!step.member.ends_with("[]")) break;
    }
    if (end == 0) break;
  }
  return std::nullopt;
}

/// What such a step arrives at.
const ColumnType& follow(const ColumnType& record, const PathStep& step) {
  const ColumnType* inner = record.find_member(step.member);
  for (std::size_t level = 0; level < step.lists && inner->kind == TypeKind::list; ++level)
    inner = &inner->children.front();
  return *inner;
}

void become(ColumnType& part, ColumnType wanted) {
  wanted.name = std::move(part.name);
  part = std::move(wanted);
}

/// Makes the member, without a type, if the record lacks it.
ColumnType& member_of(ColumnType& record, std::string_view name) {
  if (record.kind != TypeKind::record) become(record, ColumnType::of(TypeKind::record));
  record.add_member(std::string(name), {});
  return *record.find_member(name);
}

ColumnType& element_of(ColumnType& list) {
  if (list.kind != TypeKind::list) become(list, ColumnType::list_of({}));
  return list.children.front();
}

Json tree_of(const ColumnType& type) {
  if (type.kind == TypeKind::list) return Json::array(type.children, tree_of);
  if (type.children.empty()) return type.settled().spelling();
  Json members = Json::object();
  for (const ColumnType& member : type.children) members.add(member.name, tree_of(member));
  return members;
}

void declare_tree(ColumnType& part, const Json& tree) {
  if (std::optional<ColumnType> plain = ColumnType::parse(tree.string())) become(part, std::move(*plain));
  for (const Json& element : tree.items()) declare_tree(element_of(part), element);
  if (part.kind == TypeKind::json) return;
  for (const auto& [name, member] : tree.members()) declare_tree(member_of(part, name), member);
}

}  // namespace

ColumnType ColumnType::decimal(int precision, int scale) {
  if (precision > max_precision || scale < 0 || scale > precision) return of(Kind::varchar);
  return {.kind = Kind::decimal, .precision = precision, .scale = scale};
}

ColumnType ColumnType::timestamp(std::string zone, bool has_nanos) {
  return {.kind = Kind::timestamp, .has_nanos = has_nanos, .zone = std::move(zone)};
}

ColumnType ColumnType::list_of(ColumnType element) {
  ColumnType list = of(Kind::list);
  list.children.push_back(std::move(element));
  return list;
}

std::optional<ColumnType> ColumnType::parse(std::string_view text) {
  constexpr std::size_t deepest = 32;
  std::size_t lists = take_list_marks(text);
  const std::string word = absl::AsciiStrToLower(std::string(text));
  std::optional<ColumnType> type = parse_decimal_type(word);
  if (const auto* plain = std::ranges::find(plain_type_names, word);
      plain != plain_type_names.end() && !word.empty() && word != "decimal")
    type = of(static_cast<Kind>(plain - plain_type_names.begin()));
  for (const bool has_nanos : {false, true}) {
    for (const char* zone : {"", "UTC"}) {
      if (word == timestamp(zone, has_nanos).spelling()) type = timestamp(zone, has_nanos);
    }
  }
  if (!type || lists > deepest) return std::nullopt;
  for (; lists > 0; --lists) type = list_of(std::move(*type));
  return type;
}

std::string ColumnType::spelling() const {
  switch (kind) {
    case Kind::decimal:
      return fmt::format("decimal({},{})", precision, scale);
    case Kind::timestamp:
      return fmt::format("timestamp{}{}", zone.empty() ? "" : "tz", has_nanos ? "_ns" : "");
    case Kind::list:
      return children.front().spelling() + "[]";
    case Kind::record:
      return "struct";
    default:
      return std::string(plain_type_names[static_cast<std::size_t>(kind)]);
  }
}

void ColumnType::widen(const ColumnType& other) {
  if (!other.is_known()) return;
  const auto is_nested = [](Kind some) { return some >= Kind::list || some == Kind::json; };
  if (!is_known()) {
    become(*this, other);
  } else if (is_number() && other.is_number()) {
    become(*this, common_number(*this, other));
  } else if (kind != other.kind || zone.empty() != other.zone.empty()) {
    become(*this, of(is_nested(kind) || is_nested(other.kind) ? Kind::json : Kind::varchar));
  } else if (kind == Kind::timestamp) {
    become(*this, timestamp(zone == other.zone ? zone : "UTC", has_nanos || other.has_nanos));
  } else if (kind == Kind::list) {
    children.front().widen(other.children.front());
  } else {
    for (const ColumnType& member : other.children) add_member(member.name, member);
  }
}

const ColumnType* ColumnType::find_member(std::string_view member_name) const {
  const auto member = std::ranges::find(children, member_name, &ColumnType::name);
  return member == children.end() ? nullptr : &*member;
}

ColumnType* ColumnType::find_member(std::string_view member_name) {
  return const_cast<ColumnType*>(std::as_const(*this).find_member(member_name));
}

void ColumnType::add_member(std::string member_name, ColumnType type) {
  if (ColumnType* known = find_member(member_name)) return known->widen(type);
  type.name = std::move(member_name);
  children.push_back(std::move(type));
}

ColumnType ColumnType::settled() const {
  ColumnType result = *this;
  if (!is_known()) result.kind = Kind::varchar;
  // Parquet has no struct without members.
  if (kind == Kind::record && children.empty()) result.kind = Kind::json;
  for (ColumnType& child : result.children) child = child.settled();
  return result;
}

ColumnType ColumnType::field(std::string_view path) const {
  // Text holds whatever is found inside such a value.
  if (kind == Kind::json) return of(Kind::varchar);
  const std::optional<PathStep> step = step_to_member(*this, path);
  if (!step) return {};
  const ColumnType& inner = follow(*this, *step);
  ColumnType found = step->rest ? inner.field(*step->rest) : inner;
  for (std::size_t level = 0; level < step->lists && found.is_known(); ++level)
    found = list_of(std::move(found));
  return found;
}

void ColumnType::declare(std::string_view path, const ColumnType& type, const ColumnType& seen) {
  if (kind == Kind::json) return;
  std::optional<PathStep> step = step_to_member(*this, path);
  const std::optional<PathStep> seen_step = step_to_member(seen, path);
  const bool follows_seen = seen_step && (!step || seen_step->member.size() >= step->member.size());
  const ColumnType nothing;
  const ColumnType& seen_inside = follows_seen ? follow(seen, *seen_step) : nothing;
  if (follows_seen) step = seen_step;
  if (!step) {
    step = step_up_to(path, path.find('.'));
    step->lists = take_list_marks(step->member);
  }
  ColumnType* inner = &member_of(*this, step->member);
  for (std::size_t level = 0; level < step->lists; ++level) inner = &element_of(*inner);
  step->rest ? inner->declare(*step->rest, type, seen_inside) : become(*inner, type);
}

std::vector<std::pair<std::string, ColumnType>> ColumnType::fields() const {
  std::vector<std::pair<std::string, ColumnType>> all;
  for (const ColumnType& member : children) {
    std::string path = member.name;
    const ColumnType* inner = &member;
    for (; inner->kind == Kind::list; inner = &inner->children.front()) path += "[]";
    if (inner->kind != Kind::record || inner->children.empty()) {
      all.emplace_back(member.name, member.settled());
      continue;
    }
    for (auto& [rest, type] : inner->fields())
      all.emplace_back(fmt::format("{}.{}", path, rest), std::move(type));
  }
  return all;
}

std::string ColumnType::tree_json() const {
  return children.empty() ? "{}" : tree_of(*this).dump();
}

void ColumnType::declare_all(std::string_view json) {
  if (const std::optional<Json> tree = Json::parse(json); tree && tree->is_object())
    declare_tree(*this, *tree);
}

bool ColumnType::add_new_members(const ColumnType& other) {
  if (kind != other.kind) return false;
  if (kind == Kind::list) return children.front().add_new_members(other.children.front());
  bool has_grown = false;
  for (const ColumnType& member : other.children) {
    if (ColumnType* known = find_member(member.name)) {
      has_grown |= known->add_new_members(member);
    } else if (member.is_known()) {
      children.push_back(member.settled());
      children.back().name = member.name;
      has_grown = true;
    }
  }
  return has_grown;
}

}  // namespace tidegate
