#include "plan/erasures.hpp"

#include <fmt/format.h>
#include <openssl/sha.h>

#include <algorithm>
#include <set>

#include "base/random_id.hpp"
#include "plan/derived_sources.hpp"

namespace tidegate {
namespace {

/// The field behind a part of a need's key, which may be a list, or a value of another answer.
std::string field_of_key_part(std::string part) {
  if (part.ends_with("[]")) part.resize(part.size() - 2);
  return part.starts_with('$') ? part.substr(part.find('.') + 1) : part;
}

}  // namespace

void Erasures::add(const Plan& plan, const std::string& field, std::string_view key_text, EventTime until) {
  if (salt_.empty()) salt_ = fmt::format("{:016x}{:016x}", random_id(), random_id());
  std::set<Field> fields{{"", field}};
  const auto add_other_name = [&](std::size_t source, const std::string& name) {
    if (name != field) fields.emplace(plan.sources[root_source(plan, source)].name, name);
  };
  for (const TriggerPlan& trigger : plan.triggers) {
    for (const NeedPlan& need : trigger.needs) {
      const FeaturePlan& feature = plan.features[need.feature];
      for (std::size_t part = 0; part < need.key.size(); ++part) {
        const std::string asked = field_of_key_part(need.key[part]);
        if (asked == field) add_other_name(feature.source, feature.key[part]);
        if (feature.key[part] == field && !need.key[part].starts_with('$'))
          add_other_name(trigger.source, asked);
      }
    }
  }
  for (const Field& one : fields) {
    EventTime& known = fields_[one][digest_of(key_text)];
    known = std::max(known, until);
  }
  until_ = std::max(until_, until);
}

std::vector<std::string> Erasures::fields_of(const Plan& plan, std::size_t source) const {
  std::vector<std::string> names;
  for (const auto& [field, digests] : fields_) {
    if (field.first.empty() || field.first == plan.sources[root_source(plan, source)].name)
      names.push_back(field.second);
  }
  return names;
}

bool Erasures::covers(const std::string& field, std::string_view key_text, EventTime time) const {
  if (time > until_) return false;
  const std::string digest = digest_of(key_text);
  return std::ranges::any_of(fields_, [&](const auto& entry) {
    const auto found = entry.second.find(digest);
    return entry.first.second == field && found != entry.second.end() && time <= found->second;
  });
}

std::string Erasures::digest_of(std::string_view key_text) const {
  const std::string salted = std::string(salt_).append(key_text);
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  ::SHA256(reinterpret_cast<const unsigned char*>(salted.data()), salted.size(),
           reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

void Erasures::pack(Packer& out) const {
  out.text(salt_);
  for (const auto& [field, digests] : fields_) {
    for (const auto& [digest, until] : digests)
      out.text(field.first).text(field.second).text(digest).time(until);
  }
}

Erasures Erasures::unpack(Unpacker& in) {
  Erasures all;
  all.salt_ = in.text();
  while (!in.done()) {
    const Field field{std::string(in.text()), std::string(in.text())};
    EventTime& until = all.fields_[field][std::string(in.text())];
    until = in.event_time();
    all.until_ = std::max(all.until_, until);
  }
  return all;
}

}  // namespace tidegate
