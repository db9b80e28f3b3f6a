#include <fmt/core.h>

#include <algorithm>

#include "base/json_text.hpp"
#include "base/time_text.hpp"
#include "messages/answers.hpp"
#include "plan/finalize_plan.hpp"
#include "scenarios/script/readers.hpp"
#include "scenarios/script/values.hpp"

namespace tidegate {
namespace {

using Kind = Expectation::Kind;
using Names = std::vector<std::string_view>;

/// In the order of `Relation`.
Names relations() {
  return {"=", "!=", "<", "<=", ">", ">="};
}

class ExpectationReader {
 public:
  ExpectationReader(Statement& in, const Scenario& scenario, Expectation& into)
      : in_(in), scenario_(scenario), expected_(into) {}

  void read() {
    const Token first = in_.peek();
    const std::string_view word = in_.choose({"decision", "all", "count", "share", "wait", "held", "failures",
                                              "watermark", "finalized", "markers", "repair", "promise"});
    if (word == "decision") return read_decision();
    if (word == "all" || word == "count" || word == "share") return read_lines(word);
    if (word == "wait") return read_wait();
    if (word == "watermark") return read_watermark();
    if (word == "repair") return read_repair_report();
    if (word == "finalized" || word == "markers") return read_finalized(word);
    if (word == "promise") {
      expected_.kind = Kind::promise;
      in_.choose({"kept"});
      if (expected_.at.finite()) in_.fail(first, "the promise is judged at the end", "leave out the time");
      return;
    }
    expected_.kind = word == "held" ? Kind::held : Kind::failures;
    read_count();
  }

 private:
  void read_decision() {
    use_output("decisions");
    const Token id = in_.take("a trigger's id");
    expected_.where.push_back({"id", "id", Relation::equal, key_text(read_json(in_, id, scenario_))});
    read_where();
    read_has();
  }

  void read_lines(std::string_view word) {
    use_output(in_.choose({"decisions", "diverted", "late", "rejects", "corrections", "alerts", "published",
                           "late-data", "landed"}));
    read_where();
    if (word == "count") {
      expected_.kind = Kind::count;
      return read_count();
    }
    expected_.kind = word == "all" ? Kind::all : Kind::share;
    read_has();
    if (word == "all") return;
    read_relation();
    expected_.figure = in_.share(in_.take("a share, such as 1%"));
  }

  void read_wait() {
    expected_.kind = Kind::wait;
    const Token word = in_.take("a percentile, such as p99, or `max`");
    if (word.text != "max") {
      const bool is_percentile = word.text.starts_with('p') && is_json_number(word.text.substr(1));
      expected_.percentile = is_percentile ? in_.number(word.part(1)) / 100 : 2;
      if (expected_.percentile > 1)
        in_.fail(word, fmt::format("`{}` is not a percentile", word.text), "write p50, p99.9 or max");
    }
    use_output("decisions");
    read_where();
    read_relation();
    expected_.figure =
        std::chrono::duration<double, std::milli>(in_.duration(in_.take("a duration"))).count();
  }

  void read_watermark() {
    expected_.kind = Kind::watermark;
    const Token name = in_.peek();
    expected_.target = read_target(in_, scenario_);
    if (!expected_.at.finite())
      in_.fail(name, "at the end every source has ended", "say when: `at 5s expect watermark ...`");
    read_relation();
    if (!in_.accept("none"))
      expected_.watermark = read_event_time(in_, in_.take("a time or `none`"), scenario_);
  }

  void read_repair_report() {
    expected_.kind = Kind::repair;
    expected_.target = read_target(in_, scenario_);
    fields_ = {"state",     "records_read",     "records_used", "rejects",
               "watermark", "raises_watermark", "features"};
    read_has();
  }

  const FinalizePlan& read_table() {
    std::vector<const FinalizePlan*> tables;
    Names names;
    for (const Plan& plan : scenario_.plans) {
      for (const auto& table : plan.finalize) {
        tables.push_back(table.get());
        names.push_back(table->name);
      }
    }
    return *tables[in_.one_of(in_.take("a [finalize] table's name"), "table", names)];
  }

