#include <fmt/core.h>

#include <array>

#include "plan/finalize_plan.hpp"
#include "scenarios/script/readers.hpp"
#include "scenarios/script/values.hpp"

namespace tidegate {
namespace {

double read_rate(Statement& in) {
  const Token word = in.take("a rate, such as 100/s");
  const std::size_t slash = word.text.find('/');
  if (slash == std::string_view::npos)
    in.fail(word, fmt::format("`{}` is not a rate", word.text), "write 100/s, 5/m or 1/h");
  const double count = in.number(word.part(0, slash));
  if (count == 0) in.fail(word, "this must be more than zero");
  constexpr std::array<double, 3> seconds{1, 60, 3600};
  return count / seconds[in.one_of(word.part(slash + 1), "unit", {"s", "m", "h"})];
}

void read_options(Statement& in, const Scenario& scenario, GeneratorSpec& spec) {
  const bool echoes = spec.kind == GeneratorSpec::Kind::echo;
  while (!in.done()) {
    std::vector<std::string_view> known{echoes ? "share" : "poisson", "delay", "grid", "with"};
    if (scenario.inputs[spec.target.input].source.format == Format::debezium) known.emplace_back("deletes");
    if (spec.kind == GeneratorSpec::Kind::writer) known = {"poisson", "delay", "grid"};
    const std::string_view option = in.choose(known);
    if (option == "deletes") spec.deletes = in.share(in.take("a share, such as 10%"));
    if (option == "poisson") spec.poisson = true;
    if (option == "share") spec.share = in.share(in.take("a share, such as 90%"));
    if (option == "delay") spec.delay = read_delay(in);
    if (option == "grid") spec.grid = in.positive_duration(in.take("a duration"));
    if (option == "with") spec.fields = read_fields(in, scenario, echoes);
  }
}

/// All records are held in memory, so a typo in a rate must not exhaust it.
void check_count(const Statement& in, Token place, double per_second, Period when) {
  constexpr double most = 20e6;
  const double count = per_second * std::chrono::duration<double>(when.to - when.from).count();
  if (count <= most) return;
  in.fail(place, fmt::format("this makes {:.0f} records, and the most is {:.0f}", count, most),
          "shorten the period or slow it down");
}

void read_raw(Statement& in, const Scenario& scenario, GeneratorSpec& spec) {
  const Token word = in.take("a JSON object, or a line in quotes");
  spec.kind = GeneratorSpec::Kind::raw;
  spec.raw = read_text(in, word, scenario);
  if (spec.raw.find('\n') != std::string::npos)
    in.fail(word, "a record cannot hold a line break", "send each line by itself");
}

void read_writer(Statement& in, Token name, const Scenario& scenario, GeneratorSpec& spec) {
  const Plan& plan = scenario.plans.front();
  const auto table = std::ranges::find_if(plan.finalize, [&](const auto& one) {
    return one->source && plan.sources[*one->source].name == scenario.inputs[spec.target.input].source.name;
  });
  if (table == plan.finalize.end())
    in.fail(name, "no [finalize] table has this as its `source`", "name a source of notifications");
  spec.kind = GeneratorSpec::Kind::writer;
  spec.table = static_cast<std::size_t>(table - plan.finalize.begin());
  const Token rate = in.peek();
  spec.per_second = read_rate(in);
  check_count(in, rate, spec.per_second, {spec.from, spec.to});
  in.choose({"every"});
  spec.every = in.positive_duration(in.take("a duration"));
  read_options(in, scenario, spec);
}

}  // namespace

GeneratorSpec read_generator_spec(Statement& in, std::string_view verb, Period when,
                                  const Scenario& scenario) {
  GeneratorSpec spec{.from = when.from, .to = when.to};
  if (verb == "echo") {
    const Token name = in.peek();
    const Target echoed = read_target(in, scenario);
    if (echoed.partition || echoed.slice) in.fail(name, "only a whole source can be echoed");
    spec.echoed = echoed.input;
    in.choose({"into"});
  }
  const Token name = in.peek();
  spec.target = read_target(in, scenario);
  const Token first = in.peek();
  if (verb == "send" && in.accept("raw")) {
    read_raw(in, scenario, spec);
    return spec;
  }
  if (verb == "send") {
    if (scenario.inputs[spec.target.input].source.format == Format::debezium && in.accept("delete"))
      spec.deletes = 1;
    spec.fields = read_fields(in, scenario, false);
  } else if (verb == "writer") {
    read_writer(in, name, scenario, spec);
  } else if (verb == "watermark") {
    spec.kind = GeneratorSpec::Kind::watermarks;
    spec.to = when.from + Duration{1};
    if (!in.done()) spec.lag = EventTime{when.from.nanos} - read_event_time(in, in.take("a time"), scenario);
  } else if (verb == "heartbeat") {
    spec.kind = GeneratorSpec::Kind::watermarks;
    in.choose({"every"});
    spec.every = in.positive_duration(in.take("a duration"));
    check_count(in, first, 1 / std::chrono::duration<double>(spec.every).count(), when);
    if (!in.done() && !in.choose({"lag"}).empty()) spec.lag = in.duration(in.take("a duration"));
  } else {
    spec.kind = verb == "echo" ? GeneratorSpec::Kind::echo : GeneratorSpec::Kind::traffic;
    if (verb == "traffic") spec.per_second = read_rate(in);
    check_count(in, first, spec.per_second, when);
    read_options(in, scenario, spec);
  }
  return spec;
}

InputFault read_input_fault(Statement& in, std::string_view verb, Period when, const Scenario& scenario) {
  InputFault input_fault{.from = when.from, .to = when.to, .label = fmt::format("{} {}", verb, in.rest())};
  input_fault.target = read_target(in, scenario);
  if (verb == "duplicate") {
    input_fault.kind = InputFault::Kind::duplicate;
    input_fault.share = in.share(in.take("a share, such as 5%"));
    if (!in.done() && !in.choose({"delay"}).empty()) input_fault.delay = read_delay(in);
  } else if (verb == "reorder") {
    input_fault.kind = InputFault::Kind::reorder;
    in.choose({"by"});
    input_fault.delay.second = in.positive_duration(in.take("a duration"));
  } else if (in.accept("only")) {
    using Only = InputFault::Only;
    input_fault.only = in.choose({"records", "watermarks"}) == "records" ? Only::records : Only::watermarks;
  }
  return input_fault;
}

}  // namespace tidegate
