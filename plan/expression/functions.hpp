#pragma once

#include <any>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plan/expression/scalar.hpp"

namespace tidegate::sql {

/// The most bytes of a text that an expression builds.
inline constexpr std::size_t max_text_bytes = std::size_t{1} << 20U;

/// One row's call of a function.
struct Call {
  const Scalar& operator[](std::size_t index) const { return arguments[index]; }
  std::size_t size() const { return arguments.size(); }
  Scalar text(std::string made) const { return Scalar::of_text(converter.keep(std::move(made))); }
  /// Notes that an argument cannot be used, and returns null. `reason` follows "which", as in "is not a
  /// list".
  Scalar refuse(std::size_t index, std::string reason) {
    refused = index;
    refusal = std::move(reason);
    return {};
  }

  Converter& converter;
  std::span<Scalar> arguments;  ///< Each has its parameter's type, or is null.
  Comparison order = Comparison::order;
  const std::any* prepared = nullptr;
  std::size_t refused = 0;
  std::string refusal;
};

/// A function, an operator or a cast.
struct Function {
  enum Trait : std::uint8_t {
    takes_nulls = 1U,  ///< Any other gives null, without being called, if an argument is null.
    compares = 2U,     ///< If one argument is known to be a number, a time or a boolean, all must be.
    picks = 4U,        ///< Its result is one of its arguments.
    repeats = 8U,      ///< Its last parameter may be given any number of times.
  };

  bool has(Trait trait) const { return (traits & trait) != 0; }

  std::string_view name;
  std::vector<Type> parameters;
  Type result = Type::any;
  Scalar (*apply)(Call&) = nullptr;
  unsigned traits = 0;
  std::size_t optional = 0;  ///< How many of the last parameters may be left out.
  /// Works out what depends only on the arguments after the first, such as a compiled pattern. That is done
  /// once if they are constants. It may refuse one.
  std::any (*prepare)(Call&) = nullptr;
};

using Functions = std::vector<Function>;

/// These two cannot be called by name.
Functions operators();
Functions casts();

Functions number_functions();
Functions text_functions();
Functions pattern_functions();
Functions time_functions();
Functions list_functions();
Functions risk_functions();

Scalar add(const Scalar& left, const Scalar& right);
/// The least of the values that are not null if `sign` is -1, and the greatest if it is 1. Nothing if two
/// cannot be compared.
std::optional<Scalar> find_extreme(std::span<const Scalar> values, int sign, const Call& call);
Scalar list_contains(Call& call);
Scalar list_length(const Scalar& list);

}  // namespace tidegate::sql
