#include "runtime/flat/input_survey.hpp"

#include <poll.h>

#include <algorithm>

#include "base/log.hpp"
#include "base/member_scanner.hpp"
#include "base/retry.hpp"
#include "connectors/file/path_patterns.hpp"
#include "connectors/registry/registry_client.hpp"
#include "connectors/registry/schema_file.hpp"
#include "formats/debezium_json.hpp"
#include "formats/debezium_meanings.hpp"
#include "formats/record_decoder.hpp"
#include "plan/pipeline_types.hpp"
#include "runtime/feed/open_source.hpp"
#include "runtime/flat/stated_types.hpp"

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

/// Scalars that get the same bit have the same type. One that gets none has to be looked at more closely.
unsigned type_bit_of(std::string_view scalar) {
  enum : std::uint8_t { null = 1, text = 2, boolean = 4, whole = 8, real = 16 };
  if (scalar.empty()) return null;
  if (scalar.front() == '"') return text;
  if (scalar.front() > '9') return boolean;
  // A double holds every integer of this many digits that starts with less than 9.
  constexpr std::size_t exact_digits = 16;
  if (scalar.size() > exact_digits + 1) return 0;
  bool has_point = false;
  for (const char byte : scalar) {
    if (byte > '9') return 0;
    has_point |= byte == '.';
  }
  if (has_point) return real;
  return scalar.size() < exact_digits || (scalar.size() == exact_digits && scalar.front() < '9') ? whole : 0;
}

/// Tells the records whose fields and types are all those of earlier ones.
class SeenShapes {
 public:
  /// A record for which it returns true counts as seen from then on.
  bool may_be_new(std::string_view record) {
    if (!members_.scan(record)) {
      if (members_.learn(record)) bits_.assign(members_.values().size(), 0);
      return true;
    }
    bool is_new = false;
    auto seen = bits_.begin();
    for (const std::string_view value : members_.values()) {
      const unsigned bit = type_bit_of(value);
      is_new |= (*seen & bit) == 0;
      *seen++ |= bit;
    }
    return is_new;
  }

 private:
  MemberScanner members_;
  std::vector<unsigned> bits_;  ///< For each member.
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
          stated_.add(chunk);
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
    stated_.add_schema(registry::compile_schema_file(source_), {});
    if (!source_.registry || source_.kafka.empty()) return;
    try {
      registry::RegistryClient client(*source_.registry, nullptr);
      const std::uint32_t id =
          registry::until_answered([&] { return client.latest_id(source_.kafka + "-value"); });
      stated_.add_schema(client.fetch(id, false), {});
    } catch (const BadSchema& unusable) {
      log_debug("the newest schema of `{}` gives no types: {}", source_.kafka, std::string(unusable.what()));
    }
  }

  InputSurvey result() && {
    // Debezium's schemas are of what it sends. Only a source that is landed has the types of what that means.
    if (source_.format != Format::debezium || source_.is_landed) survey_.stated = std::move(stated_.record);
    for (const std::string& types : meant_types_) survey_.stated.declare_all(types);
    return std::move(survey_);
  }

 private:
  /// Returns whether the chunk is of a file whose schema tells all. Only the first of such a file is decoded,
  /// for the fields that its folders add.
  bool add(Chunk chunk) {
    const StatedTypes::Told told = stated_.add(chunk);
    if (told == StatedTypes::Told::before) return true;
    const bool has_schema = told == StatedTypes::Told::all;
    // One row shows those fields.
    if (has_schema) chunk.frames.resize(1);
    add_values(decoder_.decode(std::move(chunk)));
    return has_schema;
  }

  void add_values(const RecordBatch& records) {
    for (std::size_t row = 0; row < records.size(); ++row) {
      const Frame& frame = records.frames[row];
      const std::string_view types =
          debezium::member(debezium::meanings_in(records.bytes[frame.envelope]), debezium::types_member);
      if (!types.empty() && (meant_types_.empty() || meant_types_.back() != types))
        meant_types_.emplace_back(types);
      if (frame.reject_reason.size == 0 && !frame.is_tombstone && frame.change <= ChangeKind::snapshot_put &&
          records.value(watermark_, row).is_null() && shapes_.may_be_new(records.event(row)))
        widen_to_hold(survey_.seen, records.event(row));
    }
    if (survey_.seen.kind != ColumnType::Kind::record)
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
  StatedTypes stated_{source_};
  std::vector<std::string> meant_types_;
  SeenShapes shapes_;
  InputSurvey survey_;
};

}  // namespace

InputSurvey survey_whole_input(const Plan& plan, const SourcePlan& source) {
  InputSurveyor surveyor(plan, source);
  surveyor.ask_for_schemas();
  surveyor.read(false, Deadline(std::chrono::nanoseconds::max()));
  return std::move(surveyor).result();
}

InputSurvey survey_start_of_input(const Plan& plan, const SourcePlan& source) {
  InputSurveyor surveyor(plan, source);
  surveyor.ask_for_schemas();
  try {
    if (!reads_pipe(source)) surveyor.read(true, Deadline(std::chrono::seconds{10}));
  } catch (const Failure& unreadable) {
    log_debug("`{}` gives no types: {}", source.name, std::string(unreadable.what()));
  }
  return std::move(surveyor).result();
}

}  // namespace tidegate
