#pragma once

#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "base/failure.hpp"
#include "base/pack.hpp"
#include "base/struct_fields.hpp"

// Packs numbers, texts, times, structs that list their fields or pack themselves, and optionals and vectors
// of those.
namespace tidegate {

template <class T>
void pack_value(Packer& out, const T& value) {
  if constexpr (HasFields<T>) {
    const auto pack_all = [&](const auto&... members) { (pack_value(out, members), ...); };
    if constexpr (requires { value.added_fields(); }) {
      out.mark();
      std::apply(pack_all, value.added_fields());
    }
    std::apply(pack_all, value.fields());
  } else if constexpr (requires { value.pack(out); }) {
    value.pack(out);
  } else if constexpr (std::is_same_v<T, std::string>) {
    out.text(value);
  } else if constexpr (std::is_same_v<T, double>) {
    out.real(value);
  } else if constexpr (std::is_same_v<T, Duration>) {
    out.integer(value.count());
  } else if constexpr (requires { value.nanos; }) {
    out.time(value);
  } else if constexpr (requires { value.has_value(); }) {
    out.flag(value.has_value());
    if (value) pack_value(out, *value);
  } else if constexpr (requires { value.size(); }) {
    out.count(value.size());
    for (const auto& element : value) pack_value(out, element);
  } else {
    out.integer(static_cast<std::int64_t>(value));
  }
}

template <class T>
void unpack_value(Unpacker& in, T& value) {
  if constexpr (HasFields<T>) {
    const auto unpack_all = [&](auto&... members) { (unpack_value(in, members), ...); };
    if constexpr (requires { value.added_fields(); }) {
      if (in.take_mark()) std::apply(unpack_all, value.added_fields());
    }
    std::apply(unpack_all, value.fields());
  } else if constexpr (requires { T::unpack(in); }) {
    value = T::unpack(in);
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = in.text();
  } else if constexpr (std::is_same_v<T, double>) {
    value = in.real();
  } else if constexpr (std::is_same_v<T, Duration>) {
    value = Duration{in.integer()};
  } else if constexpr (requires { value.nanos; }) {
    value.nanos = in.integer();
  } else if constexpr (requires { value.has_value(); }) {
    if (in.flag()) unpack_value(in, value.emplace());
  } else if constexpr (requires { value.size(); }) {
    // Nothing is reserved, so a false count runs out of input before it runs out of memory.
    for (auto left = in.count(); left > 0; --left) unpack_value(in, value.emplace_back());
  } else {
    value = static_cast<T>(in.integer());
  }
}

template <class T>
Bytes packed(const T& value) {
  Bytes bytes;
  Packer out(bytes);
  pack_value(out, value);
  return bytes;
}

/// Throws a Failure if the bytes hold anything else.
template <class T>
T unpacked(std::string_view bytes) {
  Unpacker in(bytes);
  T value;
  unpack_value(in, value);
  if (!in.done()) throw Failure("packed data goes on past its end: is it from another version of tidegate?");
  return value;
}

}  // namespace tidegate