  void read_finalized(std::string_view word) {
    expected_.kind = word == "markers" ? Kind::markers : Kind::finalized;
    expected_.folder = read_table().folder;
    if (word == "markers") return read_count();
    read_relation();
    if (!in_.accept("none"))
      expected_.watermark = read_event_time(in_, in_.take("a time or `none`"), scenario_);
  }

  void read_relation() { expected_.relation = relation_of(in_.take("a comparison, such as `= 3`")); }
  Relation relation_of(Token word) const {
    return static_cast<Relation>(in_.one_of(word, "comparison", relations()));
  }

  void read_count() {
    read_relation();
    expected_.figure =
        static_cast<double>(in_.integer(in_.take("a count"), 0, std::numeric_limits<std::int32_t>::max()));
  }

  void use_output(std::string_view name) {
    expected_.outputs = {std::string(name)};
    if (name == "decisions") expected_.outputs.emplace_back("diverted");
    if (name == "late") {
      fields_ = {"source", "partition", "position", "time", "watermark", "event"};
    } else if (name == "rejects") {
      fields_ = {"source", "partition", "position", "reason", "raw"};
    } else if (name == "corrections") {
      if (std::ranges::all_of(scenario_.plans,
                              [](const Plan& plan) { return plan.outputs.corrections.empty(); }))
        in_.fail(in_.peek(), "the pipeline writes no corrections", "name `corrections` in its [outputs]");
      fields_ = {"trigger", "id", "partition", "position", "need", "was", "now"};
    } else if (name == "alerts") {
      if (std::ranges::none_of(scenario_.plans, [](const Plan& plan) { return plan.alerts != nullptr; }))
        in_.fail(in_.peek(), "the pipeline has no alerts", "add an [alerts.NAME] table");
      fields_ = {"alert", "state",  "time",      "feature", "source",   "slice",    "owner",
                 "page",  "reason", "opened_at", "seen",    "complete", "published"};
    } else if (name == "late-data") {
      expected_.outputs = {read_table().late};
      fields_ = {"table", "commit", "partition", "slice", "rows", "min_time", "max_time", "watermark"};
    } else if (name == "landed") {
      const Token word = in_.peek();
      const FinalizePlan& table = read_table();
      if (!table.land) in_.fail(word, "this table lands no source");
      expected_.outputs = {table.folder};
      takes_any_field_ = true;
    } else if (name == "published") {
      use_published();
    } else {
      fields_ = {"trigger",   "id",    "partition", "position", "time", "degraded",
                 "waited_ms", "event", "derived",   "verdict",  "rules"};
      for (const Plan& plan : scenario_.plans) {
        for (const TriggerPlan& trigger : plan.triggers) {
          for (const NeedPlan& need : trigger.needs) needs_.push_back(need.name);
          for (const DerivedValue& derived : trigger.derive) derived_.push_back(derived.name);
          for (const Rule& rule : trigger.rules) {
            rules_.push_back(rule.name);
            verdicts_.push_back(rule.then);
          }
          verdicts_.push_back(trigger.otherwise);
        }
      }
      std::erase(verdicts_, "");
      fields_.insert(fields_.end(), needs_.begin(), needs_.end());
    }
    fields_.push_back(FieldTest::written);
  }

  void use_published() {
    Names published;
    for (const Plan& plan : scenario_.plans) {
      for (const FeaturePlan& feature : plan.features) {
        if (feature.publish) published.push_back(feature.name);
      }
    }
    const std::size_t index = in_.one_of(in_.take("a feature's name"), "published feature", published);
    expected_.outputs = {fmt::format("feature-{}", published[index])};
    fields_ = {"op", "key", "slice", "time", "values"};
    // Watermark records are not changes.
    expected_.where.push_back({.path = "op", .relation = Relation::unequal, .is_null = true});
  }

  void read_where() {
    if (in_.accept("where")) read_tests(expected_.where);
  }
  void read_has() {
    in_.choose({"has", "have"});
    read_tests(expected_.has);
  }

