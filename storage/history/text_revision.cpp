#include "storage/history/text_revision.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "base/failure.hpp"
#include "base/keys.hpp"
#include "base/text_cursor.hpp"

namespace tidegate {
namespace {

/// A version is remembered until the watermark is this far past its time.
constexpr Duration ties_kept = std::chrono::hours{24};

std::string_view without_leading_zeros(std::string_view digits) {
  return digits.substr(std::min(digits.find_first_not_of('0'), digits.size()));
}

/// The next Number above or below, for a `step` of 1 or -1.
Number neighbouring_revision(Number number, int step) {
  const int rest = number.rest + step;
  if (std::in_range<std::int16_t>(rest)) return {number.nearest, static_cast<std::int16_t>(rest)};
  return {std::nextafter(number.nearest, step * std::numeric_limits<double>::max())};
}

}  // namespace

Number revision_of_text(std::string_view text) {
  // Positive doubles are in the order of their bits. These start at 2^97.
  std::uint64_t bits = 0x46;
  for (std::size_t at = 0; at < 7; ++at)
    bits = bits << 8U | (at < text.size() ? static_cast<unsigned char>(text[at]) : 0U);
  return {std::bit_cast<double>(bits)};
}

bool is_plain_revision(std::string_view text) {
  constexpr std::size_t exact_digits = 19;
  return text.size() <= exact_digits && (text.size() < 2 || text.front() != '0') &&
         std::ranges::all_of(text, is_digit);
}

std::strong_ordering compare_revisions(std::string_view left, std::string_view right) {
  if (!std::ranges::all_of(left, is_digit) || !std::ranges::all_of(right, is_digit)) return left <=> right;
  left = without_leading_zeros(left);
  right = without_leading_zeros(right);
  return left.size() != right.size() ? left.size() <=> right.size() : left <=> right;
}

Number RevisionTies::rank(std::string_view key, EventTime time, std::string_view text, Number own,
                          EventTime watermark) {
  const EventTime oldest = watermark - ties_kept;
  const bool is_plain = is_plain_revision(text);
  if (time < oldest || (is_plain && versions_.empty())) return own;
  if (versions_.size() >= forget_at_) {
    absl::erase_if(versions_, [&](const auto& entry) { return entry.second.time < oldest; });
    constexpr std::size_t slack = 4096;
    forget_at_ = 2 * versions_.size() + slack;
  }
  name_.assign(key).append(1, key_separator).append(std::to_string(time.nanos));
  if (const auto known = versions_.find(name_); known != versions_.end()) {
    const Greatest& greatest = known->second;
    const std::strong_ordering order = compare_revisions(text, greatest.text);
    if (std::is_eq(order)) return greatest.rank;
    if (std::is_lt(order)) return std::min(own, neighbouring_revision(greatest.rank, -1));
    own = std::max(own, neighbouring_revision(greatest.rank, 1));
  } else if (is_plain) {
    return own;
  }
  const Greatest& greatest = versions_[name_] = {time, std::string(text), own};
  if (durable_) journal(name_, greatest);
  return own;
}

void RevisionTies::journal(std::string_view name, const Greatest& greatest) {
  journal_.add().text(name).time(greatest.time).text(greatest.text).number(greatest.rank);
}

void RevisionTies::erase(const ErasedValues& erased) {
  absl::erase_if(versions_, [&](const auto& entry) { return erased.is_any(entry.first, entry.second.time); });
  journal_.invalidate();
}

void RevisionTies::save(Snapshot& snapshot) {
  journal_.flush(snapshot, versions_.size(), [&] {
    for (const auto& [name, greatest] : versions_) journal(name, greatest);
  });
}

void RevisionTies::restore(const SavedState& saved) {
  journal_.restore(saved, [&](Unpacker& in) {
    Greatest& greatest = versions_[in.text()];
    greatest = {in.event_time(), std::string(in.text()), in.number()};
    if (!std::isfinite(greatest.rank.nearest))
      throw Failure("the state is damaged: a revision is not a number");
  });
}

}  // namespace tidegate
