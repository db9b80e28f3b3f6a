#include "admin/console/commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/did_you_mean.hpp"
#include "base/failure.hpp"
#include "base/time_text.hpp"

namespace tidegate::console {
namespace {

using Topic = Inquiry::Topic;

bool takes(const CommandForm& form, std::string_view option) {
  return std::find(form.options.begin(), form.options.end(), option) != form.options.end();
}

bool is_count(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::uint64_t read_count(std::string_view option, std::string_view text, std::uint64_t least) {
  std::uint64_t count = 0;
  if (!is_count(text) || std::from_chars(text.data(), text.data() + text.size(), count).ec != std::errc{} ||
      count < least || count > Inquiry::most_rows) {
    throw UsageError(
        fmt::format("{}: `{}` is not a whole number from {} to {}", option, text, least, Inquiry::most_rows));
  }
  return count;
}

Duration read_span(std::string_view option, std::string_view text) {
  const auto span = text == "0" ? Duration{0} : parse_duration(text);
  if (!span || span->count() < 0)
    throw UsageError(fmt::format("{}: `{}` is not a duration, such as 250ms or 10s", option, text));
  return *span;
}

EventTime read_time(const std::string& text) {
  const TimeReader reader({});
  if (const auto time = reader.read(text)) return *time;
  // In a URL, the plus sign of an offset reads as a space.
  if (const std::size_t space = text.rfind(' '); space != std::string::npos) {
    if (const auto time = reader.read(std::string(text).replace(space, 1, "+"))) return *time;
  }
  throw UsageError(fmt::format("at: `{}` is not a time, such as 2026-01-01T10:00:05Z", text));
}

void apply_options(Command& command, const Options& options) {
  Inquiry& inquiry = command.inquiry;
  std::uint64_t pages_before = 0;
  for (const auto& [name, value] : options) {
    const auto& known = command.form->options;
    if (!takes(*command.form, name))
      throw UsageError(fmt::format("unknown option `{}`; {}", name,
                                   known.empty() ? "this takes none" : did_you_mean(name, known)));
    if (value.empty()) continue;
    if (name == "limit") inquiry.limit = read_count(name, value, 1);
    if (name == "offset") inquiry.offset = read_count(name, value, 0);
    if (name == "page") pages_before = read_count(name, value, 1) - 1;
    if (name == "at") inquiry.at = read_time(value);
    if (name == "wait") inquiry.wait = read_span(name, value);
    if (name == "max_age") inquiry.max_age = read_span(name, value);
    if (name == "slice") inquiry.key.insert(inquiry.key.begin(), value);
    if (name == "for") command.lasts = value == "ever" ? forever : read_span(name, value);
  }
  inquiry.offset += pages_before * inquiry.limit;
  if (inquiry.offset + inquiry.limit > Inquiry::most_rows)
    throw UsageError(fmt::format("pages reach only the first {} rows", Inquiry::most_rows));
}

std::size_t required_arguments(const CommandForm& form) {
  if (takes(form, "at")) return 2;
  return form.argument == Names::id || form.argument == Names::actor ? 1 : 0;
}

}  // namespace

const CommandForm& form_named(std::string_view name) {
  std::vector<std::string_view> known{"help", "quit"};
  for (const CommandForm& form : command_forms()) {
    if (form.name == name) return form;
    known.push_back(form.name);
  }
  const std::string_view near = nearest_word(name, known);
  throw UsageError(fmt::format("unknown command `{}`; {}", name,
                               near.empty() ? "`help` lists them" : fmt::format("did you mean `{}`?", near)));
}

Command make_command(const CommandForm& form, std::vector<std::string> arguments, const Options& options) {
  constexpr std::uint64_t short_list = 10;
  const std::size_t most = takes(form, "at") ? arguments.size() : form.argument == Names::nothing ? 0 : 1;
  if (arguments.size() < required_arguments(form) || arguments.size() > most)
    throw UsageError(fmt::format("usage: {}", form.usage));
  Command command{&form, {.topic = form.topic}};
  if (takes(form, "for")) command.inquiry.limit = short_list;
  if (form.topic == Topic::tap) command.inquiry.name = "decisions";
  if (!arguments.empty()) {
    command.inquiry.name = std::move(arguments.front());
    command.inquiry.key.assign(arguments.begin() + 1, arguments.end());
  }
  apply_options(command, options);
  return command;
}

Command read_command(const std::vector<Word>& words) {
  const CommandForm& form = form_named(words.front().text);
  std::vector<std::string> arguments;
  Options options;
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    std::string_view text = word->text;
    if (text.starts_with("--")) text.remove_prefix(2);
    const std::string name(text.substr(0, text.find('=')));
    const bool may_be_option = !word->is_literal && arguments.size() >= required_arguments(form);
    if (may_be_option && takes(form, name)) {
      if (name == text && word + 1 == words.end()) throw UsageError(fmt::format("usage: {}", form.usage));
      options[name] = name == text ? std::string_view((++word)->text) : text.substr(name.size() + 1);
    } else if (may_be_option && is_count(text) && (takes(form, "page") || takes(form, "for"))) {
      options[takes(form, "page") ? "page" : "limit"] = text;
    } else if (const auto at = options.find("at"); at != options.end() && may_be_option) {
      // A date and its time of day.
      at->second.append(" ").append(text);
    } else {
      arguments.push_back(word->text);
    }
  }
  return make_command(form, std::move(arguments), options);
}

}  // namespace tidegate::console
