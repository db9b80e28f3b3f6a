#include "formats/debezium_message.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "base/parse_exactly.hpp"
#include "formats/debezium_json.hpp"

namespace tidegate::debezium {
namespace {

/// The best of the times in an object: that of the commit, or else the finest.
class Timestamp {
 public:
  /// Returns whether the member is a time.
  bool offer(std::string_view name, std::string_view value) {
    const auto* field = std::ranges::find(fields, name, &Field::name);
    if (field == fields.end()) return false;
    // Oracle gives 0 where there is no commit, as in a snapshot.
    const bool is_filler = field == fields.begin() && value == "0";
    if (!value.empty() && !is_filler && (field_ == nullptr || field < field_)) {
      field_ = field;
      value_ = value;
    }
    return true;
  }

  EventTime time(std::string_view prefix) const {
    if (field_ == nullptr) return EventTime::min();
    const auto count = parse_exactly<std::int64_t>(scalar_text(value_));
    EventTime time;
    if (!count || __builtin_mul_overflow(*count, field_->nanos, &time.nanos) || !time.finite()) {
      throw Unusable(
          fmt::format("no valid time in `{}{}`: {:.60} is not a whole number of its unit from 1970", prefix,
                      field_->name, value_));
    }
    return time;
  }

 private:
  struct Field {
    std::string_view name;
    std::int64_t nanos;
  };
  /// `ts_usec` and `ts_sec` are from before Debezium 0.10.
  /// Oracle's `ts_ms` is when the row was changed, which may be long before its transaction commits.
  static constexpr std::array<Field, 6> fields{{{"commit_ts_ms", 1'000'000},
                                                {"ts_ns", 1},
                                                {"ts_us", 1'000},
                                                {"ts_usec", 1'000},
                                                {"ts_ms", 1'000'000},
                                                {"ts_sec", 1'000'000'000}}};

  const Field* field_ = nullptr;
  std::string_view value_;
};

/// The members that tell what an object is.
struct Envelope {
  explicit Envelope(std::string_view object) {
    for_each_member(object, [&](std::string_view name, std::string_view value) {
      take(name, value == "null" ? std::string_view{} : value);
    });
  }

  void take(std::string_view name, std::string_view value) {
    if (captured.offer(name, value)) {
      has_time = true;
      return;
    }
    has_more_than_time = true;
    if (name == "op") op = value;
    if (name == "before") before = value;
    if (name == "after") after = value;
    if (name == "filter") filter = value;
    if (name == "source") source = value;
    if (name == "schema") schema = value;
    if (name == "payload") payload = value.empty() ? "null" : value;
    if (name == "$watermark") is_watermark = !value.empty();
    if (name == "ddl" || name == "tableChanges") is_notice = true;
    if (name == "status" && (value == R"("BEGIN")" || value == R"("END")")) is_notice = true;
  }

  bool is_heartbeat() const { return has_time && !has_more_than_time; }

  std::string_view op, before, after, filter, source, schema, payload;
  Timestamp captured;
  bool is_watermark = false;
  bool is_notice = false;
  bool has_time = false;
  bool has_more_than_time = false;
};

void read_source(const Envelope& envelope, Message& message) {
  Timestamp committed;
  for_each_member(envelope.source, [&](std::string_view name, std::string_view value) {
    if (value == "null" || committed.offer(name, value)) return;
    if (name == "db" || name == "keyspace") message.table.database = scalar_text(value);
    if (name == "schema") message.table.schema = scalar_text(value);
    if (name == "table" || name == "collection") message.table.table = scalar_text(value);
    if (name == "collection") message.from_mongodb = true;
    // Connectors keep adding words for a row's place in a snapshot, but have one for a streamed change.
    if (name == "snapshot" && value != "false" && value != R"("false")" && value != R"("FALSE")") {
      message.from_snapshot = true;
    }
  });
  message.committed = committed.time("source.");
  if (!message.committed.finite()) message.captured = envelope.captured.time("");
}

Message::Kind kind_of(const Envelope& envelope) {
  const std::string_view op = envelope.op;
  if (op == R"("c")" || op == R"("u")" || op == R"("r")") return Message::Kind::put;
  if (op == R"("d")") return Message::Kind::erase;
  if (op == R"("t")") return Message::Kind::truncate;
  if (op == R"("m")") return Message::Kind::no_change;
  if (!op.empty()) throw Unusable(fmt::format("`op` is {:.60}, which is none of c, u, d, r, t and m", op));
  if (envelope.is_watermark) return Message::Kind::watermark;
  const bool has_row = !envelope.before.empty() || !envelope.after.empty();
  if (envelope.is_heartbeat() || (envelope.is_notice && !has_row)) return Message::Kind::no_change;
  throw Unusable("not a Debezium change: it has no `op`; read flattened rows as `jsonl`");
}

}  // namespace

std::string TableName::qualified() const {
  std::string name;
  for (const std::string_view part : {database, schema}) {
    if (!part.empty()) name.append(part).push_back('.');
  }
  return name.append(table);
}

bool TableName::matches(const std::string& pattern) const {
  const auto fits = [&](const TableName& name) {
    const std::string text = name.qualified();
    return text == pattern || fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
  };
  return fits({{}, {}, table}) || fits({{}, schema, table}) || fits({database, {}, table}) || fits(*this);
}

Message read_message(std::string_view line) {
  Message message{.payload = line};
  Envelope envelope(line);
  if (envelope.op.empty() && !envelope.is_watermark && !envelope.payload.empty()) {
    if (envelope.payload == "null") return message;
    if (!envelope.payload.starts_with('{')) throw Unusable("`payload` is not an object");
    message.schema = envelope.schema;
    message.payload = envelope.payload;
    envelope = Envelope(message.payload);
  }
  message.kind = kind_of(envelope);
  if (message.kind == Message::Kind::no_change || message.kind == Message::Kind::watermark) return message;
  message.before = envelope.before;
  message.after = envelope.after;
  message.from_snapshot = envelope.op == R"("r")";
  read_source(envelope, message);
  // Before Debezium 2, MongoDB's connector gave the `_id` of a delete as a filter.
  if (message.from_mongodb && message.before.empty()) message.before = envelope.filter;
  return message;
}

}  // namespace tidegate::debezium
