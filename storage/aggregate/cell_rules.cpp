#include "storage/aggregate/cell_rules.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/json_text.hpp"
#include "storage/aggregate/decimal.hpp"
#include "storage/aggregate/totals.hpp"

namespace tidegate {
namespace {

/// Only padding tells base64 from a word. Two decimals in three have it, so their answers become `partial`.
bool is_short_base64(std::string_view text) {
  constexpr std::size_t longest_decimal = 24;
  return text.ends_with('=') && text.size() % 4 == 0 && text.size() <= longest_decimal;
}

bool is_far_date(std::string_view text) {
  constexpr std::string_view form = "0000-00-00";
  const auto fits = [](char wanted, char found) {
    return wanted == '-' ? found == '-' : found >= '0' && found <= '9';
  };
  const bool is_far = text < "1678" || text >= "2262";
  return is_far && std::ranges::equal(form, text.substr(0, form.size()), fits);
}

Value sortable_cell(const std::string& sortable, Bytes& spare) {
  spare.clear();
  spare.append(sortable);
  return Value::of_text(ValueKind::sortable, spare.view());
}

}  // namespace

Value cell_of_number(Number number, Bytes& spare) {
  const double nearest = number.nearest;
  if (number.rest != 0)
    return sortable_cell(sortable_integer(static_cast<WideInteger>(nearest) + number.rest), spare);
  if (std::abs(nearest) >= static_cast<double>(Totals::integer_limit)) return Value::of_real(nearest);
  const auto integer = static_cast<std::int64_t>(nearest);
  return static_cast<double>(integer) == nearest ? Value::of_integer(integer) : Value::of_real(nearest);
}

bool is_cell_of(ColumnUse use, const Value& cell) {
  if (cell.is_null() || cell.kind == ValueKind::unchanged) return true;
  if (use == ColumnUse::distinct) return cell.kind == ValueKind::escaped;
  if (cell.kind == ValueKind::integer)
    return cell.integer() > -Totals::integer_limit && cell.integer() < Totals::integer_limit;
  if (cell.kind == ValueKind::real) return std::isfinite(cell.real());
  if (use == ColumnUse::value) return cell.kind != ValueKind::sortable;
  return cell.kind == ValueKind::bad || (cell.kind == ValueKind::sortable && is_sortable(cell.text));
}

CellRules::CellRules(const RowColumn& column, const SourcePlan& source)
    : use_(column.use),
      times_(source.time_rules),
      is_event_time_(column.field == source.time && !source.time_rules.format.empty()),
      has_base64_decimals_(source.format == Format::debezium) {}

Value CellRules::cell_of(const Value& value, Bytes& spare) const {
  if (value.is_null()) return {};
  if (use_ == ColumnUse::count) return Value::of_integer(1);
  if (use_ == ColumnUse::distinct) {
    if (is_key_text(value)) return Value::of_text(ValueKind::escaped, value.text);
    spare.clear();
    append_key_text(spare, value);
    return Value::of_text(ValueKind::escaped, spare.view());
  }
  if (use_ == ColumnUse::value) {
    if (is_cell_of(use_, value)) return value;
    // A row has no word for so large an integer, so it keeps its digits.
    spare.clear();
    append_json(spare, value);
    return Value::of_json(spare.view());
  }
  if (value.kind == ValueKind::integer && is_cell_of(use_, value)) return value;
  // So few digits are within `Totals::integer_limit`.
  constexpr std::size_t short_number = 14;
  if (value.kind != ValueKind::number || value.text.size() > short_number)
    return computed_cell(value.json(), spare);
  const char* const end = value.text.data() + value.text.size();
  if (std::int64_t integer = 0; std::from_chars(value.text.data(), end, integer).ptr == end)
    return Value::of_integer(integer);
  const auto number = Number::parse(value.text);
  return number ? cell_of_number(*number, spare) : Value{ValueKind::bad};
}

Value CellRules::computed_cell(std::string_view json, Bytes& spare) const {
  const std::string_view digits = decimal_text(json);
  if (const std::string sortable = sortable_of(json, digits); !sortable.empty())
    return sortable_cell(sortable, spare);
  const auto number = digits.empty() ? std::nullopt : Number::parse(digits);
  return number ? cell_of_number(*number, spare) : Value{ValueKind::bad};
}

/// For a value that may be more than a Number. Empty if it is that, or of no use to the column.
std::string CellRules::sortable_of(std::string_view json, std::string_view digits) const {
  if (const auto wide = parse_wide_integer(digits)) return sortable_integer(*wide);
  if (use_ == ColumnUse::sum || !json.starts_with('"') || (!digits.empty() && !is_event_time_)) return {};
  const std::string text = unquote(json);
  if (const auto time = times_.read(text)) return sortable_time(*time, text);
  // A date such as 9999-12-31 stands for never, and is beyond what a time holds.
  if (is_far_date(text)) return sortable_time(text < "1970" ? EventTime::min() : EventTime::max(), text);
  const bool is_text = digits.empty() && !(has_base64_decimals_ && is_short_base64(text));
  return is_text ? sortable_text(text) : std::string();
}

}  // namespace tidegate
