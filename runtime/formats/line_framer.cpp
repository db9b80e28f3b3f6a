#include "runtime/formats/line_framer.hpp"

namespace tidegate {

std::size_t LineFramer::lead_in(std::string_view text, bool last) {
  if (state_.place == Place::top) {
    constexpr std::string_view mark = "\xEF\xBB\xBF";
    const bool may_become_mark = text.size() < mark.size() && mark.starts_with(text);
    if (text.empty() || (may_become_mark && !last)) return 0;
    state_.place = Place::between;
    return text.starts_with(mark) ? mark.size() : 0;
  }
  const std::size_t end = state_.place == Place::skipping ? text.find('\n') : text.find_first_not_of(" \t\r");
  if (end == std::string_view::npos) return text.size();
  state_.place = Place::between;
  return text[end] == '\n' ? end + 1 : end;
}

}  // namespace tidegate
