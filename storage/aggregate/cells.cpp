#include "storage/aggregate/cells.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/fast_text.hpp"
#include "base/json_text.hpp"
#include "base/time_text.hpp"
#include "storage/aggregate/decimal.hpp"
#include "storage/aggregate/sortable.hpp"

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

/// For a value that may be more than a Number. Empty if it is that, or of no use to the column.
std::string sortable_of(const Column& column, std::string_view json, std::string_view digits) {
  if (const auto wide = parse_wide_integer(digits)) return sortable_integer(*wide);
  if (column.sums || !json.starts_with('"') || (!digits.empty() && !column.is_event_time)) return {};
  const std::string text = unquote(json);
  if (const auto time = column.times == nullptr ? std::nullopt : column.times->read(text))
    return sortable_time(*time, text);
  // A date such as 9999-12-31 stands for never, and is beyond what a time holds.
  if (is_far_date(text)) return sortable_time(text < "1970" ? EventTime::min() : EventTime::max(), text);
  const bool is_text = digits.empty() && !(column.has_base64_decimals && is_short_base64(text));
  return is_text ? sortable_text(text) : std::string();
}

template <class Append>
void append_with_length(Bytes& out, Append append) {
  const std::size_t length_at = out.size();
  out.append(std::string_view{"\0\0\0\0", sizeof(std::uint32_t)});
  append();
  store(out.data() + length_at, out.since(length_at + sizeof(std::uint32_t)).size);
}

std::optional<std::string_view> take_with_length(std::string_view& bytes) {
  if (bytes.size() < sizeof(std::uint32_t)) return std::nullopt;
  const std::size_t size = load<std::uint32_t>(bytes.data());
  bytes.remove_prefix(sizeof(std::uint32_t));
  if (bytes.size() < size) return std::nullopt;
  return std::exchange(bytes, bytes.substr(size)).substr(0, size);
}

}  // namespace

static_assert(std::endian::native == std::endian::little, "cells are stored as they are in memory");

std::vector<Column> columns_of(const FeaturePlan& feature) {
  std::vector<Column> columns;
  for (const Aggregate& aggregate : feature.aggregates) {
    if (aggregate.field.empty()) continue;
    auto column = std::find_if(columns.begin(), columns.end(),
                               [&](const Column& known) { return known.field == aggregate.field; });
    if (column == columns.end()) column = columns.insert(column, {aggregate.field});
    column->sums |=
        aggregate.function == AggregateFunction::sum || aggregate.function == AggregateFunction::avg;
    column->orders |=
        aggregate.function == AggregateFunction::min || aggregate.function == AggregateFunction::max;
    column->distinct |= aggregate.function == AggregateFunction::distinct;
  }
  return columns;
}

bool append_cell(Bytes& out, const Column& column, std::string_view json) {
  if (json.empty()) {
    out.append('\0');
    return true;
  }
  const bool computes = column.sums || column.orders;
  const std::string_view digits = computes ? decimal_text(json) : std::string_view();
  constexpr std::size_t exact_in_a_double = 15;
  const bool is_plain = !computes || (digits.size() == json.size() && digits.size() <= exact_in_a_double);
  const std::string sortable = is_plain ? std::string() : sortable_of(column, json, digits);
  const auto number = digits.empty() || !sortable.empty() ? std::nullopt : Number::parse(digits);
  out.append(static_cast<char>(Cell::present | (number ? Cell::has_number : 0) |
                               (sortable.empty() ? 0 : Cell::has_sortable) |
                               (column.distinct ? Cell::has_text : 0)));
  if (number) out.write(reinterpret_cast<const char*>(&*number), sizeof(Number));
  if (!sortable.empty()) append_with_length(out, [&] { out.append(sortable); });
  if (column.distinct) append_with_length(out, [&] { append_key_text(out, json); });
  return !computes || number || !sortable.empty();
}

void append_unchanged_cell(Bytes& out) {
  out.append(static_cast<char>(Cell::unchanged));
}

bool are_cells(std::string_view bytes, std::size_t count) {
  for (; count > 0; --count) {
    if (bytes.empty()) return false;
    const Cell cell{static_cast<std::uint8_t>(bytes.front())};
    bytes.remove_prefix(1);
    if (cell.tag == 0 || cell.tag == Cell::unchanged) continue;
    constexpr unsigned known = Cell::present | Cell::has_number | Cell::has_text | Cell::has_sortable;
    if ((cell.tag & ~known) != 0 || !cell.is(Cell::present)) return false;
    if (cell.is(Cell::has_number)) {
      if (bytes.size() < sizeof(Number) || !std::isfinite(load<double>(bytes.data()))) return false;
      bytes.remove_prefix(sizeof(Number));
    }
    if (cell.is(Cell::has_sortable) && !is_sortable(take_with_length(bytes).value_or(""))) return false;
    if (cell.is(Cell::has_text) && !take_with_length(bytes)) return false;
  }
  return bytes.empty();
}

}  // namespace tidegate
