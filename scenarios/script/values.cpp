#include "scenarios/script/values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>

#include "base/field_reader.hpp"
#include "base/json_text.hpp"
#include "base/time_text.hpp"

namespace tidegate {
namespace {

void read_keys(const Statement& in, const std::vector<Token>& arguments, FieldGenerator& field) {
  constexpr std::int64_t max_keys = 10'000'000;
  field.greatest = in.integer(arguments[1], 1, max_keys);
  const double skew = arguments.size() == 3 ? in.number(arguments[2]) : 0;
  double total = 0;
  for (std::int64_t rank = 1; skew > 0 && rank <= field.greatest; ++rank) {
    field.cumulative.push_back(total += std::pow(static_cast<double>(rank), -skew));
  }
}

void read_generator(const Statement& in, const Call& call, const Scenario& scenario, FieldGenerator& field) {
  struct Form {
    std::size_t least;
    std::size_t most;
    std::string_view usage;
  };
  constexpr std::array<Form, 5> forms{{{1, std::numeric_limits<std::size_t>::max(), "pick(VALUE, ...)"},
                                       {1, 1, "serial(PREFIX)"},
                                       {2, 3, "key(PREFIX, COUNT) or key(PREFIX, COUNT, SKEW)"},
                                       {2, 2, "int(LEAST, GREATEST)"},
                                       {1, 1, "copy(FIELD)"}}};
  const std::size_t kind = in.one_of(call.name, "generator", {"pick", "serial", "key", "int", "copy"});
  const std::vector<Token>& arguments = call.arguments;
  if (arguments.size() < forms[kind].least || arguments.size() > forms[kind].most)
    in.fail(call.name, "wrong number of arguments", fmt::format("write {}", forms[kind].usage));
  field.kind = static_cast<FieldGenerator::Kind>(kind);
  if (field.kind == FieldGenerator::Kind::pick) {
    for (const Token& choice : arguments) field.choices.push_back(read_json(in, choice, scenario));
  } else if (field.kind == FieldGenerator::Kind::integer) {
    constexpr std::int64_t far = 1'000'000'000'000'000'000;
    field.least = in.integer(arguments[0], -far, far);
    field.greatest = in.integer(arguments[1], field.least, far);
  } else {
    const std::string json = read_json(in, arguments[0], scenario);
    field.text = json.starts_with('"') ? unquote(json) : json;
    if (field.kind == FieldGenerator::Kind::key) read_keys(in, arguments, field);
  }
}

}  // namespace

EventTime read_event_time(const Statement& in, Token word, const Scenario& scenario) {
  if (word.text.starts_with('@')) {
    const std::string_view text = word.text.substr(1);
    if (const auto span = parse_duration(text)) {
      if (const EventTime time = EventTime{scenario.start.nanos} + *span; time.finite()) return time;
    }
    if (const auto time = TimeReader({}).read(text)) return *time;
  }
  in.fail(word, fmt::format("`{}` is not a time", word.text), "write @5s, @-1h or @2026-01-01T10:00:00Z");
}

std::string read_json(const Statement& in, Token word, const Scenario& scenario) {
  const std::string_view text = word.text;
  if (text.empty()) in.fail(word, "expected a value", "write \"\" for the empty text");
  if (text.front() == '@') return json_string(format_time(read_event_time(in, word, scenario)));
  if (is_json_number(text) || text == "true" || text == "false" || text == "null") return std::string(text);
  if (text.find_first_of("\"[{") != 0) return json_string(text);
  const Bytes object(fmt::format(R"({{"value":{}}})", text));
  if (const char* fault = FieldReader().read(object.view())) in.fail(word, "this is not valid JSON", fault);
  if (const std::size_t length = value_length(text); length < text.size())
    in.fail(word.part(length), "this goes on after its JSON value", "put a space before the next field");
  return std::string(text);
}

std::string read_text(const Statement& in, Token word, const Scenario& scenario) {
  return word.text.starts_with('"') ? unquote(read_json(in, word, scenario)) : std::string(word.text);
}

std::string read_file_name(Statement& in, std::string_view what, const Scenario& scenario) {
  const Token word = in.take(what);
  const auto file = std::filesystem::path(scenario.file).parent_path() / read_text(in, word, scenario);
  std::error_code absent;
  if (!std::filesystem::is_regular_file(file, absent))
    in.fail(word, "there is no file " + file.string(), "paths are relative to the scenario");
  return file.string();
}

Target read_target(Statement& in, const Scenario& scenario) {
  const Token word = in.take("the name of a source");
  const std::size_t bracket = word.text.ends_with(']') ? word.text.rfind('[') : std::string_view::npos;
  std::vector<std::string_view> names;
  names.reserve(scenario.inputs.size());
  for (const Input& input : scenario.inputs) names.push_back(input.source.name);
  Target target{in.one_of(word.part(0, bracket), "source", names)};
  const Input& input = scenario.inputs[target.input];
  if (bracket != std::string_view::npos) {
    const Token number = word.part(bracket + 1, word.text.size() - bracket - 2);
    target.partition = in.integer(number, 0, std::numeric_limits<std::int32_t>::max());
    if (*target.partition >= input.partitions) {
      in.fail(number, fmt::format("`{}` has no partition {}", input.source.name, number.text),
              fmt::format("put `partitions {} {}` above", input.source.name, *target.partition + 1));
    }
  }
  if (const Token keyword = in.peek(); in.accept("slice")) {
    if (input.source.slice.empty()) in.fail(keyword, fmt::format("`{}` has no slices", input.source.name));
    target.slice = key_text(read_json(in, in.take("the name of a slice"), scenario));
  }
  return target;
}

Delay read_delay(Statement& in) {
  const Token word = in.take("a delay, such as 200ms or exponential(200ms)");
  if (!Statement::is_call(word)) return {Delay::Kind::uniform, in.duration(word), in.duration(word)};
  constexpr std::array<std::string_view, 3> usages{"uniform(LEAST, GREATEST)", "exponential(MEAN)",
                                                   "lognormal(MEDIAN, P99)"};
  const auto [name, arguments] = in.call(word);
  const std::size_t kind = in.one_of(name, "distribution", {"uniform", "exponential", "lognormal"});
  Delay delay{static_cast<Delay::Kind>(kind)};
  if (arguments.size() != (delay.kind == Delay::Kind::exponential ? 1 : 2))
    in.fail(name, "wrong number of arguments", fmt::format("write {}", usages[kind]));
  delay.first =
      delay.kind == Delay::Kind::lognormal ? in.positive_duration(arguments[0]) : in.duration(arguments[0]);
  delay.second = in.duration(arguments.back());
  if (delay.second < delay.first)
    in.fail(arguments.back(), "this is less than the first", fmt::format("write {}", usages[kind]));
  return delay;
}

std::vector<FieldGenerator> read_fields(Statement& in, const Scenario& scenario, bool may_copy) {
  std::vector<FieldGenerator> fields;
  while (!in.done()) {
    const Token word = in.take("a field");
    const std::size_t equals = word.text.find('=');
    if (equals == 0 || equals == std::string_view::npos || word.text.starts_with('{')) {
      in.fail(
          word, fmt::format("`{}` is not a field", word.text),
          word.text.starts_with('{') ? "put `raw` before a whole line" : "write NAME=VALUE, with no spaces");
    }
    FieldGenerator field{std::string(word.text.substr(0, equals))};
    if (std::ranges::find(fields, field.name, &FieldGenerator::name) != fields.end())
      in.fail(word, fmt::format("`{}` is given twice", field.name));
    const Token value = word.part(equals + 1);
    if (Statement::is_call(value)) {
      read_generator(in, in.call(value), scenario, field);
    } else {
      field.choices.push_back(read_json(in, value, scenario));
    }
    if (field.kind == FieldGenerator::Kind::copy && !may_copy)
      in.fail(value, "there is no record to copy from", "`copy` is for `echo`");
    fields.push_back(std::move(field));
  }
  return fields;
}

}  // namespace tidegate
