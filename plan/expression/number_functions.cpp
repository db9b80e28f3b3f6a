#include <algorithm>
#include <cmath>

#include "plan/expression/functions.hpp"

namespace tidegate::sql {
namespace {

Scalar absolute(Call& call) {
  if (call[0].type == Type::real) return Scalar::of_real(std::abs(call[0].real));
  return Scalar::of_integer(call[0].integer < 0 ? -call[0].integer : call[0].integer);
}

Scalar round_integer(WideInteger number, WideInteger places) {
  constexpr int max_digits = 38;
  if (places < -max_digits) return Scalar::of_integer(0);
  WideInteger unit = 1;
  for (; places < 0; ++places) unit *= 10;
  return Scalar::of_integer((number + (number < 0 ? -unit : unit) / 2) / unit * unit);
}

Scalar round_number(Call& call) {
  const WideInteger places = call.size() > 1 ? call[1].integer : 0;
  if (call[0].type == Type::integer) return round_integer(call[0].integer, places);
  const double number = call[0].real;
  const double scale = std::pow(10.0, std::abs(static_cast<double>(places)));
  const double rounded = places < 0 ? std::round(number / scale) * scale : std::round(number * scale) / scale;
  return Scalar::of_real(std::isfinite(rounded) ? rounded : places < 0 ? 0 : number);
}

/// The result is a real, as in DuckDB, unless that would lose digits.
template <bool Up>
Scalar to_whole(Call& call) {
  const double number = call[0].to_double();
  if (call[0].type == Type::integer && std::abs(number) >= 0x1p53) return call[0];
  return Scalar::of_real(Up ? std::ceil(number) : std::floor(number));
}

template <int Sign>
Scalar extreme_argument(Call& call) {
  if (const std::optional<Scalar> found = find_extreme(call.arguments, Sign, call)) return *found;
  const auto first = std::ranges::find_if_not(call.arguments, &Scalar::is_null);
  return call.refuse(static_cast<std::size_t>(first - call.arguments.begin()),
                     "cannot be compared with the other arguments");
}

Scalar null_if_equal(Call& call) {
  if (call[0].is_null() || call[1].is_null()) return call[0];
  return compare(call[0], call[1], Comparison::equality, call.converter) == 0 ? Scalar{} : call[0];
}

}  // namespace

std::optional<Scalar> find_extreme(std::span<const Scalar> values, int sign, const Call& call) {
  Scalar best;
  for (const Scalar& value : values) {
    if (value.is_null()) continue;
    const std::optional<int> order = best.is_null() ? sign : compare(value, best, call.order, call.converter);
    if (!order) return std::nullopt;
    if (*order == sign) best = value;
  }
  return best;
}

Functions number_functions() {
  using enum Type;
  using enum Function::Trait;
  return {
      {"abs", {number}, number, absolute},
      {"round", {number, integer}, number, round_number, 0, 1},
      {"floor", {number}, number, to_whole<false>},
      {"ceil", {number}, number, to_whole<true>},
      {"sqrt", {number}, number, [](Call& call) { return Scalar::of_real(std::sqrt(call[0].to_double())); }},
      {"exp", {number}, number, [](Call& call) { return Scalar::of_real(std::exp(call[0].to_double())); }},
      {"ln", {number}, number, [](Call& call) { return Scalar::of_real(std::log(call[0].to_double())); }},
      {"log10",
       {number},
       number,
       [](Call& call) { return Scalar::of_real(std::log10(call[0].to_double())); }},
      {"pow",
       {number, number},
       number,
       [](Call& call) { return Scalar::of_real(std::pow(call[0].to_double(), call[1].to_double())); }},
      {"least", {any}, any, extreme_argument<-1>, compares | picks | takes_nulls | repeats},
      {"greatest", {any}, any, extreme_argument<1>, compares | picks | takes_nulls | repeats},
      // Its second argument is often a marker, such as 'n/a', that has another type than the first.
      {"nullif", {any, any}, any, null_if_equal, picks | takes_nulls},
  };
}

}  // namespace tidegate::sql
