// The targets for records that have schemas, and for Kafka's keys.
#include <algorithm>
#include <memory>
#include <optional>
#include <string>

#include "connectors/kafka/message_framer.hpp"
#include "formats/avro/avro_schema.hpp"
#include "formats/protobuf/protobuf_schema.hpp"
#include "formats/record_decoder.hpp"
#include "formats/schemas/json_schema.hpp"
#include "tests/fuzz/targets.hpp"

namespace tidegate::fuzz {
namespace {

Framing keyed_framing(Format format) {
  // Larger blocks would only make each input slow.
  constexpr std::size_t record_bytes = 4096;
  Framing framing{format, "input", record_bytes, {}, [](const std::string& /*warning*/) {}};
  SourcePlan& source = framing.source;
  source.kafka = "topic";
  source.format = format;
  source.changelog = Changelog::upsert;
  source.time = "ts";
  source.primary_key = {"id"};
  source.fields = {{"id"}, {"ts"}, {"a.b"}, {"$kafka_key"}, {"$kafka_headers.h"}};
  return framing;
}

/// Returns the records. Their columns must be those that their events give, whether or not those are wanted.
std::string checked_records(const SourcePlan& source, const Chunk& chunk) {
  Projection projection;
  projection.want_all({"id", "ts", "a.b", "$kafka_key"});
  const RecordBatch without_events = RecordDecoder(source, projection).decode(chunk);
  projection.wants_events = true;
  const RecordBatch without_digests = RecordDecoder(source, projection).decode(chunk);
  projection.digest_without = {{"ts"}};
  RecordDecoder decoder(source, projection);
  const RecordBatch direct = decoder.decode(chunk);
  const RecordBatch of_events = decoder.decode({direct.bytes, direct.frames});
  std::string records;
  for (std::size_t row = 0; row < direct.size(); ++row) {
    const Frame& frame = direct.frames[row];
    for (const RecordBatch* other : {&without_events, &without_digests, &of_events}) {
      require(other->frames[row].reject_reason.size == frame.reject_reason.size,
              "the same records are rejected");
      for (std::size_t column = 0; column < direct.columns.size(); ++column) {
        const auto field = static_cast<FieldId>(column);
        require(other->value(field, row).json() == direct.value(field, row).json(),
                "the columns are the same");
      }
    }
    records.append(std::to_string(frame.position.value)).append(direct.bytes[frame.reject_reason]);
    if (frame.reject_reason.size != 0) continue;
    require(of_events.digests[row] == direct.digests[row], "the digests are the same");
    require(without_digests.event(row) == direct.event(row), "the events are the same");
    require(direct.event(row).find('\n') == std::string_view::npos, "an event is one line");
    records.append(direct.event(row));
  }
  return records;
}

/// A new framer takes over after each piece. Nothing if the file is refused.
std::optional<std::string> records_of_file(std::string_view input, std::size_t piece) {
  const Framing framing = keyed_framing(Format::avro);
  std::string records;
  const bool accepted = accepts([&] {
    FramerState state;
    Bytes held;
    for (bool last = false; !last;) {
      held.append(input.substr(0, piece));
      last = input.size() < piece;
      input.remove_prefix(std::min(piece, input.size()));
      const auto framer = make_framer(framing, state);
      do {
        records += checked_records(framing.source, framer->frame(held, last));
      } while (framer->has_more());
      state = framer->state();
    }
    require(held.empty(), "a framer leaves nothing at the end");
  });
  return accepted ? std::optional(records) : std::nullopt;
}

void fuzz_avro_file(std::string_view input) {
  require(records_of_file(input, std::string_view::npos) == records_of_file(input, 1 + input.size() / 5),
          "the records are the same however the file is cut");
}

using CompileSchema = std::shared_ptr<const MessageSchema> (*)(std::string_view text, bool for_debezium);

/// The first line is a schema. The rest serves as a message's value, key and header, and as a tombstone's
/// key.
Target message_target(std::string name, CompileSchema compile) {
  return {std::move(name), [compile](std::string_view input) {
            const std::string_view text = take_part(input);
            const std::string message = std::string("\0\0\0\0\1", confluent_header_bytes).append(input);
            for (const Format format : {Format::jsonl, Format::debezium}) {
              registry::SchemaLookup found;
              if (!accepts([&] { found.schema = compile(text, format == Format::debezium); })) continue;
              const Framing framing = keyed_framing(format);
              kafka::MessageFramer framer(framing, "", {.find = [&](std::uint32_t /*id*/) { return found; }});
              const kafka::MessageView::Part header = input;
              Chunk chunk;
              for (const kafka::MessageView& view : {kafka::MessageView{message},
                                                     {message, message, {&header, 1}},
                                                     {"{}", input},
                                                     {std::nullopt, message},
                                                     {std::nullopt, input}})
                require(framer.add(view, {}, chunk), "a message whose schema is known does not wait");
              checked_records(framing.source, chunk);
            }
          }};
}

std::shared_ptr<const MessageSchema> compile_avro(std::string_view text, bool for_debezium) {
  return std::make_shared<const avro::Schema>(text, std::span<const SchemaReference>(), for_debezium);
}

std::shared_ptr<const MessageSchema> compile_protobuf(std::string_view text, bool /*for_debezium*/) {
  return protobuf::compile_indexed(text, [](const std::string& /*name*/) { return std::nullopt; });
}

}  // namespace

std::vector<Target> schema_targets() {
  return {{"avro_file", fuzz_avro_file},
          message_target("avro_message", compile_avro),
          message_target("protobuf_message", compile_protobuf),
          message_target("json_schema_message", compile_json_schema)};
}

}  // namespace tidegate::fuzz
