#include "scenarios/check/corrections.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/failure.hpp"
#include "base/json_members.hpp"

namespace tidegate {
namespace {

/// The answers of a run, each with all its corrections applied.
class FinalAnswers {
 public:
  explicit FinalAnswers(const StoredFiles& files) {
    for_each_decision(files, [&](std::string_view line, WriteOrigin origin) {
      read(line, origin);
      for_each_member(fields_[features_],
                      [&](std::string_view need, std::string_view answer) { answers[name(need)] = answer; });
    });
    for_each_line(files, "corrections", [&](std::string_view line, WriteOrigin origin) {
      read(line, origin);
      std::string_view& answer = answers[name(fields_[need_])];
      if (!violation && (answer != fields_[was_] || answer == fields_[now_]))
        violation = fmt::format("the correction {} does not follow from {}", line,
                                answer.empty() ? "any decision" : answer);
      answer = fields_[now_];
    });
  }

  std::map<std::string, std::string_view> answers;
  std::optional<std::string> violation;
  ArrivalTime first_written = ArrivalTime::max();

 private:
  void read(std::string_view line, WriteOrigin origin) {
    ensure(fields_.read(line) == nullptr, "an output's line is not JSON");
    first_written = std::min(first_written, origin.at);
  }
  std::string name(std::string_view need) const {
    return fmt::format("the need {} of {} at partition {}, position {},", need, fields_[place_[0]],
                       fields_[place_[1]], fields_[place_[2]]);
  }

  FieldReader fields_;
  std::vector<FieldId> place_ = fields_.want_all({"trigger", "partition", "position"});
  FieldId features_ = fields_.want("features");
  FieldId need_ = fields_.want("need");
  FieldId was_ = fields_.want("was");
  FieldId now_ = fields_.want("now");
};

}  // namespace

std::optional<std::string> compare_corrections(const Plan& plan, const StoredFiles& written,
                                               const StoredFiles& backfill) {
  const FinalAnswers live(written);
  if (live.violation) return live.violation;
  const FinalAnswers reference(backfill);
  // The backfill ran after the run had ended, and has no clock that would stop its corrections. So the two
  // are comparable only if `expire_after` covers the whole run.
  const Duration length = reference.first_written - live.first_written;
  if (std::ranges::any_of(plan.triggers, [&](const TriggerPlan& one) { return one.expire_after < length; }))
    return std::nullopt;
  for (const auto& [name, answer] : live.answers) {
    if (!answer.substr(answer.find(',')).starts_with(R"(,"wait":"complete")")) continue;
    if (const std::string_view wanted = reference.answers.at(name); answer != wanted)
      return fmt::format("{} was corrected to {} where the backfill has {}", name, answer, wanted);
  }
  return std::nullopt;
}

}  // namespace tidegate
