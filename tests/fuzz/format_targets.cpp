#include <simdjson.h>

// The targets for records: how they are saved, framed and read.
#include <algorithm>
#include <array>
#include <optional>

#include "actors/output/recovered_records.hpp"
#include "base/field_reader.hpp"
#include "base/json_text.hpp"
#include "base/number.hpp"
#include "base/utf8.hpp"
#include "connectors/kafka/message_framer.hpp"
#include "connectors/redis/feast_layout.hpp"
#include "connectors/redis/feast_values.hpp"
#include "connectors/redis/slot_map.hpp"
#include "connectors/redis/store_layout.hpp"
#include "connectors/redis/write_queue.hpp"
#include "formats/framer.hpp"
#include "formats/input_formats.hpp"
#include "formats/spelled_number.hpp"
#include "formats/transcoder.hpp"
#include "plan/destinations.hpp"
#include "tests/fuzz/saved_stream.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/decoded.hpp"

namespace tidegate::fuzz {
namespace {

/// How many bytes to give at a time, so that the cuts vary with the input and their count stays small.
std::size_t piece_size(std::string_view input) {
  return std::max(1 + input.size() % 7, input.size() / 12);
}

void require_object(std::string_view json) {
  const Bytes padded(json);
  // A new reader costs more than a small record does. One that makes digests learns no layouts.
  static FieldReader reader = [] {
    FieldReader made;
    made.want_digest({});
    return made;
  }();
  const char* fault = reader.read(padded.view());
  require(fault == nullptr || std::string_view(fault).starts_with("nested"),
          "the JSON that is made is valid");
  require(json.find('\n') == std::string_view::npos, "the JSON that is made is one line");
}

void require_value(const std::string& json) {
  require_object(R"({"v":)" + json + "}");
}

Framing framing_of(Format format) {
  using Use = NamedField::Use;
  Framing framing{.format = format, .name = "input", .warn = [](const std::string& /*warning*/) {}};
  SourcePlan& source = framing.source;
  source.time = "ts";
  source.slice = "region";
  source.primary_key = {"id"};
  source.fields = {{"ts", Use::value}, {"id", Use::key}, {"amount", Use::number}, {"a.b", Use::value}};
  source.debezium.heartbeat_table = "beat";
  source.debezium.decimals = {{"price", 2}};
  return framing;
}

/// A format's columns must be those that its events give as JSON, whether or not the events are wanted.
void require_columns_of_events(const Framing& framing, const Chunk& chunk) {
  Projection projection;
  projection.want_all({"id", "ts", "amount", "a", "a.b", "$watermark"});
  projection.digest_without = {{"ts"}};
  const RecordBatch without_events = RecordDecoder(framing.source, projection).decode(chunk);
  projection.wants_events = true;
  RecordDecoder decoder(framing.source, projection);
  const RecordBatch direct = decoder.decode(chunk);
  const RecordBatch of_events = decoder.decode({direct.bytes, direct.frames});
  for (const RecordBatch* other : {&without_events, &of_events}) {
    for (std::size_t row = 0; row < direct.size(); ++row) {
      require(other->text(row) == direct.text(row) && other->digests[row] == direct.digests[row],
              "the events are the same");
      for (std::size_t column = 0; column < direct.columns.size(); ++column) {
        const auto field = static_cast<FieldId>(column);
        require(other->value(field, row).json() == direct.value(field, row).json(),
                "the columns are the same");
      }
    }
  }
}

void describe_frames(const Chunk& chunk, std::string& out) {
  for (const Frame& frame : chunk.frames) {
    for (const Span span : {frame.text, frame.reject_reason, frame.envelope}) {
      require(span.offset + span.size <= chunk.bytes.size(), "a frame lies in its chunk");
      out.append(chunk.bytes[span]).append("|");
    }
    for (const auto number :
         {frame.position.value, frame.time.nanos, static_cast<std::int64_t>(frame.change)})
      out.append(reinterpret_cast<const char*>(&number), sizeof number);
  }
}

void require_objects(const Chunk& chunk, Format format) {
  // JSON itself is validated later.
  if (format == Format::jsonl) return;
  for (const Frame& frame : chunk.frames) {
    if (frame.reject_reason.size == 0) require_object(chunk.bytes[frame.text]);
  }
}

/// Nothing if the input is refused as a whole.
std::optional<std::string> whole_frames(const Framing& framing, std::string_view input) {
  Bytes held(input);
  Chunk chunk;
  if (!accepts([&] { chunk = make_framer(framing)->frame(held, true); })) return std::nullopt;
  require(held.empty(), "a framer leaves nothing at the end");
  require_columns_of_events(framing, chunk);
  chunk = testing::decoded(std::move(chunk), framing.source);
  std::string frames;
  describe_frames(chunk, frames);
  require_objects(chunk, framing.format);
  return frames;
}

/// The same in pieces. For half of all inputs, a new framer takes over at each cut.
std::optional<std::string> cut_frames(const Framing& framing, std::string_view input) {
  const std::size_t piece = piece_size(input);
  const bool restarts = input.size() % 2 == 0;
  std::string frames;
  const bool accepted = accepts([&] {
    auto framer = make_framer(framing);
    Bytes held;
    for (bool last = false; !last;) {
      held.append(input.substr(0, piece));
      last = input.size() < piece;
      input.remove_prefix(std::min(piece, input.size()));
      if (restarts) framer = make_framer(framing, framer->state());
      describe_frames(testing::decoded(framer->frame(held, last), framing.source), frames);
    }
    require(held.empty(), "a framer leaves nothing at the end");
  });
  return accepted ? std::optional(frames) : std::nullopt;
}

Target framer_target(std::string name, const Framing& usual) {
  constexpr std::size_t small_limit = 48;
  std::array framings{usual, usual};
  framings.back().record_bytes = small_limit;
  return {std::move(name), [framings](std::string_view input) {
            for (const Framing& framing : framings) {
              require(whole_frames(framing, input) == cut_frames(framing, input),
                      "the frames are the same however the input is cut");
            }
          }};
}

void fuzz_message(std::string_view input) {
  for (const Format format : {Format::jsonl, Format::msgpack, Format::debezium}) {
    kafka::MessageFramer framer(framing_of(format), "");
    Chunk chunk;
    framer.add(input, {}, chunk);
    chunk = testing::decoded(std::move(chunk), framing_of(format).source);
    std::string frames;
    describe_frames(chunk, frames);
    require_objects(chunk, format);
  }
}

/// Nothing if the input is damaged, or unpacks to much.
std::optional<std::string> transcoded(const Framing& framing, std::string_view input, std::size_t piece) {
  constexpr std::size_t most = std::size_t{256} << 10U;
  constexpr std::size_t step = 1000;
  Bytes text;
  const bool accepted = accepts([&] {
    Transcoder::is_needed(framing, input.substr(0, piece));
    Transcoder decoder(framing);
    for (bool last = false; !last && text.size() < most;) {
      decoder.input().append(input.substr(0, piece));
      last = input.size() < piece;
      input.remove_prefix(std::min(piece, input.size()));
      do {
        decoder.decode(step, last, text);
      } while (!decoder.needs_input() && text.size() < most);
    }
  });
  return accepted && text.size() < most ? std::optional(std::string(text.view())) : std::nullopt;
}

void fuzz_decoder(std::string_view input) {
  for (const char* encoding : {"", "windows-1252", "shift_jis"}) {
    Framing framing = framing_of(Format::csv);
    framing.source.text.encoding = encoding;
    const auto whole = transcoded(framing, input, std::string_view::npos);
    const auto cut = transcoded(framing, input, piece_size(input));
    // zstd checks a frame that it is given whole in other ways than one that comes in pieces.
    require(!whole || !cut || whole == cut, "the text is the same however the input is cut");
  }
}

/// Each line is a record.
void fuzz_fields(std::string_view input) {
  const std::vector<std::string> paths{"id", "ts", "a", "a.b", "a.b.c", "$watermark"};
  simdjson::dom::parser whole;
  FieldReader seasoned(FieldReader::Origin::outside);
  const std::vector<FieldId> fields = seasoned.want_all(paths);
  while (!input.empty()) {
    const Bytes record(take_part(input));
    // One that makes digests learns no layouts.
    FieldReader fresh(FieldReader::Origin::outside);
    fresh.want_all(paths);
    fresh.want_digest({"ts"});
    const bool valid = fresh.read(record.view()) == nullptr;
    require(valid == (seasoned.read(record.view()) == nullptr), "a layout takes only valid records");
    if (valid) {
      // A reader takes numbers of any size.
      const auto error = whole.parse(record.data(), record.size()).error();
      require(error == simdjson::SUCCESS || error == simdjson::NUMBER_ERROR,
              "another parser finds it valid too");
    }
    for (const FieldId field : fields)
      require(seasoned[field] == fresh[field], "a layout finds the same fields");
  }
}

void check_number(std::string_view json) {
  const auto number = Number::parse(json);
  if (!number) return;
  Bytes written;
  append_number(written, *number);
  require(is_json_number(written.view()) && Number::parse(written.view()) == number, "a number reads back");
}

/// The input is one JSON value, or any text.
void fuzz_value(std::string_view input) {
  const std::string quoted = json_string(input);
  require_value(quoted);
  require(!is_utf8(input) || unquote(quoted) == input, "a text reads back");
  // In memory of just its size, so that a read past its end is noticed.
  const std::vector<char> any_text(input.begin(), input.end());
  unquote({any_text.data(), any_text.size()});
  for (const char mark : {'.', ','}) {
    if (const auto spelled = read_spelled_number(input, mark)) check_number(*spelled);
  }

  FieldReader reader(FieldReader::Origin::outside);
  const FieldId field = reader.want("v");
  const Bytes record(std::string(R"({"v":)").append(input).append("}"));
  if (reader.read(record.view()) != nullptr || reader[field].empty()) return;
  const std::string_view json = reader[field];
  if (is_json_number(json)) check_number(json);
  const std::string key = std::string("\"").append(key_text(json)).append("\"");
  require_value(key);
  require(key_text(key) == key_text(json), "a key text is its own key text");
}

void fuzz_feast(std::string_view input) {
  if (const auto json = feast_value_json(input)) require_value(*json);
  if (const auto time = feast_time(input)) require(time->finite(), "a stored time is finite");
  const StorePlan store{.key_texts = {"a"}, .key_parts = {0}, .view = "v", .entity_types = {"int64"}};
  FeastLayout layout(store, {});
  const std::string key = layout.keys_of_any_type("1").front();
  const RedisReply fields{.values = {"_ts:v"}};
  layout.inspect_hash(input, fields);
  // What follows the names of the join keys is parsed only if those fit.
  layout.inspect_hash(key.substr(0, key.find('a') + 1).append(input), fields);
  require(layout.is_confirmed() == layout.suspected_mismatch().empty(),
          "a key of the view either fits or raises a doubt");
}

void fuzz_write_queue(std::string_view input) {
  WriteQueue queue("f");
  if (!accepts([&] { queue.restore(SavedStream("published/2/f", blocks_of(input))); })) return;
  // What a checkpoint adds after a restore must fit the blocks that are there.
  queue.acknowledge({.entries = queue.empty() ? 0U : 1U});
  queue.take_acknowledged();
  queue.push({recover_records(output::first_feature, "{}\n")});
  Snapshot snapshot;
  queue.save(snapshot);
  std::vector<std::string> blocks = snapshot.at(0).replace ? std::vector<std::string>{} : blocks_of(input);
  blocks.emplace_back(snapshot.at(0).blocks.at(0).view());
  WriteQueue again("f");
  again.restore(SavedStream("published/2/f", blocks));
  require(again.bytes() == queue.bytes() &&
              again.next_batch().records.lines() == queue.next_batch().records.lines(),
          "a saved queue reads back");
}

/// The input is a key and an error. Each of its lines is also a range of CLUSTER SLOTS: two slots, and then
/// hosts and ports.
void fuzz_redis_cluster(std::string_view input) {
  require(slot_of(input) < slot_count, "a key has a slot");
  if (const auto redirect = Redirect::read(input, "own"))
    require(redirect->slot < slot_count && !redirect->to.host.empty(), "a redirection leads somewhere");
  RedisReply reply;
  while (!input.empty()) {
    std::string_view line = take_part(input);
    const auto word = [&] { return std::string(take_part(line, ' ')); };
    RedisReply& range = reply.arrays.emplace_back(RedisReply{.values = {word(), word()}});
    while (!line.empty()) range.arrays.push_back({.values = {word(), word()}});
  }
  const SlotMap slots = SlotMap::read(reply, "own");
  const std::vector<RedisAddress> masters = slots.masters();
  for (const std::size_t slot : {std::size_t{0}, slot_count / 2, slot_count - 1}) {
    const RedisAddress* master = slots.master_of(slot);
    require(master == nullptr || std::ranges::count(masters, *master) == 1, "a slot's master is listed once");
  }
}

/// The lines are a hash's names and values; the whole input is a string's.
void fuzz_plain_store(std::string_view input) {
  RedisReply hash;
  for (std::string_view rest = input; !rest.empty();) hash.values.emplace_back(take_part(rest));
  const RedisReply text{.values = {std::string(input)}};
  const SourcePlan source;
  for (const FeaturePlan& feature :
       {FeaturePlan{}, FeaturePlan{.values = std::vector<std::string>{"a", "a.b", "c"}}}) {
    for (const StoreLayout layout : {StoreLayout::hash, StoreLayout::json}) {
      const StorePlan store{.layout = layout};
      const StoredValue stored =
          make_plain_layout(store, feature, source)->decode(layout == StoreLayout::hash ? hash : text);
      if (!stored.values.empty()) require_object(stored.values);
    }
  }
  const std::string json = json_string(input);
  require(json_of_cell(cell_of_json(json)) == json || !is_utf8(input), "a stored text reads back");
}

}  // namespace

std::vector<Target> format_targets() {
  Framing escaped_csv = framing_of(Format::csv);
  escaped_csv.source.text.escape = '\\';
  escaped_csv.source.text.nulls = {{"NA", "-999"}};
  escaped_csv.source.fields.push_back({.name = "a", .is_boolean = true});
  Framing unknown_csv = framing_of(Format::csv);
  unknown_csv.source = {.text = {.decimal = ',', .guesses_header = true}};
  return {framer_target("json", framing_of(Format::jsonl)),
          framer_target("csv", framing_of(Format::csv)),
          framer_target("csv_guessed", unknown_csv),
          framer_target("csv_escaped", escaped_csv),
          framer_target("msgpack", framing_of(Format::msgpack)),
          framer_target("debezium", framing_of(Format::debezium)),
          {"message", fuzz_message},
          {"decoder", fuzz_decoder},
          {"fields", fuzz_fields},
          {"value", fuzz_value},
          {"feast", fuzz_feast},
          {"redis_cluster", fuzz_redis_cluster},
          {"write_queue", fuzz_write_queue},
          {"plain_store", fuzz_plain_store}};
}

}  // namespace tidegate::fuzz
