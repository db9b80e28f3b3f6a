#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <cmath>
#include <functional>

#include "plan/expression/functions.hpp"

namespace tidegate::sql {
namespace {

bool are_integers(const Scalar& left, const Scalar& right) {
  return left.type == Type::integer && right.type == Type::integer;
}

Scalar negated(const Scalar& number) {
  return number.type == Type::integer ? Scalar::of_integer(-number.integer) : Scalar::of_real(-number.real);
}

Scalar subtract(Call& call) {
  if (are_integers(call[0], call[1])) return add(call[0], negated(call[1]));
  return Scalar::of_real(call[0].to_double() - call[1].to_double());
}

Scalar multiply(Call& call) {
  WideInteger product = 0;
  if (are_integers(call[0], call[1]) && !__builtin_mul_overflow(call[0].integer, call[1].integer, &product))
    return Scalar::of_integer(product);
  return Scalar::of_real(call[0].to_double() * call[1].to_double());
}

Scalar divide(Call& call) {
  const double divisor = call[1].to_double();
  return divisor == 0 ? Scalar{} : Scalar::of_real(call[0].to_double() / divisor);
}

Scalar take_remainder(Call& call) {
  if (call[1].to_double() == 0) return {};
  if (are_integers(call[0], call[1])) return Scalar::of_integer(call[0].integer % call[1].integer);
  return Scalar::of_real(std::fmod(call[0].to_double(), call[1].to_double()));
}

Scalar concatenate(Call& call) {
  std::string joined;
  for (std::size_t index = 0; index < call.size(); ++index) {
    const Scalar part = call.converter.to_text(call[index]);
    if (part.is_null()) return call.refuse(index, "is not text");
    if (joined.size() + part.text.size() > max_text_bytes)
      return call.refuse(index, "makes a text over 1 MiB");
    joined += part.text;
  }
  return call.text(std::move(joined));
}

/// Compares the first argument with another.
template <class Holds>
Scalar test(Call& call, std::size_t other, Comparison how) {
  if (call[0].is_null() || call[other].is_null()) return {};
  const std::optional<int> order = compare(call[0], call[other], how, call.converter);
  if (order) return Scalar::of_boolean(Holds{}(*order, 0));
  return call.refuse(0, fmt::format("cannot be compared with {}", show(call[other])));
}

template <class Holds>
Scalar test_equality(Call& call) {
  return test<Holds>(call, 1, Comparison::equality);
}

template <class Holds>
Scalar test_order(Call& call) {
  return test<Holds>(call, 1, call.order);
}

Scalar is_in(Call& call) {
  Scalar found = Scalar::of_boolean(false);
  for (std::size_t other = 1; other < call.size(); ++other) {
    const Scalar is_equal = test<std::equal_to<>>(call, other, Comparison::equality);
    if (is_equal.is_boolean(true) || !call.refusal.empty()) return is_equal;
    if (is_equal.is_null()) found = {};
  }
  return found;
}

Scalar is_between(Call& call) {
  const Scalar above = test<std::greater_equal<>>(call, 1, call.order);
  if (above.is_boolean(false) || !call.refusal.empty()) return above;
  const Scalar below = test<std::less_equal<>>(call, 2, call.order);
  return below.is_boolean(true) ? above : below;
}

Scalar number_for_cast(Call& call) {
  if (call[0].type == Type::boolean) return Scalar::of_integer(call[0].integer);
  const Scalar number = call.converter.convert(call[0], Type::number);
  return number.is_null() ? call.refuse(0, "is not a number") : number;
}

Scalar cast_to_bigint(Call& call) {
  Scalar number = number_for_cast(call);
  if (number.type == Type::real && std::abs(number.real) <= 0x1p63) {
    // DuckDB rounds a half to even if it is a double, and away from zero if it is text.
    const double whole = call[0].type == Type::text ? std::round(number.real) : std::nearbyint(number.real);
    number = Scalar::of_integer(static_cast<WideInteger>(whole));
  }
  if (number.is_null()) return {};
  const bool fits =
      number.type == Type::integer && number.integer == static_cast<std::int64_t>(number.integer);
  return fits ? Scalar::of_integer(number.integer) : call.refuse(0, "does not fit a `bigint`");
}

Scalar cast_to_double(Call& call) {
  const Scalar number = number_for_cast(call);
  return number.is_null() ? number : Scalar::of_real(number.to_double());
}

Scalar cast_to_varchar(Call& call) {
  const bool is_json = call[0].type == Type::list || call[0].type == Type::other;
  return is_json ? Scalar::of_text(call[0].text) : call.converter.to_text(call[0]);
}

Scalar cast_to_boolean(Call& call) {
  if (call[0].is_number()) return Scalar::of_boolean(call[0].to_double() != 0);
  if (const Scalar flag = call.converter.convert(call[0], Type::boolean); !flag.is_null()) return flag;
  const std::string word = absl::AsciiStrToLower(std::string(call[0].text));
  if (word == "1" || word == "y" || word == "yes") return Scalar::of_boolean(true);
  if (word == "0" || word == "n" || word == "no") return Scalar::of_boolean(false);
  return call.refuse(0, "is not true or false");
}

}  // namespace

Scalar add(const Scalar& left, const Scalar& right) {
  WideInteger sum = 0;
  if (are_integers(left, right) && !__builtin_add_overflow(left.integer, right.integer, &sum))
    return Scalar::of_integer(sum);
  return Scalar::of_real(left.to_double() + right.to_double());
}

Functions operators() {
  using enum Type;
  using enum Function::Trait;
  return {
      {"+", {number, number}, number, [](Call& call) { return add(call[0], call[1]); }},
      {"-", {number, number}, number, subtract},
      {"*", {number, number}, number, multiply},
      {"/", {number, number}, number, divide},
      {"%", {number, number}, number, take_remainder},
      {"unary -", {number}, number, [](Call& call) { return negated(call[0]); }},
      {"unary +", {number}, number, [](Call& call) { return call[0]; }},
      {"||", {any, any}, text, concatenate},
      {"=", {any, any}, boolean, test_equality<std::equal_to<>>, compares},
      {"!=", {any, any}, boolean, test_equality<std::not_equal_to<>>, compares},
      {"<", {any, any}, boolean, test_order<std::less<>>, compares},
      {"<=", {any, any}, boolean, test_order<std::less_equal<>>, compares},
      {">", {any, any}, boolean, test_order<std::greater<>>, compares},
      {">=", {any, any}, boolean, test_order<std::greater_equal<>>, compares},
      {"in", {any, any}, boolean, is_in, compares | takes_nulls | repeats},
      {"between", {any, any, any}, boolean, is_between, compares | takes_nulls},
      {"not", {boolean}, boolean, [](Call& call) { return Scalar::of_boolean(call[0].integer == 0); }},
      {"is null",
       {any},
       boolean,
       [](Call& call) { return Scalar::of_boolean(call[0].is_null()); },
       takes_nulls},
      {"condition", {boolean}, boolean, [](Call& call) { return call[0]; }},
  };
}

Functions casts() {
  using enum Type;
  return {
      {"bigint", {any}, number, cast_to_bigint},
      {"double", {any}, number, cast_to_double},
      {"varchar", {any}, text, cast_to_varchar},
      {"boolean", {any}, boolean, cast_to_boolean},
      {"timestamp", {time}, time, [](Call& call) { return call[0]; }},
  };
}

}  // namespace tidegate::sql
