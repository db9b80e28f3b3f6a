#include "runtime/monitor/reject_groups.hpp"

#include <re2/re2.h>
#include <array>
#include <map>

#include "base/json.hpp"
#include "base/utf8.hpp"

namespace tidegate {
namespace {

constexpr std::size_t sample_bytes = 2000;

std::string cause_of(std::string_view reason) {
  // What follows a field's name and a colon is about one value.
  if (const std::size_t colon = reason.find(": ", reason.find('`')); colon != std::string_view::npos)
    reason = reason.substr(0, colon);
  // Names and words are kept, and values are not.
  static const RE2 part(R"((`[^`"\d{[-][^`]*`|[^`"\d]+)|`[^`]*`?|"(?:[^"\\]|\\.)*"?|\d[\w.:+-]*)");
  re2::StringPiece rest(reason.data(), reason.size());
  std::string cause;
  for (std::string kept; RE2::Consume(&rest, part, &kept);) cause += kept.empty() ? "…" : kept;
  return cause;
}

std::string_view advice_for(std::string_view cause) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 13> advice{{
      {"it is used, but",
       "A value has the wrong type. Mend it in the source's `fields`, or guard the expression."},
      {"no time", "Set the source's `time` to the field that has each record's time."},
      {"no valid time", "Say how times are written with the source's `time_format` or `time_unit`."},
      {"`max_ahead`",
       "Check the source's `time_unit` and `time_zone`. If such times are right, raise `max_ahead`."},
      {"no slice", "Set the source's `slice` to a field that every record has."},
      {"`slices` does not list", "Add the partition to that slice in the source's `slices`."},
      {"`limits.slices`", "Check that `slice` names a field with few values, or raise `limits.slices`."},
      {"no primary key", "Set the source's `primary_key` to fields that every record has."},
      {"revision", "Set the source's `revision` to a field that only grows, or leave it out."},
      {"no id for", "Set the trigger's `id` to a field that every record has, or narrow its `where`."},
      {"record_bytes", "If records may be so long, raise `limits.record_bytes`."},
      {"which is none of", "Set the source's `op` to the field that says what kind of change it is."},
      {"the key `", "Key by a shorter field, or compute one in the source's `fields`."},
  }};
  for (const auto& [words, help] : advice) {
    if (cause.find(words) != std::string_view::npos) return help;
  }
  return "Check the source's `format`, with its `schema` or `delimiter`, against what the producer writes.";
}

}  // namespace

std::vector<RejectGroup> group_rejects(std::span<const std::string> lines) {
  std::vector<RejectGroup> groups;
  std::map<std::pair<std::string, std::string>, std::size_t> places;
  for (std::size_t left = lines.size(); left > 0; --left) {
    const Json reject = Json::parse(lines[left - 1]).value_or(Json());
    const std::string reason = reject["reason"].string();
    const auto [place, is_new] =
        places.try_emplace({reject["source"].string(), cause_of(reason)}, groups.size());
    const auto& [source, cause] = place->first;
    if (is_new) groups.push_back({source, cause, std::string(advice_for(cause))});
    RejectGroup& group = groups[place->second];
    if (++group.count > RejectGroup::max_samples) continue;
    group.samples.push_back({reject["partition"].integer().value_or(0),
                             reject["position"].integer().value_or(0), reason,
                             shortened(reject["raw"].string(), sample_bytes)});
  }
  return groups;
}

}  // namespace tidegate
