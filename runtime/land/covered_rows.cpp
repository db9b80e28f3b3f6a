#include "runtime/land/covered_rows.hpp"

#include <algorithm>

namespace tidegate {

void CoveredRows::add(std::string_view origin, std::uint32_t partition, std::int64_t first,
                      std::int64_t last) {
  if (first > last) return;
  Runs& runs = runs_[{std::string(origin), partition}];
  auto next = runs.upper_bound(last == INT64_MAX ? last : last + 1);
  while (next != runs.begin() && (std::prev(next)->second >= first || std::prev(next)->second + 1 == first)) {
    first = std::min(first, std::prev(next)->first);
    last = std::max(last, std::prev(next)->second);
    next = runs.erase(std::prev(next));
  }
  runs[first] = last;
}

void CoveredRows::add_through(std::string_view origin, std::uint32_t partition, std::int64_t last,
                              std::vector<std::int64_t> except) {
  std::ranges::sort(except);
  std::int64_t first = INT64_MIN;
  for (const std::int64_t position : except) {
    add(origin, partition, first, std::min(last, position - 1));
    first = position + 1;
  }
  add(origin, partition, first, last);
}

void CoveredRows::add(const CoveredRows& other) {
  for (const auto& [place, runs] : other.runs_) {
    for (const auto& [first, last] : runs) add(place.first, place.second, first, last);
  }
}

const CoveredRows::Runs* CoveredRows::find(std::string_view origin, std::uint32_t partition) const {
  const auto found = runs_.find({std::string(origin), partition});
  return found == runs_.end() ? nullptr : &found->second;
}

bool CoveredRows::contains(const Runs& runs, std::int64_t position) {
  const auto next = runs.upper_bound(position);
  return next != runs.begin() && std::prev(next)->second >= position;
}

// Each position is packed as its distance from the one before, which is short.

void CoveredRows::pack(Packer& out) const {
  out.count(runs_.size());
  for (const auto& [place, runs] : runs_) {
    out.text(place.first).count(place.second).count(runs.size());
    std::uint64_t before = 0;
    for (const auto& [first, last] : runs) {
      for (const std::int64_t position : {first, last}) {
        out.count(static_cast<std::uint64_t>(position) - before);
        before = static_cast<std::uint64_t>(position);
      }
    }
  }
}

CoveredRows CoveredRows::unpack(Unpacker& in) {
  CoveredRows covered;
  for (auto places = in.count(); places > 0; --places) {
    const std::string_view origin = in.text();
    const auto partition = static_cast<std::uint32_t>(in.count());
    std::uint64_t position = 0;
    for (auto left = in.count(); left > 0; --left) {
      const auto first = static_cast<std::int64_t>(position += in.count());
      covered.add(origin, partition, first, static_cast<std::int64_t>(position += in.count()));
    }
  }
  return covered;
}

}  // namespace tidegate
