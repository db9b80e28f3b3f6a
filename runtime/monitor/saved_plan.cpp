#include "runtime/monitor/saved_plan.hpp"

#include "base/pack_fields.hpp"
#include "plan/alerts_plan.hpp"

namespace tidegate {
namespace {

constexpr const char* stream_name = "pipeline";

/// Writing and reading share one walk over the plan, so that they cannot differ.
struct Writer {
  Packer out;

  template <class... Values>
  void operator()(Values&... values) {
    (pack_value(out, values), ...);
  }
};

struct Reader {
  Unpacker in;

  template <class... Values>
  void operator()(Values&... values) {
    (unpack_value(in, values), ...);
  }
};

template <class Io, class Item, class Walk>
void each(Io& io, std::vector<Item>& items, Walk walk) {
  std::size_t count = items.size();
  io(count);
  // A damaged count must run out of input before it runs out of memory.
  for (std::size_t at = 0; at < count; ++at) walk(at < items.size() ? items[at] : items.emplace_back());
}

template <class Io, class Map, class Walk>
void each_named(Io& io, Map& map, Walk walk) {
  std::vector<std::pair<std::string, typename Map::mapped_type>> items(map.begin(), map.end());
  each(io, items, [&](auto& item) {
    io(item.first);
    walk(item.second);
  });
  map = {items.begin(), items.end()};
}

/// Only whether it is there.
template <class Io, class Value>
void presence(Io& io, std::optional<Value>& value) {
  bool is_there = value.has_value();
  io(is_there);
  if (is_there && !value) value.emplace();
}

template <class Io>
void walk(Io& io, SavedPlan& saved) {
  Plan& plan = saved.plan;
  io(saved.task, plan.file, plan.limits.held_triggers, plan.limits.slices);
  each(io, plan.sources, [&](SourcePlan& source) {
    io(source.name, source.format, source.out_of_order, source.slice, source.revision, source.changelog,
       source.primary_key, source.complete_from);
    each_named(io, source.slices, [&](auto& partitions) { io(partitions); });
  });
  each(io, plan.features, [&](FeaturePlan& feature) {
    io(feature.name, feature.source, feature.key, feature.values, feature.window, feature.tumble,
       feature.ttl);
    each(io, feature.aggregates,
         [&](Aggregate& aggregate) { io(aggregate.name, aggregate.function, aggregate.field); });
    presence(io, feature.store);
    presence(io, feature.publish);
    if (feature.publish) presence(io, feature.publish->store);
  });
  each(io, plan.triggers, [&](TriggerPlan& trigger) {
    io(trigger.name, trigger.source, trigger.id, trigger.key, trigger.timeout);
    each(io, trigger.needs, [&](NeedPlan& need) {
      io(need.name, need.feature, need.key, need.slice, need.shift, need.until, need.tolerance,
         need.match.record_fields, need.match.trigger_fields, need.default_json);
    });
  });
  AlertsPlan alerts = plan.alerts ? *plan.alerts : AlertsPlan{};
  each(io, alerts.rules, [&](AlertRule& rule) {
    io(rule.name, rule.source, rule.feature, rule.upstream, rule.defaults.max_lag, rule.defaults.max_silence);
    each_named(io, rule.slices, [&](Freshness& own) { io(own.max_lag, own.max_silence); });
    for (std::string& contact : rule.contacts) io(contact);
  });
  if (!alerts.rules.empty()) plan.alerts = std::make_shared<const AlertsPlan>(std::move(alerts));
}

}  // namespace

StreamWrite save_plan(const Topology& topology) {
  SavedPlan saved{topology.plan, topology.options.task};
  Bytes block;
  Writer writer{Packer(block)};
  walk(writer, saved);
  return replace_stream(stream_name, std::move(block));
}

std::optional<SavedPlan> read_saved_plan(const SavedState& saved) {
  std::optional<SavedPlan> found;
  saved.read(stream_name, [&](std::string_view block) {
    Reader reader{Unpacker(block)};
    walk(reader, found.emplace());
  });
  return found;
}

}  // namespace tidegate
