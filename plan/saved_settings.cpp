#include "plan/saved_settings.hpp"

#include <fmt/core.h>

#include <functional>
#include <map>

#include "base/pack_fields.hpp"
#include "plan/settings_table.hpp"

namespace tidegate::settings_table {
namespace {

/// Writes settings to a Packer, or reads them from an Unpacker. Both run the same code, so that they cannot
/// differ.
template <class Stream>
class SavedSettingsCodec {
 public:
  explicit SavedSettingsCodec(Stream& stream) : stream_(stream) {}

  /// Transfers the section's settings that have a position, in the order of their positions.
  template <class Section>
  void transfer_section(Section& section) {
    bool is_found = true;
    for (int position = 1; std::exchange(is_found, false); ++position) {
      for_each_setting<Saved>(section, [&](std::string_view /*name*/, auto& value, Saved use) {
        if (use.position != position) return;
        this->transfer(value);
        is_found = true;
      });
    }
  }

  template <class Value>
  void transfer(Value& value) {
    if constexpr (std::is_same_v<Stream, Packer>) {
      pack_value(stream_, value);
    } else {
      unpack_value(stream_, value);
    }
  }
  void transfer(SourceIndex source) { transfer(source.index); }
  void transfer(FeatureIndex feature) { transfer(feature.index); }
  void transfer(TriggerIndex trigger) { transfer(trigger.index); }
  void transfer(Flag flag) { transfer(flag.value); }
  void transfer(Freshness& freshness) { transfer_section(freshness); }
  void transfer(Match& match) {
    transfer(match.record_fields);
    transfer(match.trigger_fields);
  }
  template <class Section>
  void transfer(Whole<Section> list) {
    transfer(list.sections);
  }
  template <class Section>
  void transfer(Presence<Section> presence) {
    bool is_there = presence.section.has_value();
    transfer(is_there);
    if (is_there && !presence.section) presence.section.emplace();
  }
  template <std::size_t size>
  void transfer(std::array<std::string, size>& texts) {
    for (std::string& text : texts) transfer(text);
  }
  template <NamedSection Section>
  void transfer(std::vector<Section>& sections) {
    transfer_each(sections, [this](Section& section) { this->transfer_section(section); });
  }
  template <class Value, class Less>
  void transfer(std::map<std::string, Value, Less>& map) {
    std::vector<std::pair<std::string, Value>> entries(map.begin(), map.end());
    transfer_each(entries, [this](auto& entry) {
      this->transfer(entry.first);
      this->transfer(entry.second);
    });
    map = {entries.begin(), entries.end()};
  }
  void transfer(std::shared_ptr<const AlertsPlan>& shared) {
    AlertsPlan alerts = shared ? *shared : AlertsPlan{};
    transfer(alerts.rules);
    if (!alerts.rules.empty()) shared = std::make_shared<const AlertsPlan>(std::move(alerts));
  }

 private:
  template <class Item, class Transfer>
  void transfer_each(std::vector<Item>& items, Transfer transfer_item) {
    std::size_t count = items.size();
    transfer(count);
    // Nothing is reserved, so a damaged count runs out of input before it runs out of memory.
    for (std::size_t at = 0; at < count; ++at)
      transfer_item(at < items.size() ? items[at] : items.emplace_back());
  }

  Stream& stream_;
};

template <class Value>
std::string packed_setting(Value& value) {
  Bytes bytes;
  Packer out(bytes);
  SavedSettingsCodec(out).transfer(value);
  return std::string(bytes.view());
}

template <class Value>
constexpr bool is_section_list = false;
template <NamedSection Section>
constexpr bool is_section_list<std::vector<Section>> = true;

/// Calls `visit(name, value, is_default)` for each saved setting without a position, in `section` and in the
/// lists of sections within it. A name is such as `sources.0.complete_until`.
template <class Section, class Visit>
void for_each_named_setting(const std::string& prefix, Section& section, const Visit& visit) {
  std::map<std::string, std::string, std::less<>> defaults;
  Section blank;
  for_each_setting<Saved>(blank, [&](std::string_view name, auto& value, Saved use) {
    if (use.position == 0) defaults.emplace(name, packed_setting(value));
  });
  for_each_setting<Saved>(section, [&]<class Value>(std::string_view name, Value& value, Saved use) {
    if constexpr (is_section_list<Value>) {
      for (std::size_t index = 0; index < value.size(); ++index)
        for_each_named_setting(fmt::format("{}{}.{}.", prefix, name, index), value[index], visit);
    } else if (use.position == 0) {
      visit(prefix + std::string(name), value, packed_setting(value) == defaults[std::string(name)]);
    }
  });
}

}  // namespace
}  // namespace tidegate::settings_table

namespace tidegate {

void pack_saved_settings(Packer& out, Plan plan) {
  using namespace settings_table;
  SavedSettingsCodec(out).transfer_section(plan);
  for_each_named_setting("", plan, [&](const std::string& name, auto& value, bool is_default) {
    if (!is_default) out.text(name).text(packed_setting(value));
  });
}

Plan unpack_saved_settings(Unpacker& in) {
  using namespace settings_table;
  Plan plan;
  SavedSettingsCodec(in).transfer_section(plan);
  std::map<std::string_view, std::string_view> named;
  while (!in.done()) {
    const std::string_view name = in.text();
    named[name] = in.text();
  }
  for_each_named_setting("", plan, [&](const std::string& name, auto& value, bool /*is_default*/) {
    const auto found = named.find(name);
    if (found == named.end()) return;
    Unpacker bytes(found->second);
    SavedSettingsCodec(bytes).transfer(value);
  });
  return plan;
}

}  // namespace tidegate
