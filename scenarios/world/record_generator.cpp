#include "scenarios/world/record_generator.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "base/field_reader.hpp"
#include "base/json_text.hpp"
#include "base/time_text.hpp"
#include "plan/finalize_plan.hpp"

namespace tidegate {
namespace {

class RecordGenerator {
 public:
  RecordGenerator(const Scenario& scenario, const GeneratorSpec& spec, Random random, Serials& serials,
                  Logs& logs)
      : plan_(scenario.plans.front()),
        spec_(spec),
        source_(scenario.inputs[spec.target.input].source),
        random_(random),
        serials_(serials),
        logs_(logs),
        all_partitions_(logs[spec.target.input].size()) {
    std::iota(all_partitions_.begin(), all_partitions_.end(), 0);
    for (const FieldGenerator& field : spec.fields) {
      copied_.push_back(field.kind == FieldGenerator::Kind::copy ? original_.want(field.text)
                                                                 : FieldId::none);
    }
  }

  void run() {
    switch (spec_.kind) {
      case GeneratorSpec::Kind::record:
        return add_record({spec_.from.nanos});
      case GeneratorSpec::Kind::raw:
        return add({.arrival = spec_.from, .slice = spec_.target.slice.value_or(""), .line = spec_.raw});
      case GeneratorSpec::Kind::watermarks:
        return add_watermarks();
      case GeneratorSpec::Kind::traffic:
        return for_each_time([&](EventTime time) { add_record(time); });
      case GeneratorSpec::Kind::writer:
        return add_commits();
      case GeneratorSpec::Kind::echo:
        return add_echoes();
    }
  }

 private:
  template <class Visit>
  void for_each_time(Visit visit) {
    const auto length = static_cast<double>((spec_.to - spec_.from).count());
    for (double made = 0;; made += spec_.poisson ? -std::log(random_.fraction()) : 1) {
      const double offset = std::round(made * 1e9 / spec_.per_second);
      if (offset >= length) return;
      visit(EventTime{spec_.from.nanos} + on_grid(Duration{static_cast<std::int64_t>(offset)}));
    }
  }

  /// Each commit has the rows that have reached the writer since the one before.
  void add_commits() {
    struct Commit {
      EventTime least = EventTime::max();
      EventTime greatest;
      std::int64_t rows = 0;
    };
    std::map<ArrivalTime, Commit> commits;
    for_each_time([&](EventTime time) {
      const Duration reached = time - EventTime{spec_.from.nanos} + draw_delay(spec_.delay, random_);
      Commit& commit = commits[spec_.from + (reached / spec_.every + 1) * spec_.every];
      commit = {std::min(commit.least, time), std::max(commit.greatest, time), commit.rows + 1};
    });
    const FinalizePlan& table = *plan_.finalize[spec_.table];
    const std::string slice = spec_.target.slice.value_or("");
    for (const auto& [at, commit] : commits) {
      line_.clear();
      add_time(source_.time, {at.nanos});
      if (spec_.target.slice) add_slice(slice);
      add_time(table.min_time, commit.least);
      add_time(table.max_time, commit.greatest);
      line_.append(fmt::format(R"(,"rows":{}}})", commit.rows));
      add({at, {at.nanos}, slice, std::string(line_.view())});
    }
  }

  void add_echoes() {
    Log originals;
    for (const Log& log : logs_[spec_.echoed]) {
      std::ranges::copy_if(log, std::back_inserter(originals), [&](const LogEntry& entry) {
        return entry.time.nanos >= spec_.from.nanos && entry.time.nanos < spec_.to.nanos;
      });
    }
    std::ranges::stable_sort(originals, {}, &LogEntry::time);
    for (const LogEntry& entry : originals) {
      const Bytes line(entry.line);
      if (random_.chance(spec_.share) && original_.read(line.view()) == nullptr) add_record(entry.time);
    }
  }

  void add_watermarks() {
    const std::string slice = spec_.target.slice.value_or("");
    const auto partitions = partitions_for(slice);
    for (ArrivalTime at = spec_.from; at < spec_.to; at = at + spec_.every) {
      line_.clear();
      add_time("$watermark", EventTime{at.nanos} - spec_.lag);
      if (spec_.target.slice) add_slice(slice);
      line_.append('}');
      for (const std::size_t number : partitions) {
        logs_[spec_.target.input][number].push_back({at, {}, slice, std::string(line_.view()), true});
      }
    }
  }

