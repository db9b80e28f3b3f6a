#include "cli/init/topic_sample.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <optional>

#include "base/failure.hpp"
#include "base/json_members.hpp"
#include "base/json_text.hpp"
#include "config/load.hpp"
#include "formats/message_parts.hpp"
#include "formats/record_decoder.hpp"
#include "runtime/feed/open_source.hpp"

namespace tidegate {
namespace {

/// Samples a topic as a source that takes in whole keys and tombstones, whatever it will turn out to be.
class TopicSampler {
 public:
  TopicSampler(const Plan& plan, std::optional<Format> format)
      : source_(plan.sources.front()), kafka_(plan.kafka) {
    source_.format = format;
    source_.changelog = Changelog::upsert;
    source_.primary_key = {std::string(kafka_key_field)};
    source_.fields = {{source_.primary_key.front()}};
    projection_.wants_events = true;
    sample_.path = sample_.topic = source_.kafka;
    sample_.is_debezium = format.has_value();
  }

  Sample read() && {
    constexpr std::size_t most_in_all = 50'000;
    const auto input = open_source(source_, {.kafka = kafka_});
    const auto readers = input->discover();
    for (const auto& reader : readers) {
      for (Sample::Field& field : sample_.fields) field.partition_starts.push_back(field.values.size());
      const std::size_t most = sample_.records + most_in_all / readers.size() + 1;
      while (!reader->ended() && sample_.records < most) {
        Chunk chunk = reader->read(std::size_t{256} << 10U);
        if (pollfd readable{input->descriptor(), POLLIN, 0}; chunk.frames.empty() && !reader->ended()) {
          ::poll(&readable, 1, 100);
          input->drain_events();
        }
        sample_.note_format(chunk);
        add(decoder_.decode(std::move(chunk)));
      }
      sample_.is_cut_short |= !reader->ended();
    }
    if (sample_.fields.empty())
      throw Failure(fmt::format("the topic `{}` has no record that can be read{}", sample_.topic, fault_));
    name_plain_key();
    return std::move(sample_);
  }

 private:
  void add(const RecordBatch& records) {
    for (std::size_t row = 0; row < records.size(); ++row) {
      const Frame& frame = records.frames[row];
      if (frame.reject_reason.size != 0) {
        if (fault_.empty()) fault_ = ": " + std::string(records.bytes[frame.reject_reason]);
      } else if (frame.is_tombstone) {
        sample_.has_tombstones = true;
      } else if (!records.value(watermark_, row).is_null()) {
        sample_.has_watermarks = true;
      } else {
        add_message(records.event(row), records.value(key_, row));
      }
    }
  }

  /// An object key gives the fields that the value lacks, as it will in the pipeline.
  void add_message(std::string_view event, const Value& key) {
    if (key.kind != ValueKind::json || !key.text.starts_with('{')) return sample_.add(event);
    std::vector<std::string_view> names;
    std::string merged;
    const auto add_member = [&](std::string_view name, std::string_view value) {
      if (value == "null" || std::ranges::count(names, name) > 0 || scalar_text(name) == kafka_key_field)
        return;
      names.push_back(name);
      merged.append(merged.empty() ? "{" : ",").append(name).append(":").append(value);
    };
    for_each_member(event, add_member);
    sample_.key_fields.clear();
    for_each_member(key.text, [&](std::string_view name, std::string_view value) {
      if (name.starts_with("\"__dbz__")) return;
      sample_.key_fields.push_back(unquote(name));
      add_member(name, value);
    });
    sample_.add(merged.empty() ? "{}" : merged + '}');
  }

  /// A plain key mostly repeats a field, whose name says more.
  void name_plain_key() {
    const auto key = std::ranges::find(sample_.fields, kafka_key_field, &Sample::Field::name);
    if (key == sample_.fields.end()) return;
    const auto same = std::ranges::find_if(sample_.fields, [&](const Sample::Field& field) {
      return &field != &*key && field.keys == key->keys;
    });
    sample_.key_fields = {(same == sample_.fields.end() ? key : same)->name};
    if (same != sample_.fields.end()) sample_.fields.erase(key);
  }

  SourcePlan source_;
  KafkaPlan kafka_;
  Projection projection_;
  FieldId watermark_ = projection_.want("$watermark");
  FieldId key_ = projection_.want(std::string(kafka_key_field));
  RecordDecoder decoder_{source_, projection_};
  Sample sample_;
  std::string fault_;
};

}  // namespace

Servers::Servers(const ServerFlags& flags) : file_(flags.file.empty() ? "the flags" : flags.file) {
  if (!flags.file.empty()) text_ = '\n' + read_small_file(flags.file, "servers' file") + '\n';
  if (!flags.brokers.empty())
    text_ += fmt::format("\n[kafka]\nbootstrap.servers = {}\n", json_string(flags.brokers));
  if (!flags.registry.empty()) text_ += fmt::format("\n[registry]\nurl = {}\n", json_string(flags.registry));
}

Sample Servers::read(const std::string& argument) const {
  if (text_.empty())
    throw UsageError(argument + " is a topic, so pass --brokers HOST:PORT, or --servers FILE");
  // The first line break is left out, so that an error has the line that it has in the file.
  const Plan plan = parse_pipeline(fmt::format("{}\n[sources.sample]\nkafka = {}\n", text_.substr(1),
                                               json_string(argument.substr(topic_prefix.size()))),
                                   file_);
  if (plan.sources.size() != 1) throw UsageError(file_ + " must hold only [kafka] and [registry]");
  Sample sample = TopicSampler(plan, std::nullopt).read();
  if (sample.has_debezium_envelopes()) return TopicSampler(plan, Format::debezium).read();
  return sample;
}

}  // namespace tidegate
