#include "scenarios/report/markup.hpp"

#include <fmt/core.h>
#include <vector>

#include "base/json_text.hpp"
#include "base/time_text.hpp"
#include "base/utf8.hpp"

namespace tidegate::report {

std::string escape(std::string_view text) {
  std::string out;
  // The round trip through JSON replaces the bytes that are not UTF-8.
  for (const char byte : unquote(json_string(text))) {
    if (std::string_view("&<>\"'\n\t").find(byte) != std::string_view::npos) {
      out += fmt::format("&#{};", static_cast<int>(byte));
    } else {
      out += static_cast<unsigned char>(byte) < ' ' ? ' ' : byte;
    }
  }
  return out;
}

std::string clipped(std::string_view text, std::size_t most) {
  std::vector<std::size_t> starts;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!continues_character(text[at])) starts.push_back(at);
  }
  if (starts.size() <= most) return escape(text);
  const std::size_t tail = most / 3;
  return escape(text.substr(0, starts[most - tail - 1])) + "…" +
         escape(text.substr(starts[starts.size() - tail]));
}

std::string brief(Duration span) {
  using namespace std::chrono_literals;
  if (span == forever) return "never";
  if (span >= 1h) return format_duration(std::chrono::floor<std::chrono::minutes>(span));
  if (span >= 1min) return format_duration(std::chrono::floor<std::chrono::seconds>(span));
  const auto nanos = static_cast<double>(span.count());
  if (span >= 999500us) return fmt::format("{:.3g}s", nanos / 1e9);
  if (span >= 1us) return fmt::format("{:.3g}ms", nanos / 1e6);
  return format_duration(span);
}

std::string percent(std::size_t part, std::size_t whole) {
  if (part == 0) return "0%";
  if (part == whole) return "100%";
  const double share = 100.0 * static_cast<double>(part) / static_cast<double>(whole);
  if (share < 0.1) return "&lt;0.1%";
  return share > 99.9 ? "&gt;99.9%" : fmt::format("{:.1f}%", share);
}

std::string text_at(double x, double y, std::string_view style, std::string_view markup) {
  return fmt::format(R"(<text x="{:.0f}" y="{:.0f}" class="{}">{}</text>)", x, y, style, markup);
}

std::string line(double x1, double y1, double x2, double y2, std::string_view style) {
  return fmt::format(R"(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" class="{}"/>)", x1, y1, x2, y2, style);
}

std::string box(double x, double y, double width, double height, std::string_view style,
                std::string_view tip) {
  return fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" class="{}"{})", x, y,
                     width, height, style,
                     tip.empty() ? "/>" : fmt::format("><title>{}</title></rect>", tip));
}

std::string svg(double width, double height, std::string_view description, std::string_view content) {
  return fmt::format(R"(<svg viewBox="0 0 {:.0f} {:.0f}" role="img" aria-label="{}">{}</svg>)"
                     "\n",
                     width, height, description, content);
}

}  // namespace tidegate::report
