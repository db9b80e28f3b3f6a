#include "runtime/finalize/folder_coverage.hpp"

#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "runtime/finalize/partitions.hpp"

namespace tidegate {

FolderCoverage FolderCoverage::parse(std::string_view text, const std::string& path) {
  const auto damaged = [&] { return Failure(fmt::format("{} is damaged", path)); };
  const TimeReader times({});
  const auto time_in = [&](const std::string& word, EventTime unbounded) {
    const auto time = word == "-" ? unbounded : times.read(word);
    if (!time) throw damaged();
    return *time;
  };
  const std::vector<std::string> words =
      absl::StrSplit(std::string(text), absl::ByAnyChar(" \n"), absl::SkipEmpty());
  constexpr std::size_t header = 4;
  if (words.size() < header || words[0] != "partition" || words[2] != "begins") throw damaged();
  const auto partition = Partitioning::parse(words[1]);
  if (!partition) throw damaged();
  FolderCoverage coverage(*partition);
  coverage.begin_ = time_in(words[3], EventTime::min());
  for (std::size_t next = header; next < words.size(); next += 3) {
    if (next + 2 >= words.size() || words[next] != "gap") throw damaged();
    coverage.add_gap(
        {time_in(words[next + 1], EventTime::min()), time_in(words[next + 2], EventTime::max())});
  }
  return coverage;
}

std::string FolderCoverage::text() const {
  const auto word = [](EventTime time) { return time.finite() ? format_time(time) : "-"; };
  std::string lines = fmt::format("partition {}\nbegins {}\n", partition_.text(), word(begin_));
  for (const TimeSpan& gap : gaps_) lines += fmt::format("gap {} {}\n", word(gap.from), word(gap.to));
  return lines;
}

void FolderCoverage::begin_no_later_than(EventTime partition) {
  for (const TimeSpan& gap : gaps_) {
    if (gap.overlaps(partition_.span(partition))) partition = partition_.round_up(gap.to);
  }
  if (partition.finite() && (!begin_.finite() || partition < begin_)) begin_ = partition;
}

void FolderCoverage::add_gap(TimeSpan span) {
  if (span.from >= span.to) return;
  const auto touches = [&](const TimeSpan& gap) { return gap.from <= span.to && span.from <= gap.to; };
  for (const TimeSpan& gap : gaps_) {
    if (touches(gap)) span = {std::min(span.from, gap.from), std::max(span.to, gap.to)};
  }
  std::erase_if(gaps_, touches);
  gaps_.insert(std::ranges::upper_bound(gaps_, span.from, {}, &TimeSpan::from), span);
}

void FolderCoverage::fill(TimeSpan span) {
  if (span.from >= span.to) return;
  for (const TimeSpan& gap : std::exchange(gaps_, {})) {
    add_gap({gap.from, std::min(gap.to, span.from)});
    add_gap({std::max(gap.from, span.to), gap.to});
  }
}

bool FolderCoverage::is_whole(EventTime partition) const {
  return std::ranges::none_of(gaps_,
                              [&](const TimeSpan& gap) { return gap.overlaps(partition_.span(partition)); });
}

std::vector<TimeSpan> FolderCoverage::missing_spans() const {
  FolderCoverage rounded(partition_);
  rounded.add_gap({EventTime::min(), begin_});
  for (const TimeSpan& gap : gaps_)
    rounded.add_gap({partition_.start(gap.from), partition_.round_up(gap.to)});
  return std::move(rounded.gaps_);
}

}  // namespace tidegate
