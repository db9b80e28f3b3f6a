#include "messages/output_batch.hpp"

#include "base/failure.hpp"

namespace tidegate {

void OutputBatch::append(const OutputBatch& more) {
  ensure(lines_.size() < Span::max_bytes, "a batch of output has outgrown its offsets");
  const std::uint32_t lines = lines_.append(more.lines()).offset;
  const std::uint32_t texts = texts_.append(more.texts_.view()).offset;
  for (const std::uint32_t end : more.ends_) ends_.push_back(lines + end);
  for (Label label : more.labels_) {
    for (Span* kept : {&label.key, &label.slice, &label.id, &label.fields}) kept->offset += texts;
    labels_.push_back(label);
  }
  if (as_json && more.as_json) as_json->append(*more.as_json);
}

}  // namespace tidegate