  void read_tests(std::vector<FieldTest>& tests) {
    const auto ends_list = [](std::string_view word) {
      return word.empty() || word == "has" || word == "have" || word.find_first_of("=!<>") == 0;
    };
    tests.push_back(read_test(in_.take("a test, such as degraded=true")));
    while (!ends_list(in_.peek().text)) tests.push_back(read_test(in_.take("a test")));
  }

  FieldTest read_test(Token word) const {
    const std::size_t sign = word.text.find_first_of("=!<>");
    if (sign == 0 || sign == std::string_view::npos)
      in_.fail(word, fmt::format("`{}` is not a test", word.text), "write FIELD=VALUE, with no spaces");
    const std::size_t size = word.text.substr(sign + 1).starts_with('=') ? 2 : 1;
    const Token value = word.part(sign + size);
    const std::string json = read_json(in_, value, scenario_);
    FieldTest test{std::string(word.text.substr(0, sign)), read_path(word.part(0, sign), value),
                   relation_of(word.part(sign, size)), key_text(json), json == "null"};
    if (value.text.starts_with('@')) test.time = read_event_time(in_, value, scenario_);
    if (is_json_number(json)) test.number = std::strtod(json.c_str(), nullptr);
    if (test.path == FieldTest::written && !test.time) read_event_time(in_, value, scenario_);
    if (test.relation > Relation::unequal && !test.time && !test.number)
      in_.fail(value, "only numbers and times have an order", "write a time as @5s");
    return test;
  }

  void check_conclusion(Token path, Token value) const {
    if (path.text == "verdict" && value.text != "null") in_.one_of(value, "verdict", verdicts_);
    if (path.text == "rules") in_.fail(path, "rules are tested one by one", "write rules.NAME=true");
    if (constexpr std::string_view head = "rules."; path.text.starts_with(head)) {
      in_.one_of(path.part(head.size()), "rule", rules_);
      in_.one_of(value, "value", {"true", "false"});
    }
    if (constexpr std::string_view head = "derived."; path.text.starts_with(head)) {
      const Token rest = path.part(head.size());
      in_.one_of(rest.part(0, rest.text.find('.')), "derived value", derived_);
    }
  }

  /// Field names are checked as far as they are known: a typo would select nothing, and an expected
  /// count of 0 would pass.
  std::string read_path(Token path, Token value) const {
    const std::size_t dot = std::min(path.text.find('.'), path.text.size());
    const Token head = path.part(0, dot);
    if (!takes_any_field_) in_.one_of(head, "field", fields_);
    const bool is_need = std::ranges::find(needs_, head.text) != needs_.end();
    if (!is_need) check_conclusion(path, value);
    if (dot == path.text.size() && std::ranges::count(fields_, head.text) == 1 && is_need)
      in_.fail(path, "a need is tested by its parts", fmt::format("write {}.status=found", head.text));
    if (!is_need || dot == path.text.size()) return std::string(path.text);
    const Token rest = path.part(dot + 1);
    const Token part = rest.part(0, rest.text.find('.'));
    in_.one_of(part, "field", {"status", "wait", "as_of", "values", "watermark"});
    if (value.text != "null") {
      if (part.text == "status") in_.one_of(value, "status", {status_names.begin(), status_names.end()});
      if (part.text == "wait") in_.one_of(value, "wait", {wait_names.begin(), wait_names.end()});
    }
    return fmt::format("features.{}", path.text);
  }

  Statement& in_;
  const Scenario& scenario_;
  Expectation& expected_;
  Names fields_;
  bool takes_any_field_ = false;  ///< A landed row has whatever its record had.
  Names needs_;
  Names derived_;
  Names rules_;
  Names verdicts_;
};

}  // namespace

Expectation read_expectation(Statement& in, ArrivalTime at, const Scenario& scenario) {
  Expectation expectation{.at = at, .line = in.peek().line, .text = in.rest()};
  if (at.finite())
    expectation.text = fmt::format("at {}: {}", format_duration(at - scenario.start), in.rest());
  ExpectationReader(in, scenario, expectation).read();
  return expectation;
}

}  // namespace tidegate
