#include "tests/actors/transcript.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/trim.hpp"
#include "scenarios/script/statement.hpp"
#include "tests/actors/gate_driver.hpp"

namespace tidegate::testing {
namespace {

constexpr std::string_view line_blanks = " \t\r\n";

/// Turns the commands of one step after another into calls of a GateDriver.
class Interpreter {
 public:
  Interpreter(const std::string& file, const Variant& variant)
      : file_(file), is_inspected_(variant.is_inspected), gate_(variant) {}

  std::optional<std::string> run_step(const TranscriptStep& step) {
    output_.clear();
    has_skipped_ = false;
    // The padding gives errors in the commands and in the TOML the line numbers of the file.
    const std::string text = std::string(step.line - 1, '\n') + step.commands;
    if (const auto toml = pipeline_in(text)) {
      gate_.deploy(*toml, file_);
    } else {
      for (Statement& command : Statement::split(file_, text)) execute(command);
    }
    if (!gate_.is_running())
      throw UsageError(fmt::format("{}:{}: the step has no command", file_, step.line));
    flush();
    // Whatever an interruption writes belongs to this step, so the last step shows repeats too.
    gate_.interrupt();
    flush();
    if (has_skipped_) return std::nullopt;
    return output_.empty() ? "(nothing)\n" : output_;
  }

 private:
  /// If the first command is `pipeline`: the text with that word made a comment, which leaves TOML.
  static std::optional<std::string> pipeline_in(const std::string& text) {
    for (std::string_view rest = text; !rest.empty();) {
      const std::size_t offset = text.size() - rest.size();
      const std::string_view line = trimmed(take_line(rest), line_blanks);
      if (line == "pipeline") return std::string(text).insert(offset, "#");
      if (!line.empty() && !line.starts_with('#')) break;
    }
    return std::nullopt;
  }

  void execute(Statement& in) {
    if (!gate_.is_running()) in.fail(in.peek(), "no pipeline runs yet", "begin with a `pipeline` step");
    if (in.peek().text == "pipeline") in.fail(in.peek(), "`pipeline` needs a line and a step of its own");
    const std::string_view verb =
        in.choose({"send", "queue", "read", "disconnect", "end", "add-partition", "advance", "checkpoint",
                   "restart", "crash", "watermarks", "held", "keys", "prune"});
    if (verb == "send" || verb == "queue") append_records(in, verb == "send");
    if (verb == "read") read_backlog(in);
    if (verb == "disconnect") take_partition(in).reachable = false;
    if (verb == "end") end_partitions(in);
    if (verb == "add-partition") gate_.add_partition(source_named(in, in.take("a source")));
    if (verb == "advance") gate_.advance(in.positive_duration(in.take("a duration")));
    if (verb == "checkpoint") gate_.checkpoint();
    if (verb == "restart") gate_.restart();
    if (verb == "crash") gate_.crash();
    if (verb == "watermarks") {
      const std::string source = source_named(in, in.take("a source"));
      if (begin_request()) output_ += gate_.describe_watermarks(source);
    }
    if (verb == "held" && begin_request()) output_ += gate_.describe_held();
    if (verb == "keys" && begin_request()) output_ += gate_.describe_key_actors();
    if (verb == "prune") prune(in);
    in.finish();
  }

  void append_records(Statement& in, bool are_readable) {
    const Token target = in.peek();
    ScriptedLog& log = take_partition(in);
    if (log.ended) in.fail(target, "this partition has ended");
    if (are_readable && (log.readable < log.records.size() || !log.reachable))
      in.fail(target, "this partition has a backlog or is disconnected", "`read` it first, or use `queue`");
    do {
      const Token record = in.take("a record in JSON");
      if (!record.text.starts_with('{')) in.fail(record, "a record is a JSON object");
      log.records.emplace_back(record.text);
    } while (!in.done());
    if (are_readable) log.readable = log.records.size();
  }

