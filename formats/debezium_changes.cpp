#include "formats/debezium_changes.hpp"

#include <spdlog/fmt/fmt.h>
#include <algorithm>
#include <utility>

#include "formats/debezium_mongodb.hpp"
#include "formats/loose_json.hpp"
#include "formats/recoder.hpp"

namespace tidegate::debezium {

ChangeReader::ChangeReader(const SourcePlan& source)
    : rules_(source.debezium),
      merges_tables_(
          rules_.tables.size() > 1 ||
          (rules_.tables.size() == 1 && rules_.tables[0].find_first_of("*?[") != std::string::npos)),
      rows_(rules_),
      meanings_(source),
      keys_(source) {}

Chunk ChangeReader::read(Chunk messages) {
  chunk_ = {std::move(messages.bytes)};
  chunk_.frames.reserve(messages.frames.size());
  added_.clear();
  for (Frame& line : messages.frames) {
    try {
      convert(line, static_cast<const FirstTable&>(*messages.format));
    } catch (const Unusable& fault) {
      line.reject_reason = add(fault.what());
      chunk_.frames.push_back(line);
    }
  }
  chunk_.bytes.append(added_.view());
  return std::move(chunk_);
}

Message ChangeReader::parse(std::string_view line) {
  // kcat prints a tombstone in capitals.
  if (line == "null" || line == "NULL") return {};
  mended_.clear();
  if (const char* fault = validator_.read(line)) {
    if (is_in_other_encoding(line)) throw Unusable(wrong_encoding);
    if (!replace_non_finite(line, mended_) || validator_.read(mended_.view()) != nullptr)
      throw Unusable(fault);
    line = mended_.view();
  }
  Message message = read_message(line);
  const auto unwrap = [&](std::string_view& image, Bytes& document) {
    if (!image.starts_with('"')) return;
    read_document(image, validator_, document);
    image = document.view();
  };
  unwrap(message.before, document_before_);
  unwrap(message.after, document_after_);
  return message;
}

bool ChangeReader::is_heartbeat(const Message& message) const {
  return !rules_.heartbeat_table.empty() && message.table.matches(rules_.heartbeat_table);
}

std::string ChangeReader::usable_table(std::string_view line) {
  try {
    const Message message = parse(line);
    const bool is_change =
        message.kind != Message::Kind::no_change && message.kind != Message::Kind::watermark;
    if (!is_change || is_heartbeat(message) || !is_chosen(message.table) || message.table.table.empty())
      return {};
    write_row(message);
    return !rules_.tables.empty() || keys_.has_key(row_.view()) ? message.table.qualified() : "";
  } catch (const Unusable&) {
    // The decoder reports it.
    return {};
  }
}

void ChangeReader::convert(const Frame& line, const FirstTable& first) {
  if (line.reject_reason.size != 0) return chunk_.frames.push_back(line);
  const Message message = parse(chunk_.bytes[line.text]);
  if (message.kind == Message::Kind::no_change) return;
  Frame frame = line;
  payload_ = message.payload;
  if (mended_.empty()) {
    const auto begin = static_cast<std::size_t>(payload_.data() - chunk_.bytes.data());
    frame.text = Span::between(begin, begin + payload_.size());
  } else {
    frame.text = add(payload_);
  }
  if (message.kind == Message::Kind::watermark) return chunk_.frames.push_back(frame);
  frame.envelope = frame.text;
  if (message.committed.finite()) frame.time = message.committed;
  if (is_heartbeat(message)) {
    // A snapshot reads table by table, so the others' rows may be still to come.
    if (message.kind != Message::Kind::put || message.from_snapshot) return;
    write_row(message);
    return emit(frame, ChangeKind::heartbeat, row_.view());
  }
  // A tombstone does not name its table.
  if (!line.is_tombstone && !is_chosen(message.table)) return;
  if (message.captured.finite()) frame.time = message.captured;
  write_row(message);
  // Rows of two tables with equal keys would replace each other, so the user has to ask for that.
  const bool is_checked =
      !merges_tables_ && !first.table.empty() && line.position > first.from && !message.table.table.empty();
  if (is_checked && message.table.qualified() != first.table) {
    throw Unusable(
        fmt::format("a change of table `{:.200}` among those of `{:.200}`; name one in `table`, list both to "
                    "merge them, or set `heartbeat_table`",
                    message.table.qualified(), first.table));
  }
  emit_change(frame, message);
}

void ChangeReader::write_row(const Message& message) {
  row_.clear();
  rows_.use_schema(message.schema);
  meanings_.use_schema(message.schema);
  if (message.from_mongodb && message.kind == Message::Kind::erase && message.before.empty())
    throw Unusable(
        "the delete has no document in `before`; set capture.mode=change_streams_update_full_with_pre_image");
  if (message.from_mongodb && message.kind == Message::Kind::put && message.after.empty())
    throw Unusable("the update has no document in `after`; set capture.mode=change_streams_update_full");
  if (message.kind == Message::Kind::truncate) {
    row_.append("{}");
  } else if (message.kind == Message::Kind::erase) {
    if (!message.before.starts_with('{'))
      throw Unusable("a delete needs its row's key in the object `before`");
    rows_.append(row_, message.before);
  } else {
    if (!message.after.starts_with('{')) throw Unusable("`after` is not an object, so the change has no row");
    rows_.append(row_, message.after, message.before);
  }
}

void ChangeReader::emit_change(const Frame& frame, const Message& message) {
  if (message.kind == Message::Kind::truncate) return emit(frame, ChangeKind::truncate, row_.view());
  if (message.kind == Message::Kind::erase) return emit(frame, ChangeKind::erase, row_.view());
  if (message.before.starts_with('{')) {
    before_.clear();
    rows_.append(before_, message.before);
    const std::string old_row = keys_.old_row(before_.view(), row_.view());
    if (!old_row.empty()) emit(frame, ChangeKind::erase_old_key, old_row);
  }
  emit(frame, message.from_snapshot ? ChangeKind::snapshot_put : ChangeKind::put, row_.view());
}

bool ChangeReader::is_chosen(const TableName& table) {
  if (rules_.tables.empty()) return true;
  if (table.table.empty()) throw Unusable("`table` is set, but the change has no `source.table`");
  if (std::ranges::any_of(rules_.tables, [&](const auto& name) { return table.matches(name); })) return true;
  if (passed_over_.empty()) passed_over_ = table.qualified();
  return false;
}

void ChangeReader::emit(Frame frame, ChangeKind change, std::string_view row) {
  frame.change = change;
  frame.text = add(row);
  if (const std::string_view envelope = meanings_.envelope_of(row, payload_); !envelope.empty())
    frame.envelope = add(envelope);
  chunk_.frames.push_back(frame);
}

Span ChangeReader::add(std::string_view text) {
  const std::size_t begin = chunk_.bytes.size() + added_.size();
  added_.append(text);
  return Span::between(begin, begin + text.size());
}

void FirstTableFinder::label(Chunk& chunk, std::size_t begin) {
  for (std::size_t row = begin; row < chunk.frames.size() && table().empty(); ++row) {
    const Frame& frame = chunk.frames[row];
    const std::string_view line = chunk.bytes[frame.text];
    const bool names_table =
        line.find("table") != std::string_view::npos || line.find("collection") != std::string_view::npos;
    if (frame.reject_reason.size != 0 || !names_table) continue;
    if (std::string name = changes_.usable_table(line); !name.empty())
      first_ = std::make_shared<const FirstTable>(std::move(name), frame.position);
  }
  chunk.format = first_;
  // A misspelt `table` would otherwise look like an empty one.
  if (changes_.passed_over().empty() || !table().empty() || std::exchange(has_warned_, true) ||
      !framing_.warn)
    return;
  framing_.warn(
      fmt::format("{}: `table` of source `{}` matches no change so far; there are some of `{:.200}`",
                  framing_.name, framing_.source.name, changes_.passed_over()));
}

}  // namespace tidegate::debezium
