#include "cli/init/first_pipeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>

#include "base/clock.hpp"
#include "base/json_text.hpp"
#include "base/time_text.hpp"
#include "cli/tune/round_durations.hpp"
#include "connectors/file/path_patterns.hpp"
#include "plan/op_words.hpp"
#include "runtime/flat/prepare.hpp"

namespace tidegate {
namespace {

namespace fs = std::filesystem;

/// A TOML string that reads back as this text, and never as a variable.
std::string toml_string(std::string_view text) {
  std::string escaped;
  for (const char byte : json_string(text)) {
    if (byte == '{' && escaped.ends_with('$')) escaped += '$';
    escaped += byte == '\x7F' ? std::string_view("\\u007F") : std::string_view(&byte, 1);
  }
  return escaped;
}

std::string quoted_list(const std::vector<std::string>& texts) {
  std::vector<std::string> all(texts.size());
  std::ranges::transform(texts, all.begin(), [](const std::string& text) { return toml_string(text); });
  return fmt::format("{}", fmt::join(all, ", "));
}

class PipelineWriter {
 public:
  explicit PipelineWriter(std::string folder) : folder_(std::move(folder)) {}

  std::string text() && { return std::move(text_); }

  void line(std::string_view line, std::string_view comment = {}) {
    text_ += comment.empty() ? fmt::format("{}\n", line) : fmt::format("{:<34} # {}\n", line, comment);
  }
  void set(std::string_view name, std::string_view value, std::string_view comment = {}) {
    line(fmt::format("{} = {}", name, toml_string(value)), comment);
  }

  /// Writes a `[sources.NAME]` table, and returns the name.
  std::string source(const Sample& sample, const TimeGuess& time) {
    std::string name = sample.topic.empty() ? start_file_source(sample) : start_topic_source(sample);
    if (sample.is_debezium)
      set("format", "debezium", time.field.empty() ? "its time is the commit time" : "");
    if (!time.field.empty()) {
      set("time", time.field,
          time.others.empty() ? "when it happened" : "times are also in " + quoted_list(time.others));
    }
    if (!time.rules.format.empty())
      set("time_format", time.rules.format, "read as UTC, unless you add `time_zone`");
    if (time.rules.unit) set("time_unit", "s", "a guess, since the numbers are small: d, s, ms, us or ns");
    set("out_of_order", format_duration(out_of_order_bound(time)), describe_disorder(sample, time));
    if (time.newest.nanos > WallClock::system_date().nanos)
      set("max_ahead", "never", "the sample has times in the future");
    if (!sample.has_schema && sample.seen.kind == ColumnType::Kind::record)
      line(types_line(sample.seen), "of columns in Parquet, CSV and Avro outputs");
    return name;
  }

  /// Writes a source's changelog settings. Returns the fields that they use, which are no feature values.
  std::vector<std::string> changelog(const Sample& sample, const KeyGuess& key) {
    std::vector<std::string> used;
    const Sample::Field* op = sample.find("op");
    const auto is_op_word = [](const std::string& word) { return read_op_word(word).has_value(); };
    if (!sample.is_debezium && op != nullptr && std::ranges::all_of(op->keys, is_op_word))
      used.emplace_back("op");
    if (!sample.is_debezium && sample.find(deleted_field) != nullptr) used.emplace_back(deleted_field);
    if (!used.empty())
      set("changelog", "upsert", fmt::format("`{}` says whether a row is put or deleted", used.front()));
    const bool has_keyed_rows = !sample.key_fields.empty() && (sample.is_debezium || sample.has_tombstones);
    if (has_keyed_rows && !sample.is_debezium && used.empty())
      set("changelog", "upsert", "a tombstone deletes its key's row");
    if (has_keyed_rows) {
      line(fmt::format("primary_key = [{}]", quoted_list(sample.key_fields)), "what the Kafka key holds");
    } else if (sample.is_debezium || !used.empty()) {
      set("primary_key", key.in_feature, "change it if a key has several rows at once");
    }
    const Sample::Field* revision = sample.find("revision");
    if (revision != nullptr && revision->is_whole_numbers() && revision->values.size() == sample.records) {
      set("revision", used.emplace_back("revision"), "orders rows with the same time");
    }
    return used;
  }

