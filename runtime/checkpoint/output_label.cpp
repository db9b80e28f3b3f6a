#include "runtime/checkpoint/output_label.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "base/keys.hpp"

namespace tidegate {
namespace {

std::uint64_t hash_before(const OutputFile& file, std::uint64_t end) {
  const std::uint64_t count = std::min<std::uint64_t>(end, 256);
  Bytes tail;
  if (count > 0) file.read_at(end - count, count, tail);
  return hash_text(tail.view());
}

}  // namespace

OutputMark OutputMark::of(const OutputFile& file) {
  return {file.size(), hash_before(file, file.size())};
}

bool OutputMark::is_in(const OutputFile& file) const {
  return file.is_stored() && file.size() >= size && hash_before(file, size) == tail_hash;
}

OutputLabel OutputLabel::parse(const std::string& text) {
  OutputLabel label;
  std::istringstream in(text);
  if (OutputMark end; in >> label.writer >> label.checkpoint >> end.size >> end.tail_hash) label.end = end;
  return label;
}

std::string OutputLabel::text() const {
  return end ? fmt::format("{} {} {} {}", writer, checkpoint, end->size, end->tail_hash) : writer;
}

}  // namespace tidegate
