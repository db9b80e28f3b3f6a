#include "formats/line_framer.hpp"

#include "base/utf8.hpp"

namespace tidegate {

std::size_t LineFramer::lead_in(std::string_view text, bool last) {
  if (state_.place == Place::top) {
    const bool may_become_mark = text.size() < byte_order_mark.size() && byte_order_mark.starts_with(text);
    if (text.empty() || (may_become_mark && !last)) return 0;
    state_.place = Place::between;
    return text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
  }
  const std::size_t end = state_.place == Place::skipping ? text.find('\n') : text.find_first_not_of(blanks);
  if (end == std::string_view::npos) return text.size();
  state_.place = Place::between;
  return text[end] == '\n' ? end + 1 : end;
}

}  // namespace tidegate