  void read_backlog(Statement& in) {
    ScriptedLog& log = take_partition(in);
    const auto backlog = static_cast<std::int64_t>(log.records.size() - log.readable);
    log.readable += in.done() ? backlog : in.integer(in.take("a count"), 1, backlog);
    log.reachable = true;
  }

  void end_partitions(Statement& in) {
    if (in.peek().text.ends_with(']')) {
      take_partition(in).ended = true;
    } else {
      for (ScriptedLog& log : gate_.sources()[source_named(in, in.take("a source"))]) log.ended = true;
    }
  }

  void prune(Statement& in) {
    const Token feature = in.take("a feature");
    in.one_of(feature, "feature", gate_.feature_names());
    gate_.restart();
    flush();
    output_ += gate_.describe_horizon(feature.text);
    while (!in.done()) {
      const std::string key(in.take("a key").text);
      if (begin_request()) output_ += gate_.describe_rows(std::string(feature.text), key);
    }
  }

  std::string source_named(const Statement& in, Token word) {
    std::vector<std::string_view> names;
    for (const auto& [name, logs] : gate_.sources()) names.emplace_back(name);
    return std::string(names[in.one_of(word, "source", names)]);
  }

  /// Reads `SOURCE[PARTITION]`, or `SOURCE` if that has one partition.
  ScriptedLog& take_partition(Statement& in) {
    const Token word = in.take("a source");
    const std::size_t bracket = word.text.ends_with(']') ? word.text.find('[') : std::string_view::npos;
    std::deque<ScriptedLog>& logs = gate_.sources()[source_named(in, word.part(0, bracket))];
    if (bracket != std::string_view::npos) {
      const Token number = word.part(bracket + 1, word.text.size() - bracket - 2);
      return logs[in.integer(number, 0, std::ssize(logs) - 1)];
    }
    if (logs.size() > 1) in.fail(word, "this source has several partitions", "name one, as in `orders[0]`");
    return logs.front();
  }

  /// Lets the commands so far take effect, and returns whether an admin request can be made.
  bool begin_request() {
    flush();
    has_skipped_ |= !is_inspected_;
    return is_inspected_;
  }

  void flush() {
    gate_.run();
    output_ += gate_.take_output();
  }

  const std::string& file_;
  bool is_inspected_;
  GateDriver gate_;
  std::string output_;        ///< Of the current step.
  bool has_skipped_ = false;  ///< `output_` lacks the answer to an admin request.
};

}  // namespace

std::vector<TranscriptStep> read_transcript(const std::string& file, std::string_view text) {
  std::vector<TranscriptStep> steps;
  TranscriptStep step{.line = 1};
  bool is_in_output = false;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = take_line(text);
    const std::string_view content = trimmed(line, line_blanks);
    if (content == "----") {
      if (is_in_output) throw UsageError(fmt::format("{}:{}: put a blank line between steps", file, number));
      is_in_output = true;
      steps.push_back(std::exchange(step, {}));
    } else if (!is_in_output) {
      step.commands += line;
    } else if (content.empty()) {
      is_in_output = false;
      step.line = number + 1;
    } else {
      steps.back().expected += line;
    }
  }
  if (steps.empty() || !trimmed(step.commands, line_blanks).empty())
    throw UsageError(fmt::format("{}:{}: no line `----` ends this step", file, step.line));
  return steps;
}

std::string write_transcript(const std::vector<TranscriptStep>& steps) {
  std::string text;
  for (const TranscriptStep& step : steps)
    text += fmt::format("{}{}----\n{}", text.empty() ? "" : "\n", step.commands, step.expected);
  return text;
}

std::vector<std::optional<std::string>> run_transcript(const std::string& file,
                                                       const std::vector<TranscriptStep>& steps,
                                                       const Variant& variant) {
  Interpreter interpreter(file, variant);
  std::vector<std::optional<std::string>> outputs;
  outputs.reserve(steps.size());
  for (const TranscriptStep& step : steps) outputs.push_back(interpreter.run_step(step));
  return outputs;
}

}  // namespace tidegate::testing
