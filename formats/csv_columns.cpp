#include "formats/csv_columns.hpp"

#include <absl/strings/match.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/did_you_mean.hpp"
#include "base/failure.hpp"
#include "base/json_text.hpp"
#include "base/trim.hpp"
#include "formats/spelled_number.hpp"
#include "plan/op_words.hpp"

namespace tidegate {
namespace {

using Use = NamedField::Use;

constexpr std::string_view choose_mark = R"(set decimal = "," or decimal = "." in the source)";

/// Gives the columns that a field matches but for case and separators that field's spelling.
void respell(std::vector<std::string>& names, const std::vector<NamedField>& fields) {
  const auto is_field = [&](const std::string& name) {
    return std::ranges::find(fields, name, &NamedField::name) != fields.end();
  };
  for (const NamedField& field : fields) {
    const auto is_alike = [&](const std::string& name) {
      return normalized_word(name) == normalized_word(field.name);
    };
    const auto found = std::ranges::find_if(names, is_alike);
    if (std::ranges::count_if(names, is_alike) == 1 && !is_field(*found)) *found = field.name;
  }
}

/// Whether a key's cell can pass for a number without becoming the same key as a cell that is written
/// otherwise. The exception is `77.0`, since pandas writes a column of integers so once it has a null.
bool is_number_as_key(std::string_view text) {
  if (!is_json_number(text)) return false;
  if (text.ends_with(".0")) text.remove_suffix(2);
  return key_text(text) == text;
}

/// Empty if the text spells none.
std::string_view boolean_json(std::string_view text) {
  if (absl::EqualsIgnoreCase(std::string(text), "true") || text == "t" || text == "T") return "true";
  if (absl::EqualsIgnoreCase(std::string(text), "false") || text == "f" || text == "F") return "false";
  return {};
}

}  // namespace

std::string column_name(const CsvRow::Cell& cell) {
  return std::string(trimmed(cell.unescaped(), " "));
}

CsvColumns::CsvColumns(const Framing& framing, const CsvRow& header, char delimiter)
    : ChunkFormat(Format::csv),
      input_name_(framing.name),
      rules_(framing.source.text),
      warn_(framing.warn),
      delimiter_(delimiter),
      skips_spaces_(header.skips_spaces),
      nulls_(rules_.nulls.value_or(std::vector<std::string>{"\\N", "NULL"})),
      doubts_(header.cells.size()) {
  for (const std::string& mark : nulls_) {
    if (!mark.empty()) starts_null_mark_[static_cast<unsigned char>(mark.front())] = true;
    has_number_marks_ |= is_json_number(mark);
  }
  const SourcePlan& source = framing.source;
  std::vector<std::string> names(header.cells.size());
  std::ranges::transform(header.cells, names.begin(), column_name);
  const std::vector<NamedField>& fields = source.fields;
  respell(names, fields);
  std::set<std::string> taken;
  for (std::string& name : names) {
    // Spreadsheets export columns that have no name.
    const bool is_filler = name.empty();
    if (is_filler && taken.contains(name)) name = "column_" + std::to_string(columns_.size() + 1);
    if (!taken.insert(name).second) {
      throw Failure(fmt::format("{}: cannot use the CSV header: it names the column {} twice; rename one",
                                framing.name, json_string(name)));
    }
    const auto field = std::ranges::find(fields, name, &NamedField::name);
    const bool is_named = field != fields.end();
    const Use use = is_named ? field->use : Use::value;
    const bool is_boolean =
        use != Use::key &&
        ((is_named && field->is_boolean) || (name == deleted_field && source.changelog == Changelog::upsert));
    const bool needs_number =
        use == Use::number ||
        (is_named && (name == source.time || name == source.arrival || name == source.revision));
    columns_.push_back({name, use, is_named, is_filler, is_boolean, needs_number,
                        use == Use::number || is_boolean || rules_.decimal == ','});
  }
}

std::optional<Value> CsvColumns::read(std::size_t column, const CsvRow::Cell& cell,
                                      std::string& spare) const {
  const Use use = columns_[column].use;
  const std::string_view text = use == Use::number ? trimmed(cell.text, " ") : cell.text;
  const char decimal = rules_.decimal;
  if (text.empty() || (!cell.is_quoted && is_null_mark(text))) return Value{};
  if (const std::string_view json = columns_[column].is_boolean ? boolean_json(text) : ""; !json.empty())
    return Value::of_text(ValueKind::json, json);
  if (use == Use::key) {
    if (is_number_as_key(text)) return Value::of_text(ValueKind::number, text);
  } else if (decimal != ',' && is_json_number(text)) {
    if (decimal == 0 && looks_at_number(column, text) && read_spelled_number(text, ','))
      doubt_point(column, text);
    return Value::of_text(ValueKind::number, text);
  }
  const bool may_be_spelled = decimal == ',' || use == Use::number ||
                              text.find(',') != std::string_view::npos || looks_like_typeset_number(text);
  if (use != Use::key && may_be_spelled) {
    if (const std::optional<Value> number = read_spelled(column, text, spare); !number || !number->is_null())
      return number;
  }
  if (use == Use::key && trimmed(text, " \t").size() < text.size())
    warn_once(column, text, "whose spaces are kept, so it is another key than the one without them");
  const auto needs_escape = [](unsigned char byte) { return byte < ' ' || byte == '"' || byte == '\\'; };
  const bool has_escape = cell.escape != 0 && cell.text.find(cell.escape) != std::string_view::npos;
  if (!has_escape && std::ranges::none_of(cell.text, needs_escape))
    return Value::of_text(ValueKind::text, cell.text);
  spare = json_string(cell.is_quoted ? std::string_view(cell.unescaped()) : cell.text);
  return Value::of_json(spare);
}

/// Null if the text is no number, and nothing if it is an ambiguous one.
std::optional<Value> CsvColumns::read_spelled(std::size_t column, std::string_view text,
                                              std::string& spare) const {
  const char decimal = rules_.decimal;
  const Use use = columns_[column].use;
  const bool has_comma = text.find(',') != std::string_view::npos;
  const auto by_comma = decimal == '.' ? std::nullopt : read_spelled_number(text, ',');
  const auto by_point = decimal == ',' ? std::nullopt : read_spelled_number(text, '.');
  const auto number = [&](const std::string& json) {
    return Value::of_text(ValueKind::number, spare = json);
  };
  // Only semicolons are chosen because of decimal commas. Elsewhere `1,2` is as likely a list.
  const bool may_be_list = delimiter_ == ',' || delimiter_ == '\t' || delimiter_ == '|';
  const bool may_be_number = !has_comma || decimal != 0 || columns_[column].needs_number || !may_be_list;
  if (by_comma && by_point && *by_comma != *by_point) {
    if (!has_comma) {
      doubt_point(column, text);
      return number(*by_point);
    }
    if (columns_[column].is_named && may_be_number) return std::nullopt;
  } else if ((by_comma || by_point) && may_be_number) {
    if (decimal == 0 && !by_point) note_decimal_comma();
    return number(by_comma ? *by_comma : by_point.value_or(""));
  }
  if (by_comma || by_point) {
    warn_once(column, text, fmt::format("which is read as text; if it is a number, {}", choose_mark));
  } else if (use == Use::value && (looks_like_typeset_number(text) || is_json_number(text))) {
    warn_once(column, text,
              decimal == ',' && read_spelled_number(text, '.')
                  ? R"(which is read as text, since decimal = ",")"
                  : "which is read as text: it has a minus sign (U+2212) or a no-break space, but its marks "
                    "fit no number");
  }
  return Value{};
}

std::string CsvColumns::describe_ambiguous(std::size_t column, const CsvRow::Cell& cell) const {
  return fmt::format("`{}` is {}, whose comma may mark decimals or thousands; {}", columns_[column].name,
                     cell.text, choose_mark);
}

void CsvColumns::doubt_point(std::size_t column, std::string_view cell) const {
  const std::lock_guard lock(mutex_);
  if (!doubts_[column].is_found.exchange(true)) doubts_[column].cell = cell;
  warn_if_doubtful(column);
}

void CsvColumns::note_decimal_comma() const {
  if (marks_decimals_by_comma_ || marks_decimals_by_comma_.exchange(true)) return;
  const std::lock_guard lock(mutex_);
  for (std::size_t column = 0; column < columns_.size(); ++column) warn_if_doubtful(column);
}

void CsvColumns::warn_if_doubtful(std::size_t column) const {
  const Doubt& doubt = doubts_[column];
  if (doubt.has_warned || !marks_decimals_by_comma_ || !doubt.is_found) return;
  warn_once(
      column, doubt.cell,
      fmt::format("whose point is read as a decimal mark, unlike those of other cells; {}", choose_mark));
}

void CsvColumns::warn_once(std::size_t column, std::string_view cell, std::string_view what) const {
  constexpr std::size_t shown = 60;
  if (doubts_[column].has_warned.exchange(true) || !warn_) return;
  warn_(fmt::format("{}: the column {} has {}, {}", input_name_, json_string(columns_[column].name),
                    json_string(cell.substr(0, shown)), what));
}

}  // namespace tidegate
