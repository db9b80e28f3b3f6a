#include "connectors/output/written_corrections.hpp"

#include <algorithm>

#include "base/trim.hpp"

namespace tidegate {

std::string WrittenCorrections::read(std::string_view line) {
  line_.clear();
  line_.append(line.substr(0, line.find('\n')));
  if (fields_.read(line_.view()) != nullptr || fields_[was_].empty() || fields_[now_].empty()) return {};
  std::string answer;
  for (const FieldId field : answer_) answer.append(fields_[field]).append(",");
  return answer;
}

void WrittenCorrections::add_written(std::string_view lines) {
  while (!lines.empty()) {
    const std::string_view line = take_line(lines);
    if (const std::string answer = read(line); !answer.empty())
      answers_[answer].push_back({std::string(fields_[now_]), std::string(line)});
  }
}

Bytes WrittenCorrections::lines() const {
  Bytes all;
  for (const auto& [answer, corrections] : answers_) {
    for (const Correction& correction : corrections) all.append(correction.line);
  }
  return all;
}

void WrittenCorrections::filter(std::string_view lines, Bytes& out) {
  while (!lines.empty() && !answers_.empty()) {
    const std::string_view line = take_line(lines);
    const auto known = answers_.find(read(line));
    if (known == answers_.end()) {
      out.append(line);
      continue;
    }
    std::deque<Correction>& written = known->second;
    if (const auto same = std::ranges::find(written, fields_[now_], &Correction::now);
        same != written.end()) {
      written.erase(written.begin(), same + 1);
    } else {
      const std::string_view was = fields_[was_];
      const auto was_at = static_cast<std::size_t>(was.data() - line_.data());
      out.append(std::string(line).replace(was_at, was.size(), written.back().now));
      written.clear();
    }
    if (written.empty()) answers_.erase(known);
  }
  out.append(lines);
}

}  // namespace tidegate
