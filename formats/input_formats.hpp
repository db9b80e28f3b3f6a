#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "formats/framer.hpp"
#include "messages/record_batch.hpp"

namespace tidegate {

/// Decodes the chunks of one format. One thread uses it at a time.
class FormatDecoder {
 public:
  virtual ~FormatDecoder() = default;

  /// The result depends on nothing but the chunk. A record that cannot be decoded gets a `reject_reason`.
  virtual RecordBatch decode(Chunk chunk) = 0;
};

/// A line of the table of the formats that can be read.
struct InputFormat {
  Format format;
  std::array<std::string_view, 3> extensions;
  /// Cuts a file into records. A topic needs none, since each message is one.
  std::unique_ptr<Framer> (*make_framer)(const Framing& framing, FramerState state);
  /// The arguments must outlive the result.
  std::unique_ptr<FormatDecoder> (*make_decoder)(const SourcePlan& source, const Projection& projection);
};

const InputFormat& input_format(Format format);

/// The format that a file's extension stands for, or the one before that of its compression; JSONL if it is
/// unknown.
Format format_by_extension(std::string_view path);

bool is_compressed_name(std::string_view path);

inline std::unique_ptr<Framer> make_framer(const Framing& framing, FramerState state = {}) {
  return input_format(framing.format).make_framer(framing, std::move(state));
}

// What the table lists.

/// JSONL, an array of objects, or objects over several lines.
std::unique_ptr<Framer> make_json_framer(const Framing& framing, FramerState state);
std::unique_ptr<Framer> make_jsonl_framer(const Framing& framing, FramerState state);
std::unique_ptr<Framer> make_csv_framer(const Framing& framing, FramerState state);
std::unique_ptr<Framer> make_msgpack_framer(const Framing& framing, FramerState state);
std::unique_ptr<Framer> make_debezium_framer(const Framing& framing, FramerState state);
std::unique_ptr<Framer> make_avro_framer(const Framing& framing, FramerState state);
/// Throws a Failure: a Parquet file is read from its end, by `ParquetReader`.
std::unique_ptr<Framer> refuse_parquet_stream(const Framing& framing, FramerState state);

std::unique_ptr<FormatDecoder> make_json_decoder(const SourcePlan& source, const Projection& projection);
std::unique_ptr<FormatDecoder> make_arrow_decoder(const SourcePlan& source, const Projection& projection);
std::unique_ptr<FormatDecoder> make_csv_decoder(const SourcePlan& source, const Projection& projection);
std::unique_ptr<FormatDecoder> make_msgpack_decoder(const SourcePlan& source, const Projection& projection);
std::unique_ptr<FormatDecoder> make_debezium_decoder(const SourcePlan& source, const Projection& projection);
/// For Avro, and for Protobuf too, since one topic may hold both.
std::unique_ptr<FormatDecoder> make_schema_decoder(const SourcePlan& source, const Projection& projection);

}  // namespace tidegate