  static Duration out_of_order_bound(const TimeGuess& time) {
    // Placeholder times for "always" and "never" can be further apart than a Duration can hold.
    constexpr Duration century = std::chrono::days{36'500};
    return time.disorder.count() == 0 ? time.disorder : round_up(std::min(time.disorder, century));
  }

 private:
  std::string start_file_source(const Sample& sample) {
    std::string name = unique_source_name(sample.rolled.empty() ? sample.path : undated_name(sample.rolled));
    line(fmt::format("\n[sources.{}]", name));
    set("path", pattern_of(sample));
    if (!sample.rolled.empty()) line("rolled = true", "one log, in a file for each date");
    if (!sample.text.encoding.empty()) set("encoding", sample.text.encoding);
    if (sample.text.escape != 0)
      set("escape", {&sample.text.escape, 1}, "it goes before a quote inside a cell");
    return name;
  }

  std::string start_topic_source(const Sample& sample) {
    // A dot parts the words of a topic's name, and starts no extension.
    std::string words = sample.topic;
    std::ranges::replace(words, '.', '_');
    std::string name = unique_source_name(words);
    line(fmt::format("\n[sources.{}]", name));
    set("kafka", sample.topic);
    return name;
  }

  std::string pattern_of(const Sample& sample) const {
    if (is_s3_path(sample.path)) return sample.rolled.empty() ? escape_pattern(sample.path) : sample.rolled;
    const auto as_whole_pattern = [](const std::string& pattern) {
      return (fs::path(escape_pattern(fs::current_path())) / pattern).lexically_normal();
    };
    const fs::path whole =
        as_whole_pattern(sample.rolled.empty() ? escape_pattern(sample.path) : sample.rolled);
    return folder_.empty() ? whole : whole.lexically_proximate(as_whole_pattern(escape_pattern(folder_)));
  }

  /// What comes before the date: the start of the files' names, or else their folder's name.
  static std::string undated_name(const std::string& glob) {
    std::string start = glob.substr(0, glob.find('?'));
    if (start.ends_with('=')) start.resize(start.rfind('/') + 1);
    start.resize(start.find_last_not_of("-_. /") + 1);
    return start.empty() ? "log" : start;
  }

  static std::string describe_disorder(const Sample& sample, const TimeGuess& time) {
    const std::string records =
        fmt::format("{}{} records", sample.is_cut_short ? "the first " : "", sample.records);
    if (time.field.empty())
      return sample.is_debezium ? "commits come in order"
                                : "a guess; with no `time`, Kafka's timestamp is used";
    if (time.out_of_order == 0) return fmt::format("measured: {} are in order", records);
    return fmt::format("measured: {} of {} are out of order, by at most {}", time.out_of_order, records,
                       format_duration(time.disorder));
  }

  std::string unique_source_name(const std::string& path) {
    std::string stem = fs::path(path.substr(0, path.find_last_not_of('/') + 1)).filename().string();
    stem = stem.substr(0, stem.find('.', 1));
    std::ranges::replace_if(
        stem, [](unsigned char byte) { return byte > 0x7F || std::isalnum(byte) == 0; }, '_');
    std::string name = stem;
    for (int count = 2; !names_.insert(name).second; ++count) name = fmt::format("{}_{}", stem, count);
    return name;
  }

  std::string folder_;
  std::string text_;
  std::set<std::string> names_;
};

struct WrittenFeature {
  std::string name;
  KeyGuess key;
  Duration out_of_order_bound;
};

void write_feature(PipelineWriter& out, const Sample& rows, const WrittenFeature& feature,
                   const std::vector<std::string>& used) {
  std::vector<std::string> values;
  for (const Sample::Field& field : rows.fields) {
    if (field.name != feature.key.in_feature && std::ranges::find(used, field.name) == used.end())
      values.push_back(field.name);
  }
  out.line("");
  out.line(fmt::format("[features.{}]", feature.name), "the newest row of each key");
  out.set("source", feature.name);
  out.set("key", feature.key.in_feature,
          fmt::format("it has {} of the {} values of the triggers' {}", feature.key.found, feature.key.sought,
                      toml_string(feature.key.in_trigger)));
  out.line(fmt::format("values = [{}]", quoted_list(values)));
}

}  // namespace

std::string write_first_pipeline(const Sample& triggers, const std::vector<Sample>& features,
                                 const InitHints& hints, const std::string& folder) {
  PipelineWriter out(folder);
  out.line(
      "# Guessed from sample files, so read it through. Try it with `tidegate replay` and `tidegate check`.");
  const TimeGuess trigger_time = guess_time(triggers, hints);
  const std::string id = guess_id(triggers, trigger_time);
  const std::string trigger_source = out.source(triggers, trigger_time);
  if (triggers.is_debezium && !triggers.key_fields.empty()) {
    out.line(fmt::format("primary_key = [{}]", quoted_list(triggers.key_fields)), "what the Kafka key holds");
  } else if (triggers.is_debezium) {
    out.set("primary_key", id.empty() ? triggers.fields.at(0).name : id, "check this");
  }

  std::vector<WrittenFeature> written;
  Duration longest_wait{0};
  for (const Sample& rows : features) {
    const TimeGuess time = guess_time(rows, hints);
    const KeyGuess key = guess_key(triggers, trigger_time, rows, time, hints);
    written.push_back({out.source(rows, time), key, PipelineWriter::out_of_order_bound(time)});
    std::vector<std::string> used = out.changelog(rows, key);
    used.push_back(time.field);
    if (!rows.has_watermarks)
      out.line(
          "# Live, only newer rows move its watermark. If it can be quiet, send {\"$watermark\": TIME} "
          "records.");
    write_feature(out, rows, written.back(), used);
    longest_wait = std::max(longest_wait, written.back().out_of_order_bound);
  }

  out.line(fmt::format("\n[triggers.{}]", trigger_source));
  out.set("source", trigger_source);
  if (!id.empty()) out.set("id", id, "different in every record");
  if (!written.empty()) out.set("key", written.front().key.in_trigger);
  out.set("timeout", format_duration(round_up(longest_wait + TriggerPlan{}.timeout)),
          "live, how long a trigger may wait for its features");
  for (const WrittenFeature& feature : written) {
    out.line(fmt::format("needs.{} = {{ key = {} }}", feature.name, toml_string(feature.key.in_trigger)));
  }
  return std::move(out).text();
}

}  // namespace tidegate
