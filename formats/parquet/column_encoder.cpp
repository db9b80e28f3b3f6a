#include "formats/parquet/column_encoder.hpp"

#include <algorithm>
#include <bit>
#include <type_traits>
#include <utility>

#include "formats/parquet/run_writer.hpp"

namespace tidegate::pages {
namespace {

using Bounds = ColumnEncoder::Bounds;

void append_levels(const Buffer<std::uint16_t>& levels, std::uint16_t greatest, Bytes& body) {
  if (greatest == 0) return;
  const std::size_t length_at = body.size();
  body.commit(body.room(sizeof(std::uint32_t)) + sizeof(std::uint32_t));
  append_runs(levels, static_cast<unsigned>(std::bit_width(greatest)), body);
  store(body.data() + length_at, body.since(length_at + sizeof(std::uint32_t)).size);
}

template <class Number>
std::string plain_bytes_of(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

/// The values are each a `Stored`, and their bounds each a `Number`.
template <class Number, class Stored = Number>
Bounds bounds_of_numbers(std::string_view values, const std::optional<Bounds>& before) {
  auto least = before ? load<Number>(before->least.data()) : static_cast<Number>(load<Stored>(values.data()));
  Number greatest = before ? load<Number>(before->greatest.data()) : least;
  for (std::size_t at = 0; at < values.size(); at += sizeof(Stored)) {
    const auto number = static_cast<Number>(load<Stored>(values.data() + at));
    least = std::min(least, number);
    greatest = std::max(greatest, number);
  }
  // The format asks for bounds that include both zeros.
  if constexpr (std::is_floating_point_v<Number>) {
    if (least == 0) least = -Number{0};
    if (greatest == 0) greatest = 0;
  }
  return {plain_bytes_of(least), plain_bytes_of(greatest)};
}

/// Texts, or with a `width`, decimals, whose first byte has a sign.
Bounds bounds_of_bytes(std::string_view values, std::size_t width, const std::optional<Bounds>& before) {
  const auto take = [&] {
    const std::size_t lead = width == 0 ? sizeof(std::uint32_t) : 0;
    const std::string_view value =
        values.substr(lead, width == 0 ? load<std::uint32_t>(values.data()) : width);
    values.remove_prefix(lead + value.size());
    return value;
  };
  const auto is_less = [width](std::string_view one, std::string_view other) {
    if (width == 0 || one.front() == other.front()) return one < other;
    return static_cast<signed char>(one.front()) < static_cast<signed char>(other.front());
  };
  std::string_view least = before ? before->least : take();
  std::string_view greatest = before ? before->greatest : least;
  while (!values.empty()) {
    const std::string_view value = take();
    if (is_less(greatest, value)) {
      greatest = value;
    } else if (is_less(value, least)) {
      least = value;
    }
  }
  return {std::string(least), std::string(greatest)};
}

}  // namespace

void ColumnEncoder::widen_bounds(std::string_view values) {
  if (values.empty()) return;
  bounds_ = [&] {
    switch (column_.kind) {
      case LeafColumn::Kind::boolean:
        return bounds_of_numbers<std::uint8_t, std::uint16_t>(values, bounds_);
      case LeafColumn::Kind::int32:
        return bounds_of_numbers<std::int32_t>(values, bounds_);
      case LeafColumn::Kind::int64:
        return bounds_of_numbers<std::int64_t>(values, bounds_);
      case LeafColumn::Kind::uint64:
        return bounds_of_numbers<std::uint64_t>(values, bounds_);
      case LeafColumn::Kind::float32:
        return bounds_of_numbers<float>(values, bounds_);
      case LeafColumn::Kind::float64:
        return bounds_of_numbers<double>(values, bounds_);
      default:
        return bounds_of_bytes(values, column_.width, bounds_);
    }
  }();
}

ColumnEncoder::Page ColumnEncoder::finish_page(Bytes& body) {
  const std::size_t entries = definitions_.size();
  append_levels(repetitions_, column_.max_repetition, body);
  append_levels(definitions_, column_.max_definition, body);
  nulls_ += entries - static_cast<std::size_t>(std::ranges::count(definitions_, column_.max_definition));

  // The levels are written, so their memory can take the indexes.
  Buffer<std::uint16_t>& indexes = definitions_;
  const std::size_t known_bytes = dictionary_.values().size();
  uses_dictionary_ = uses_dictionary_ && dictionary_.add(values_.view(), indexes);
  widen_bounds(uses_dictionary_ ? dictionary_.values().substr(known_bytes) : values_.view());
  if (uses_dictionary_) {
    body.append(static_cast<char>(dictionary_.index_bits()));
    append_runs(indexes, dictionary_.index_bits(), body);
  } else if (column_.kind == LeafColumn::Kind::boolean) {
    append_packed({reinterpret_cast<const std::uint16_t*>(values_.data()), values_.size() / column_.width}, 1,
                  body);
  } else {
    body.append(values_.view());
  }
  definitions_.clear();
  repetitions_.clear();
  values_.clear();
  return {entries, uses_dictionary_};
}

}  // namespace tidegate::pages
