#include "storage/aggregate/totals.hpp"

#include <cmath>

#include "base/failure.hpp"

namespace tidegate {
namespace {

bool is_below(double number, WideInteger wide) {
  return std::abs(number) >= 0x1p127 ? number < 0 : static_cast<WideInteger>(number) < wide;
}

/// A whole number is written with all its digits.
Value value_of_number(double number, Bytes& spare) {
  if (std::abs(number) < 0x1p53) {
    const auto integer = static_cast<std::int64_t>(number);
    return static_cast<double>(integer) == number ? Value::of_integer(integer) : Value::of_real(number);
  }
  spare.clear();
  append_number(spare, {number});
  return Value::of_text(ValueKind::number, spare.view());
}

}  // namespace

void Totals::add(const Value& cell) {
  if (cell.kind == ValueKind::integer) return add_integers(1, cell.integer(), cell.integer(), cell.integer());
  if (cell.kind == ValueKind::real) return add_real(cell.real());
  if (cell.is_null() || cell.kind == ValueKind::unchanged) return;
  if (!others) others = std::make_unique<Others>();
  ++others->count;
  if (cell.kind != ValueKind::sortable) return;
  others->bounds.add(cell.text);
  if (kind_of_sortable(cell.text) == SortableKind::wide_integer)
    rest.add_wide(integer_of_sortable(cell.text));
}

void Totals::merge_others(const Others& more) {
  if (!others) others = std::make_unique<Others>();
  others->count += more.count;
  others->bounds.merge(more.bounds);
}

const SortableBounds::Range& Totals::range(SortableKind kind) const {
  static const SortableBounds none;
  return (others ? others->bounds : none).of(kind);
}

bool Totals::has_mixed_kinds() const {
  const std::int64_t of_one_kind =
      std::max({numbers + range(SortableKind::wide_integer).count, range(SortableKind::time).count,
                range(SortableKind::text).count});
  return of_one_kind < numbers + others->count;
}

ExactSum Totals::sum() const {
  ExactSum total;
  total.add(rest);
  if (whole > -(std::int64_t{1} << 53U) && whole < std::int64_t{1} << 53U) {
    total.add(Number{static_cast<double>(whole)});
  } else {
    total.add_wide(whole);
  }
  return total;
}

/// Of values of several kinds, which makes the answer `partial`, it takes the numbers, or else the times.
Value Totals::bound(bool is_least, Bytes& spare) const {
  const double number = is_least ? least : greatest;
  if (!others) return numbers > 0 ? value_of_number(number, spare) : Value{};
  const auto bound_of = [&](SortableKind kind) -> std::string_view {
    return is_least ? range(kind).least : range(kind).greatest;
  };
  const std::string_view wide = bound_of(SortableKind::wide_integer);
  if (numbers > 0 && (wide.empty() || is_below(number, integer_of_sortable(wide)) == is_least))
    return value_of_number(number, spare);
  for (const std::string_view sortable : {wide, bound_of(SortableKind::time), bound_of(SortableKind::text)}) {
    if (sortable.empty()) continue;
    spare.clear();
    append_sortable(spare, sortable);
    return Value::of_json(spare.view());
  }
  return {};
}

Value Totals::finish(AggregateFunction function, Bytes& spare) const {
  if (function == AggregateFunction::count) return Value::of_integer(numbers + (others ? others->count : 0));
  if (function == AggregateFunction::sum)
    return rest.is_zero() ? Value::of_integer(whole) : sum().value(spare);
  if (function != AggregateFunction::avg) return bound(function == AggregateFunction::min, spare);
  const std::int64_t count = numbers + (others ? range(SortableKind::wide_integer).count : 0);
  if (count == 0) return {};
  return Value::of_real((rest.is_zero() ? static_cast<double>(whole) : sum().rounded()) /
                        static_cast<double>(count));
}

void Totals::pack(Packer& out) const {
  out.integer(numbers).real(least).real(greatest);
  sum().pack(out);
  out.integer(others ? others->count : 0);
  if (others) others->bounds.pack(out);
}

void Totals::unpack(Unpacker& in, std::int64_t rows) {
  const auto take_count = [&](std::int64_t most) {
    const std::int64_t count = in.integer();
    if (count < 0 || count > most)
      throw Failure("the state is damaged: folded rows have an impossible count");
    return count;
  };
  clear();
  numbers = take_count(rows);
  const double low = in.real();
  const double high = in.real();
  if (numbers > 0 && !(std::isfinite(low) && std::isfinite(high)))
    throw Failure("the state is damaged: folded rows have a bound that is not a number");
  if (numbers > 0) widen(0, low, high);
  rest.unpack(in);
  const std::int64_t count = take_count(rows - numbers);
  if (count == 0) return;
  others = std::make_unique<Others>(Others{count});
  others->bounds.unpack(in, count);
}

}  // namespace tidegate
