#include "storage/aggregate/span_index.hpp"

#include <bit>

namespace tidegate {
namespace {

constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63U;

/// Keeps the order.
std::uint64_t bits_of(EventTime time) {
  return static_cast<std::uint64_t>(time.nanos) ^ sign_bit;
}

EventTime time_of(std::uint64_t bits) {
  return {static_cast<std::int64_t>(bits ^ sign_bit)};
}

int level_of(const SpanIndex::Reads& reads) {
  return 63 - std::countl_zero((bits_of(reads.first) ^ bits_of(reads.last)) | 1U);
}

}  // namespace

void SpanIndex::add(const Reads& reads, const Stamp& stamp, std::string_view cells) {
  if (reads.last < reads.first) return;
  if (reads.last == EventTime::max()) return endless_.add({reads.first, reads.tag}, stamp, cells);
  // The lowest level also has the spans of one instant, which either fold then finds by that instant.
  Level& level = levels_[level_of(reads)];
  level.by_first.add({reads.first, reads.tag}, stamp, cells);
  level.by_last.add({reads.last, reads.tag}, stamp, cells);
}

void SpanIndex::erase(const Reads& reads) {
  if (reads.last < reads.first) return;
  if (reads.last == EventTime::max()) return endless_.erase({reads.first, reads.tag});
  Level& level = levels_[level_of(reads)];
  level.by_first.erase({reads.first, reads.tag});
  level.by_last.erase({reads.last, reads.tag});
}

void SpanIndex::fold(EventTime at, Aggregator& aggregator) {
  endless_.fold(EventTime::min(), at, aggregator);
  for (auto& [height, level] : levels_) {
    const std::uint64_t bit = std::uint64_t{1} << static_cast<unsigned>(height);
    if ((bits_of(at) & bit) == 0) {
      level.by_first.fold(time_of(bits_of(at) & ~(bit - 1)), at, aggregator);
    } else {
      level.by_last.fold(at, time_of(bits_of(at) | (bit - 1)), aggregator);
    }
  }
}

}  // namespace tidegate
