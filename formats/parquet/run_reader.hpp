#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace tidegate::pages {

/// Reads Parquet's hybrid of repeated and bit-packed runs, in which pages keep levels and dictionary indexes.
/// It throws std::invalid_argument for damage.
class RunReader {
 public:
  RunReader() = default;
  /// Each number has `bits`.
  RunReader(std::string_view bytes, std::size_t bits);

  void read(std::span<std::uint32_t> numbers);
  /// Passes over `count` numbers if they are a part of one run of `number`. Returns whether they were.
  bool skip_repeats(std::uint32_t number, std::size_t count);

 private:
  void start_run();
  void unpack(std::span<std::uint32_t> numbers);

  std::string_view rest_;  ///< What follows the current run.
  std::size_t bits_ = 0;
  std::size_t left_ = 0;  ///< Of the current run's numbers.
  std::uint32_t repeated_ = 0;
  std::string_view packed_;  ///< From a bit-packed run's start to the end of all. Otherwise empty.
  std::size_t next_bit_ = 0;
};

}  // namespace tidegate::pages
