#include "config/table_reader.hpp"
#include "base/trim.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/did_you_mean.hpp"
#include "base/json_text.hpp"
#include "base/time_text.hpp"
#include "plan/expression/expression.hpp"

namespace tidegate {
namespace {

using Kind = Setting::Kind;

std::string_view described(Kind kind) {
  constexpr std::array<std::string_view, 7> words = {
      "text", "a whole number", "a decimal number", "true or false", "a date", "a list", "a table"};
  return words[static_cast<std::size_t>(kind)];
}

void flatten(const std::vector<Setting>& items, const std::string& prefix, std::vector<Setting>& out) {
  for (const Setting& item : items) {
    if (item.kind == Kind::table && !item.items.empty()) {
      flatten(item.items, prefix + item.name + ".", out);
    } else {
      out.emplace_back(item).name = prefix + item.name;
    }
  }
}

/// Such as `<2`, `>= 10` or `!=LT`, but not `<none>`.
bool is_comparison(std::string_view text) {
  text = trimmed(text, " ");
  for (const std::string_view start : {"!=", "<>", "==", "<=", ">="}) {
    if (text.starts_with(start)) return text.size() > start.size();
  }
  constexpr std::string_view operand_starts = "0123456789 -+.'\"";
  return text.size() > 1 && text.find_first_of("<>=") == 0 &&
         operand_starts.find(text[1]) != std::string_view::npos;
}

}  // namespace

TableReader::TableReader(const Setting* table, std::string title, const std::vector<std::string_view>& known,
                         FileErrors& errors)
    : table_(table), title_(std::move(title)), errors_(errors) {
  if (table_ == nullptr) return;
  if (table_->kind != Kind::table) {
    errors_.add(table_->location, fmt::format("{} must be a table, not {}", title_, described(table_->kind)),
                fmt::format("write {} = {{ ... }}", table_->name));
    table_ = nullptr;
    return;
  }
  for (const Setting& item : table_->items) {
    if (std::ranges::find(known, item.name) != known.end()) continue;
    errors_.add(item.name_location, fmt::format("unknown setting `{}` in {}", item.name, title_),
                did_you_mean(item.name, known));
    // A misspelt `kafka` also explains why `path` is missing.
    const std::string_view meant = likely_intended_word(item.name, known);
    misspelled_.emplace_back(meant == "kafka" ? "path" : meant);
  }
}

void TableReader::add_error(std::string_view name, std::string_view cause, std::string_view hint) const {
  if (table_ == nullptr) return;
  const Setting* value = find(name);
  errors_.add(value != nullptr ? value->location : table_->name_location, cause, hint);
}

void TableReader::require(std::string_view name, std::string_view hint) const {
  if (has(name) || std::ranges::find(misspelled_, name) != misspelled_.end()) return;
  add_error(name, fmt::format("{} has no `{}`", title_, name), hint);
}

bool TableReader::expect(const Setting& value, Kind kind, std::string_view hint) const {
  if (value.kind == kind) return true;
  errors_.add(value.location,
              fmt::format("`{}` must be {}, not {}", value.name, described(kind), described(value.kind)),
              hint);
  return false;
}

std::string TableReader::text_of(const Setting& value) const {
  if (!expect(value, Kind::text, "write one value, in quotes")) return {};
  if (value.text.empty() || value.text.find('\0') != std::string::npos) {
    errors_.add(value.location, fmt::format("`{}` is empty or holds a NUL character", value.name),
                "give it a value");
    return {};
  }
  return value.text;
}

std::optional<std::size_t> TableReader::integer_of(const Setting& value, std::size_t least) const {
  if (!expect(value, Kind::integer, "write digits, without quotes")) return std::nullopt;
  if (!value.text.starts_with('-') && std::stoull(value.text) >= least) return std::stoull(value.text);
  errors_.add(value.location, fmt::format("`{}` cannot be {}", value.name, value.text),
              fmt::format("the least is {}", least));
  return std::nullopt;
}

std::string TableReader::text(std::string_view name) const {
  const Setting* value = find(name);
  return value != nullptr ? text_of(*value) : std::string();
}

std::vector<std::string> TableReader::texts(std::string_view name, bool may_be_empty) const {
  std::vector<std::string> all;
  const Setting* value = find(name);
  if (value == nullptr) return all;
  for (const Setting* item : value->one_or_many()) {
    std::string one = text_of(*item);
    if (std::ranges::find(all, one) != all.end()) {
      errors_.add(item->location, fmt::format("`{}` lists `{}` twice", name, one), "remove one");
    }
    all.push_back(std::move(one));
  }
  if (all.empty() && !may_be_empty)
    add_error(name, fmt::format("`{}` is an empty list", name), "name at least one");
  return all;
}

std::optional<bool> TableReader::flag(std::string_view name) const {
  const Setting* value = find(name);
  if (value == nullptr || !expect(*value, Kind::boolean, "write it without quotes")) return std::nullopt;
  return value->text == "true";
}

std::optional<std::size_t> TableReader::positive_integer(std::string_view name) const {
  const Setting* value = find(name);
  return value != nullptr ? integer_of(*value, 1) : std::nullopt;
}

std::optional<Duration> TableReader::duration(std::string_view name, DurationRange range) const {
  const Setting* value = find(name);
  if (value == nullptr) return std::nullopt;
  const bool endless = range == DurationRange::from_zero_or_never;
  if (endless && value->text == "never") return forever;
  const auto span = parse_duration(value->text);
  if (!span) {
    add_error(
        name, fmt::format("`{}` must be a duration, not {}", name, value->json()),
        fmt::format(R"(write it like "250ms", "1.5s", "1h30m" or "7d"{})", endless ? R"(, or "never")" : ""));
    return std::nullopt;
  }
  if (range != DurationRange::any && *span < Duration::zero()) {
    add_error(name, fmt::format("`{}` cannot be negative", name), "remove the minus sign");
    return std::nullopt;
  }
  if (range == DurationRange::positive && *span == Duration::zero()) {
    add_error(name, fmt::format("`{}` cannot be zero", name), "give it a length, or leave it out");
    return std::nullopt;
  }
  return span;
}

std::optional<Duration> TableReader::time_limit(std::string_view name) const {
  const auto span = duration(name, DurationRange::from_zero_or_never);
  return span == forever ? std::nullopt : span;
}

std::optional<Duration> TableReader::time_unit() const {
  constexpr std::array<std::int64_t, 5> nanos{86'400'000'000'000, 1'000'000'000, 1'000'000, 1'000, 1};
  const auto unit = one_of("time_unit", {"d", "s", "ms", "us", "ns"});
  return unit ? std::optional(Duration{nanos[*unit]}) : std::nullopt;
}

std::optional<std::size_t> TableReader::one_of(std::string_view name,
                                               const std::vector<std::string_view>& words) const {
  const std::string word = text(name);
  if (word.empty()) return std::nullopt;
  if (const auto found = std::ranges::find(words, word); found != words.end()) return found - words.begin();
  add_error(name, fmt::format("unknown {} `{}` in {}", name, word, title_),
            words.empty() ? "the pipeline has none" : did_you_mean(word, words));
  return std::nullopt;
}

const std::vector<Setting>& TableReader::entries(std::string_view name, std::string_view example) const {
  static const std::vector<Setting> none;
  const Setting* value = find(name);
  return value != nullptr && expect(*value, Kind::table, fmt::format("write {}", example)) ? value->items
                                                                                           : none;
}

std::vector<Setting> TableReader::field_entries(std::string_view name, std::string_view example) const {
  std::vector<Setting> fields;
  flatten(entries(name, example), "", fields);
  for (const Setting& field : fields) {
    if (field.name.empty())
      errors_.add(field.name_location, "a field's name is empty", fmt::format("write {}", example));
  }
  return fields;
}

std::vector<Condition> TableReader::where() const {
  constexpr std::string_view hint =
      R"(give a value or a list of values, or write an expression, as in where = "amount < 2")";
  std::vector<Condition> conditions;
  for (const Setting& entry : field_entries("where", R"(where = { status = ["declined", "failed"] })")) {
    Condition condition{.field = entry.name};
    for (const Setting* value : entry.one_or_many()) {
      if (value->kind == Kind::list || value->kind == Kind::table) {
        errors_.add(value->location,
                    fmt::format("`{}` cannot be compared with {}", entry.name, described(value->kind)), hint);
      }
      const bool is_escaped = value->text.starts_with('\\') && is_comparison(value->text.substr(1));
      if (value->kind == Kind::text && is_comparison(value->text)) {
        errors_.add(
            value->location,
            fmt::format(
                "as a table, `where` tests only for equality, so `{}` would have to be the text \"{}\"",
                entry.name, value->text),
            fmt::format(
                "write an expression, as in where = \"{0} {1}\"; if that text is meant, write '\\{1}'",
                spell_name(entry.name), value->text));
      }
      condition.any_of.push_back(key_text(is_escaped ? json_string(value->text.substr(1)) : value->json()));
    }
    if (condition.any_of.empty()) errors_.add(entry.location, "an empty list matches no record", hint);
    conditions.push_back(std::move(condition));
  }
  return conditions;
}

}  // namespace tidegate
