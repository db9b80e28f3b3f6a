#include "formats/csv_columns.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/did_you_mean.hpp"
#include "base/failure.hpp"
#include "base/json_text.hpp"
#include "base/trim.hpp"
#include "formats/spelled_number.hpp"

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

}  // namespace

std::string column_name(const CsvRow::Cell& cell) {
  return std::string(trimmed(cell.unescaped(), " "));
}

CsvColumns::CsvColumns(const Framing& framing, const CsvRow& header, char delimiter)
    : framing_(framing), delimiter_(delimiter) {
  std::vector<std::string> names(header.cells.size());
  std::ranges::transform(header.cells, names.begin(), column_name);
  const std::vector<NamedField>& fields = framing.source.fields;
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
    columns_.push_back(
        {name, json_string(name) + ":", is_named ? field->use : Use::value, is_named, is_filler});
  }
}

std::string CsvColumns::append(const CsvRow& row, Bytes& out) {
  const std::size_t begin = out.size();
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    Column& column = columns_[index];
    const CsvRow::Cell& cell = row.cells[index];
    if (column.is_filler && cell.text.empty()) continue;
    out.append(out.size() == begin ? '{' : ',');
    out.append(column.label);
    if (append_cell(column, cell, out)) continue;
    out.truncate(begin);
    return fmt::format("`{}` is {}, whose comma may mark decimals or thousands; {}", column.name, cell.text,
                       choose_mark);
  }
  out.append(out.size() == begin ? "{}" : "}");
  return {};
}

bool CsvColumns::append_cell(Column& column, const CsvRow::Cell& cell, Bytes& out) {
  const std::string_view text = column.use == Use::number ? trimmed(cell.text, " ") : cell.text;
  const char decimal = column.use == Use::key ? '.' : framing_.source.text.decimal;
  const auto put = [&](std::string_view json) {
    out.append(json);
    return true;
  };
  if (text.empty()) return put("null");
  if (decimal != ',' && is_json_number(text)) {
    const bool may_group = decimal == 0 && text.size() > 4 && text[text.size() - 4] == '.';
    if (may_group && column.doubtful.empty() && read_spelled_number(text, ',')) doubt_point(column, text);
    return put(text);
  }

  const bool has_comma = text.find(',') != std::string_view::npos;
  const bool is_typeset = looks_like_typeset_number(text);
  if (column.use != Use::key && (has_comma || is_typeset || decimal == ',' || column.use == Use::number)) {
    const auto by_comma = decimal == '.' ? std::nullopt : read_spelled_number(text, ',');
    const auto by_point = decimal == ',' ? std::nullopt : read_spelled_number(text, '.');
    // Between commas, `1,2` is as likely a list, unless the pipeline computes with it.
    const bool may_be_number = !has_comma || decimal != 0 || column.use == Use::number || delimiter_ != ',';
    if (by_comma && by_point && *by_comma != *by_point) {
      if (!has_comma) {
        doubt_point(column, text);
        return put(*by_point);
      }
      if (column.is_named && may_be_number) return false;
    } else if ((by_comma || by_point) && may_be_number) {
      if (decimal == 0 && !by_point && !std::exchange(marks_decimals_by_comma_, true)) {
        for (Column& any : columns_) warn_if_doubtful(any);
      }
      return put(by_comma ? *by_comma : by_point.value_or(""));
    }
    if (by_comma || by_point) {
      warn_once(column, text, fmt::format("which is read as text; if it is a number, {}", choose_mark));
    } else if (column.use == Use::value && (is_typeset || is_json_number(text))) {
      warn_once(column, text,
                decimal == ',' && read_spelled_number(text, '.')
                    ? R"(which is read as text, since decimal = ",")"
                    : "which is read as text: it has a minus sign (U+2212) or a no-break space, but its "
                      "marks fit no number");
    }
  }
  if (column.use == Use::key && trimmed(text, " \t").size() < text.size())
    warn_once(column, text, "whose spaces are kept, so it is another key than the one without them");
  if (cell.has_doubled_quotes) return put(json_string(cell.unescaped()));
  append_json_string(out, cell.text);
  return true;
}

void CsvColumns::doubt_point(Column& column, std::string_view cell) {
  if (column.doubtful.empty()) column.doubtful = cell;
  warn_if_doubtful(column);
}

void CsvColumns::warn_if_doubtful(Column& column) {
  if (column.warned || !marks_decimals_by_comma_ || column.doubtful.empty()) return;
  warn_once(
      column, column.doubtful,
      fmt::format("whose point is read as a decimal mark, unlike those of other cells; {}", choose_mark));
}

void CsvColumns::warn_once(Column& column, std::string_view cell, std::string_view what) {
  constexpr std::size_t shown = 60;
  if (std::exchange(column.warned, true) || !framing_.warn) return;
  framing_.warn(fmt::format("{}: the column {} has {}, {}", framing_.name, json_string(column.name),
                            json_string(cell.substr(0, shown)), what));
}

}  // namespace tidegate
