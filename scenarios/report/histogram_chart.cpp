#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/count_text.hpp"
#include "scenarios/report/charts.hpp"
#include "scenarios/report/markup.hpp"

namespace tidegate::report {
namespace {

using Bin = std::array<std::size_t, outcome_looks.size()>;

std::size_t total(const Bin& bin) {
  return std::accumulate(bin.begin(), bin.end(), std::size_t{0});
}

/// The bins' upper ends, which all groups share. The first bin is for no wait at all.
std::vector<Duration> choose_edges(const std::vector<Group>& groups) {
  constexpr std::ptrdiff_t max_bins = 7;
  Duration longest{0};
  Duration short_wait = forever;
  for (const Group& group : groups) {
    const auto waiters = group.waiters();
    if (waiters.empty()) continue;
    short_wait = std::min(short_wait, waiters[waiters.size() / 20].wait);
    longest = std::max(longest, group.members.back().wait);
  }
  const auto steps = round_durations();
  const auto index_of = [&](Duration span) {
    return std::min(std::ranges::lower_bound(steps, span) - steps.begin(), std::ssize(steps) - 1);
  };
  const std::ptrdiff_t last = std::max<std::ptrdiff_t>(index_of(longest), 3);
  const std::ptrdiff_t first = std::min(index_of(short_wait), last - 3);
  const std::ptrdiff_t stride = (last - first) / max_bins + 1;
  std::vector<Duration> edges;
  for (std::ptrdiff_t at = last; at >= first; at -= stride)
    edges.push_back(steps[static_cast<std::size_t>(at)]);
  edges.front() = std::max(edges.front(), longest);
  edges.push_back(Duration::zero());
  std::ranges::reverse(edges);
  return edges;
}

std::string short_count(std::size_t count) {
  if (count < 10'000) return std::to_string(count);
  return count < 10'000'000 ? fmt::format("{}k", (count + 500) / 1000)
                            : fmt::format("{}M", (count + 500'000) / 1'000'000);
}

std::string draw_histogram(const Group& group, const std::vector<Duration>& edges) {
  constexpr double width = 320;
  constexpr double base = 92;
  constexpr double tallest = 70;
  constexpr double least_height = 2;
  std::vector<Bin> bins(edges.size());
  for (const Group::Member& member : group.members) {
    const auto bin = static_cast<std::size_t>(std::ranges::lower_bound(edges, member.wait) - edges.begin());
    ++bins[bin][static_cast<std::size_t>(member.outcome)];
  }
  const auto most = static_cast<double>(total(std::ranges::max(bins, {}, total)));
  const double step = width / static_cast<double>(bins.size());
  std::string content = line(0, base, width, base, "axis");
  for (std::size_t bin = 0; bin < bins.size(); ++bin) {
    const double left = step * static_cast<double>(bin);
    double top = base;
    for (std::size_t outcome = 0; outcome < outcome_looks.size(); ++outcome) {
      const std::size_t count = bins[bin][outcome];
      if (count == 0) continue;
      const double height = std::max(least_height, tallest * static_cast<double>(count) / most);
      top -= height;
      content += box(left + 2, top, step - 4, height, outcome_looks[outcome].style,
                     fmt::format("{} {}", with_commas(count), outcome_looks[outcome].meaning));
    }
    if (top < base) content += text_at(left + step / 2, top - 3, "mid small", short_count(total(bins[bin])));
    content += text_at(left + step / 2, base + 13, "mid dim small", brief(edges[bin]));
  }
  content += text_at(width / 2, base + 27, "mid dim small", "waited up to");
  return fmt::format(
      "<figure><figcaption><b>{}{}</b><br>{} in all, {} degraded<br>median {}, p99 {}, longest "
      "{}</figcaption>{}</figure>",
      clipped(group.name, 40), group.slice.empty() ? "" : " / " + clipped(group.slice, 40),
      with_commas(group.members.size()), with_commas(group.degraded), brief(group.percentile(50)),
      brief(group.percentile(99)), brief(group.members.back().wait),
      svg(width, base + 32, "The number of triggers by their wait", content));
}

}  // namespace

std::string draw_histograms(const std::vector<Group>& groups) {
  if (groups.empty()) return {};
  const std::vector<Duration> edges = choose_edges(groups);
  std::string out =
      R"(<h3>Waits <small>the number of triggers by how long they waited</small></h3><div class="waits">)";
  for (const Group& group : groups) out += draw_histogram(group, edges);
  return out + "</div>\n";
}

}  // namespace tidegate::report
