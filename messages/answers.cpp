#include "messages/answers.hpp"

#include <fmt/core.h>

#include "base/display_text.hpp"

namespace tidegate {

std::string answer_json(const Answer& answer, std::string_view values) {
  const bool shows_watermark =
      answer.wait == Wait::timeout || answer.wait == Wait::lagging || answer.wait == Wait::idle;
  return fmt::format(R"({{"status":"{}","wait":"{}","as_of":{},"values":{}{}}})",
                     status_names[static_cast<std::size_t>(answer.status)],
                     wait_names[static_cast<std::size_t>(answer.wait)], time_json(answer.as_of),
                     values.empty() ? "null" : values,
                     shows_watermark ? R"(,"watermark":)" + time_json(answer.watermark) : "");
}

}  // namespace tidegate