  void add_record(EventTime time) {
    LogEntry entry{ArrivalTime{time.nanos} + on_grid(draw_delay(spec_.delay, random_)), time,
                   spec_.target.slice.value_or("")};
    const auto is_given = [&](const std::string& name) {
      return std::ranges::find(spec_.fields, name, &FieldGenerator::name) != spec_.fields.end();
    };
    line_.clear();
    // A change has its time in Debezium's envelope.
    const bool is_in_envelope =
        source_.format == Format::debezium && (source_.time.empty() || source_.time.starts_with('$'));
    if (!is_in_envelope && !is_given(source_.time)) add_time(source_.time, time);
    entry.deletes = spec_.deletes > 0 && random_.chance(spec_.deletes);
    if (spec_.target.slice && !is_given(source_.slice)) add_slice(entry.slice);
    for (std::size_t index = 0; index < spec_.fields.size(); ++index) {
      const std::string& name = spec_.fields[index].name;
      add_name(name);
      const std::size_t begin = line_.size();
      add_value(index);
      const std::string_view json = line_.view().substr(begin);
      if (name == source_.slice) entry.slice = key_text(json);
      if (name == source_.time)
        entry.time = TimeReader(source_.time_rules).read(scalar_text(json)).value_or(time);
    }
    line_.append(line_.empty() ? "{}" : "}");
    entry.line = line_.view();
    add(std::move(entry));
  }

  void add(LogEntry entry) {
    const auto partitions = partitions_for(entry.slice);
    const bool spreads =
        spec_.kind == GeneratorSpec::Kind::traffic || spec_.kind == GeneratorSpec::Kind::echo;
    const std::size_t number = partitions[spreads ? random_.below(partitions.size()) : 0];
    logs_[spec_.target.input][number].push_back(std::move(entry));
  }

  std::span<const std::size_t> partitions_for(const std::string& slice) const {
    if (spec_.target.partition) return {&*spec_.target.partition, 1};
    if (const auto listed = source_.slices.find(slice); listed != source_.slices.end()) return listed->second;
    return all_partitions_;
  }

  Duration on_grid(Duration span) const { return span - span % spec_.grid; }

  void add_name(std::string_view name) {
    line_.append(line_.empty() ? '{' : ',');
    append_json_string(line_, name);
    line_.append(':');
  }

  void add_time(std::string_view name, EventTime time) {
    add_name(name);
    line_.append('"');
    line_.commit(write_time(line_.room(max_time_length), time));
    line_.append('"');
  }

  void add_slice(const std::string& slice) {
    add_name(source_.slice);
    line_.append('"' + slice + '"');
  }

  void add_value(std::size_t index) {
    const FieldGenerator& field = spec_.fields[index];
    if (field.kind == FieldGenerator::Kind::pick) {
      line_.append(field.choices[random_.below(field.choices.size())]);
    } else if (field.kind == FieldGenerator::Kind::copy) {
      const std::string_view json = original_[copied_[index]];
      line_.append(json.empty() ? "null" : json);
    } else if (field.kind == FieldGenerator::Kind::integer) {
      append_integer(line_, draw_integer(field));
    } else {
      const std::int64_t number =
          field.kind == FieldGenerator::Kind::key ? draw_integer(field) : ++serials_[field.text];
      append_json_string(line_, field.text + '-' + std::to_string(number));
    }
  }

  std::int64_t draw_integer(const FieldGenerator& field) {
    if (field.cumulative.empty())
      return field.least + static_cast<std::int64_t>(random_.below(field.greatest - field.least + 1));
    const double drawn = random_.fraction() * field.cumulative.back();
    return 1 + (std::ranges::lower_bound(field.cumulative, drawn) - field.cumulative.begin());
  }

  const Plan& plan_;
  const GeneratorSpec& spec_;
  const SourcePlan& source_;
  Random random_;
  Serials& serials_;
  Logs& logs_;
  std::vector<std::size_t> all_partitions_;
  FieldReader original_;         ///< Reads the record that is being echoed.
  std::vector<FieldId> copied_;  ///< For each field, the one of `original_` that it copies, if any.
  Bytes line_;
};

}  // namespace

void generate_records(const Scenario& scenario, const GeneratorSpec& spec, Random random, Serials& serials,
                      Logs& logs) {
  RecordGenerator(scenario, spec, random, serials, logs).run();
}

}  // namespace tidegate
