#include "base/time_formats.hpp"

#include <initializer_list>

namespace tidegate {
namespace {

struct Spelling {
  std::string format;
  TimePattern pattern;
};

std::vector<Spelling> with_clocks(std::initializer_list<std::string_view> dates) {
  std::vector<Spelling> all;
  const auto add = [&](const std::string& format) { all.push_back({format, TimePattern(format)}); };
  for (const std::string_view date : dates) {
    for (const std::string_view between : {" ", ", ", "T", ":"}) {
      for (const std::string_view clock : {"%H:%M:%S.%f", "%H:%M", "%I:%M:%S.%f %p", "%I:%M %p"}) {
        for (const std::string_view zone : {"", " %z"})
          add(std::string(date).append(between).append(clock).append(zone));
      }
    }
    add(std::string(date));
  }
  return all;
}

std::vector<Spelling> plain_spellings() {
  std::vector<Spelling> all =
      with_clocks({"%Y/%m/%d", "%Y-%m-%d", "%Y.%m.%d", "%d %b %Y", "%d-%b-%Y", "%d/%b/%Y", "%d. %b %Y",
                   "%b %d, %Y", "%b %d %Y", "%a, %d %b %Y", "%a, %b %d, %Y", "%a %b %d %Y"});
  for (const char* format : {"%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S %z %Y"})
    all.push_back({format, TimePattern(format)});
  return all;
}

}  // namespace

std::optional<CivilTime> read_common_time_format(std::string_view text) {
  static const std::vector<Spelling> spellings = plain_spellings();
  // A file keeps to one format, so the last match is tried first. No text has two meanings among these
  // formats, so the order changes no result.
  static thread_local std::size_t last = 0;
  // A space in a pattern also matches no space at all, which would let `2026/1/110:00` pass.
  const auto runs_together = [&] {
    const std::size_t colon = text.find(':');
    const std::size_t before =
        colon == std::string_view::npos ? colon : text.substr(0, colon).find_last_not_of("0123456789");
    return before != std::string_view::npos && text[before] != ' ' && text[before] != 'T' &&
           colon - before != 5;
  };
  if (runs_together()) return std::nullopt;
  for (std::size_t tried = 0; tried < spellings.size(); ++tried) {
    const std::size_t index = (last + tried) % spellings.size();
    const std::optional<CivilTime> civil = spellings[index].pattern.read(text);
    if (!civil) continue;
    last = index;
    return civil;
  }
  return std::nullopt;
}

std::vector<std::string> ambiguous_date_formats(std::string_view text) {
  static const std::vector<Spelling> spellings =
      with_clocks({"%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m.%d.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y",
                   "%m/%d/%y", "%d.%m.%y", "%m.%d.%y"});
  std::vector<std::string> formats;
  for (const Spelling& spelling : spellings) {
    const bool is_new_order = formats.empty() || formats.back()[1] != spelling.format[1];
    if (formats.size() < 2 && is_new_order && spelling.pattern.read(text)) formats.push_back(spelling.format);
  }
  return formats;
}

}  // namespace tidegate
