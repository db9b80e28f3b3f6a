#pragma once

#include <algorithm>
#include <map>
#include <memory>

#include "formats/folder_fields.hpp"
#include "formats/input_formats.hpp"
#include "messages/record_batch.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// Makes a MessagePartsDecoder. That holds a RecordDecoder, so its header cannot be included here.
std::unique_ptr<FormatDecoder> make_message_parts_decoder(const SourcePlan& source,
                                                          const Projection& projection);

/// Turns the chunks of one source into columns, whatever their format, and whether they are from files or
/// from a topic. A chunk's result depends on nothing but the chunk, so several decoders can share a
/// partition's chunks. One thread uses a decoder at a time.
class RecordDecoder {
 public:
  /// Both must outlive it. The projection must not change after the first `decode`.
  RecordDecoder(const SourcePlan& source, const Projection& projection)
      : source_(source), projection_(projection) {}

  /// A record that cannot be decoded becomes a row with a `reject_reason`.
  RecordBatch decode(Chunk chunk) {
    if (has_folder_fields(chunk)) {
      if (!folder_fields_) folder_fields_ = make_folder_fields_decoder(source_, projection_);
      return folder_fields_->decode(std::move(chunk));
    }
    const auto has_parts = [](const Frame& frame) { return frame.message_parts != 0; };
    if (source_.kafka.empty() || std::ranges::none_of(chunk.frames, has_parts))
      return decode_values(std::move(chunk));
    if (!message_parts_) message_parts_ = make_message_parts_decoder(source_, projection_);
    return message_parts_->decode(std::move(chunk));
  }

  /// The same without what Kafka's keys and headers add.
  RecordBatch decode_values(Chunk chunk) {
    const Format format = chunk.format ? chunk.format->format : Format::jsonl;
    std::unique_ptr<FormatDecoder>& decoder = decoders_[format];
    if (!decoder) decoder = input_format(format).make_decoder(source_, projection_);
    return decoder->decode(std::move(chunk));
  }

 private:
  const SourcePlan& source_;
  const Projection& projection_;
  std::unique_ptr<FormatDecoder> message_parts_;
  std::map<Format, std::unique_ptr<FormatDecoder>>
      decoders_;  ///< Each file of a source can have its own format.
  std::unique_ptr<FormatDecoder> folder_fields_;
};

}  // namespace tidegate
