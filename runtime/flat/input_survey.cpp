#include "runtime/flat/input_survey.hpp"

#include <poll.h>

#include <algorithm>
#include <set>

#include "base/log.hpp"
#include "base/retry.hpp"
#include "connectors/file/path_patterns.hpp"
#include "connectors/registry/registry_client.hpp"
#include "connectors/registry/schema_file.hpp"
#include "formats/arrow/arrow_batch.hpp"
#include "formats/record_decoder.hpp"
#include "plan/pipeline_types.hpp"
#include "runtime/feed/open_source.hpp"

namespace tidegate {
namespace {

/// The run that follows gives the same warnings.
class QuietLog {
 public:
  QuietLog() { set_log_level(std::max(before_, LogLevel::error)); }
  QuietLog(const QuietLog&) = delete;
  QuietLog& operator=(const QuietLog&) = delete;
  ~QuietLog() { set_log_level(before_); }

 private:
  LogLevel before_ = log_level();
};

class InputSurveyor {
 public:
  InputSurveyor(const Plan& plan, const SourcePlan& source) : plan_(plan), source_(source) {
    projection_.wants_events = true;
  }

  /// With `only_starts`, it takes one chunk of each partition, and waits for none past the deadline.
  void read(bool only_starts, Deadline deadline) {
    const QuietLog quiet;
    const auto input =
        open_source(source_, {.record_bytes = plan_.limits.record_bytes, .kafka = plan_.kafka});
    for (const auto& reader : input->discover()) {
      for (bool is_done = false; !is_done && !reader->ended();) {
        Chunk chunk = reader->read(std::size_t{1} << 20U);
        if (chunk.frames.empty()) {
          if (const auto* empty = dynamic_cast<const ArrowBatch*>(chunk.format.get()))
            state(empty->schema->column_type());
          pollfd readable{input->descriptor(), POLLIN, 0};
          if (!source_.kafka.empty()) ::poll(&readable, 1, 100);
          input->drain_events();
          is_done = deadline.has_passed();
        } else {
          is_done = (add(std::move(chunk)) && !source_.rolled) || only_starts;
        }
      }
    }
  }

  /// A source's own `schema`, and the newest one of its topic, hold even before there is a record.
  void ask_for_schemas() {
    add_schema(registry::compile_schema_file(source_), {});
    if (!source_.registry || source_.kafka.empty()) return;
    try {
      registry::RegistryClient client(*source_.registry, nullptr);
      const std::uint32_t id =
          registry::until_answered([&] { return client.latest_id(source_.kafka + "-value"); });
      add_schema(client.fetch(id, false), {});
    } catch (const BadSchema& unusable) {
      log_debug("the newest schema of `{}` gives no types: {}", source_.kafka, std::string(unusable.what()));
    }
  }

  InputSurvey survey;

 private:
  /// Returns false if it knew this schema already.
  bool add_schema(const std::shared_ptr<const MessageSchema>& schema, std::string_view value) {
    // Debezium's schema is of its envelope. In Protobuf, the first bytes say which of its messages a value
    // is.
    constexpr std::size_t index_bytes = 2;
    const std::string indexes(value.starts_with('\0') ? "" : value.substr(0, index_bytes));
    if (!schema || source_.format == Format::debezium || !schemas_.insert({schema, indexes}).second)
      return false;
    try {
      state(schema->record_type(value));
    } catch (const Undecodable&) {
      return false;
    }
    return true;
  }

  void state(const ColumnType& record) {
    if (record.kind == ColumnType::Kind::record) survey.stated.widen(record);
  }

  /// Returns whether the chunk is of a file whose schema tells all. Only the first of such a file is decoded,
  /// for the fields that its folders add.
  bool add(Chunk chunk) {
    const auto* in_folder = dynamic_cast<const FolderFormat*>(chunk.format.get());
    const ChunkFormat* format = in_folder != nullptr ? in_folder->inner.get() : chunk.format.get();
    const auto* arrow = dynamic_cast<const ArrowBatch*>(format);
    const auto* schemas = dynamic_cast<const SchemaSet*>(format);
    const bool is_of_file = schemas != nullptr && schemas->is_of_file && source_.format != Format::debezium;
    if (arrow != nullptr && std::exchange(last_arrow_, arrow->schema) == arrow->schema) return true;
    if (is_of_file && !add_schema(schemas->own, {})) return true;
    if (arrow != nullptr) state(arrow->schema->column_type());
    if (schemas != nullptr && !schemas->is_of_file) add_message_schemas(chunk, *schemas);
    const bool has_schema = arrow != nullptr || is_of_file;
    // One row shows those fields.
    if (has_schema) chunk.frames.resize(1);
    add_values(decoder_.decode(std::move(chunk)));
    return has_schema;
  }

  void add_message_schemas(const Chunk& chunk, const SchemaSet& schemas) {
    for (const Frame& frame : chunk.frames) {
      const std::string_view message = chunk.bytes[frame.text];
      const auto known =
          has_confluent_header(message) ? schemas.by_id.find(schema_id_of(message)) : schemas.by_id.end();
      if (known != schemas.by_id.end()) add_schema(known->second, message.substr(confluent_header_bytes));
    }
  }

  void add_values(const RecordBatch& records) {
    for (std::size_t row = 0; row < records.size(); ++row) {
      const Frame& frame = records.frames[row];
      if (frame.reject_reason.size == 0 && !frame.is_tombstone && frame.change <= ChangeKind::snapshot_put &&
          records.value(watermark_, row).is_null())
        widen_to_hold(survey.seen, records.event(row));
    }
    if (survey.seen.kind != ColumnType::Kind::record)
      throw Failure(
          fmt::format("the source `{}` has more than 2,000 fields; list those to write in `event` and "
                      "`values`, with their `types`",
                      source_.name));
  }

  const Plan& plan_;
  const SourcePlan& source_;
  Projection projection_;
  FieldId watermark_ = projection_.want("$watermark");
  RecordDecoder decoder_{source_, projection_};
  std::shared_ptr<const ArrowType> last_arrow_;
  std::set<std::pair<std::shared_ptr<const MessageSchema>, std::string>> schemas_;
};

}  // namespace

InputSurvey survey_whole_input(const Plan& plan, const SourcePlan& source) {
  InputSurveyor surveyor(plan, source);
  surveyor.ask_for_schemas();
  surveyor.read(false, Deadline(std::chrono::nanoseconds::max()));
  return std::move(surveyor.survey);
}

InputSurvey survey_start_of_input(const Plan& plan, const SourcePlan& source) {
  InputSurveyor surveyor(plan, source);
  surveyor.ask_for_schemas();
  try {
    if (!reads_pipe(source)) surveyor.read(true, Deadline(std::chrono::seconds{10}));
  } catch (const Failure& unreadable) {
    log_debug("`{}` gives no types: {}", source.name, std::string(unreadable.what()));
  }
  return std::move(surveyor.survey);
}

}  // namespace tidegate
