#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "formats/debezium_keys.hpp"
#include "formats/debezium_message.hpp"
#include "formats/debezium_row.hpp"
#include "formats/framers.hpp"

namespace tidegate {
namespace {

using debezium::Message;
using debezium::Unusable;

/// Rewrites the lines that a JSONL framer finds. Its state's `header` is the first table that it used.
class DebeziumFramer final : public Framer {
 public:
  DebeziumFramer(const Framing& framing, const FramerState& state)
      : Framer(framing, state),
        rules_(framing_.source.debezium),
        merges_tables_(
            rules_.tables.size() > 1 ||
            (rules_.tables.size() == 1 && rules_.tables[0].find_first_of("*?[") != std::string::npos)),
        lines_(make_jsonl_framer(framing, state)),
        rows_(rules_),
        keys_(framing_.source) {}

  Chunk frame(Bytes& input, bool last) override {
    chunk_ = lines_->frame(input, last);
    state_.next = lines_->state().next;
    state_.place = lines_->state().place;
    added_.clear();
    const std::vector<Frame> lines = std::exchange(chunk_.frames, {});
    chunk_.frames.reserve(lines.size());
    for (const Frame& line : lines) {
      try {
        convert(line);
      } catch (const Unusable& fault) {
        chunk_.frames.push_back({line.position, line.text, add(fault.what())});
      }
    }
    chunk_.bytes.append(added_.view());
    warn_if_nothing_is_chosen();
    return std::move(chunk_);
  }

 private:
  void convert(const Frame& line) {
    if (line.reject_reason.size != 0) return chunk_.frames.push_back(line);
    const std::string_view text = chunk_.bytes[line.text];
    // kcat prints a tombstone in capitals.
    if (text == "null" || text == "NULL") return;
    if (const char* fault = validator_.read(text)) throw Unusable(fault);
    const Message message = debezium::read_message(text);
    if (message.kind == Message::Kind::no_change) return;

    const auto begin = static_cast<std::size_t>(message.payload.data() - chunk_.bytes.data());
    const Span payload = Span::between(begin, begin + message.payload.size());
    Frame frame{.position = line.position, .envelope = payload, .time = message.committed};
    if (message.kind == Message::Kind::watermark) {
      chunk_.frames.push_back({line.position, payload});
    } else if (!rules_.heartbeat_table.empty() && message.table.matches(rules_.heartbeat_table)) {
      // A snapshot reads table by table, so the others' rows may be still to come.
      if (message.kind != Message::Kind::put || message.from_snapshot) return;
      write_row(message);
      emit(frame, ChangeKind::heartbeat, row_.view());
    } else if (is_chosen(message.table)) {
      if (!frame.time.finite()) frame.time = message.captured;
      write_row(message);
      check_table(message.table);
      emit_change(frame, message);
    }
  }

  void write_row(const Message& message) {
    row_.clear();
    rows_.use_schema(message.schema);
    if (message.kind == Message::Kind::truncate) {
      row_.append("{}");
    } else if (message.kind == Message::Kind::erase) {
      if (!message.before.starts_with('{'))
        throw Unusable("a delete needs its row's key in the object `before`");
      rows_.append(row_, message.before);
    } else {
      if (!message.after.starts_with('{'))
        throw Unusable("`after` is not an object, so the change has no row");
      rows_.append(row_, message.after, message.before);
    }
  }

  void emit_change(const Frame& frame, const Message& message) {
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

  bool is_chosen(const debezium::TableName& table) {
    if (rules_.tables.empty()) return true;
    if (table.table.empty()) throw Unusable("`table` is set, but the change has no `source.table`");
    if (std::ranges::any_of(rules_.tables, [&](const auto& name) { return table.matches(name); }))
      return true;
    if (passed_over_.empty()) passed_over_ = table.qualified();
    return false;
  }

  /// Rows of two tables with equal keys would replace each other, so the user has to ask for that.
  void check_table(const debezium::TableName& table) {
    std::string& first = state_.header;
    if (table.table.empty() || (merges_tables_ && !first.empty())) return;
    const std::string name = table.qualified();
    if (first.empty()) {
      if (!rules_.tables.empty() || keys_.has_key(row_.view())) first = name;
    } else if (name != first) {
      throw Unusable(
          fmt::format("a change of table `{:.200}` among those of `{:.200}`; name one in `table`, list both "
                      "to merge them, "
                      "or set `heartbeat_table`",
                      name, first));
    }
  }

  /// A misspelt `table` would otherwise look like an empty one.
  void warn_if_nothing_is_chosen() {
    if (passed_over_.empty() || !state_.header.empty() || std::exchange(warned_, true) || !framing_.warn)
      return;
    framing_.warn(
        fmt::format("{}: `table` of source `{}` matches no change so far; there are some of `{:.200}`",
                    framing_.name, framing_.source.name, passed_over_));
  }

  void emit(Frame frame, ChangeKind change, std::string_view row) {
    frame.change = change;
    frame.text = add(row);
    chunk_.frames.push_back(frame);
  }

  Span add(std::string_view text) {
    const std::size_t begin = chunk_.bytes.size() + added_.size();
    added_.append(text);
    return Span::between(begin, begin + text.size());
  }

  const DebeziumRules& rules_;
  bool merges_tables_;
  std::unique_ptr<Framer> lines_;
  FieldReader validator_;
  debezium::RowWriter rows_;
  debezium::KeyChange keys_;
  Chunk chunk_;
  Bytes added_;  ///< Joins the chunk's bytes at the end, since growing those would move the lines being read.
  Bytes row_, before_;
  std::string passed_over_;
  bool warned_ = false;
};

}  // namespace

std::unique_ptr<Framer> make_debezium_framer(const Framing& framing, const FramerState& state) {
  return std::make_unique<DebeziumFramer>(framing, state);
}

}  // namespace tidegate
