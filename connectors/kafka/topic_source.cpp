#include "connectors/kafka/topic_source.hpp"

#include <fmt/core.h>
#include <sys/eventfd.h>

#include "base/file_descriptor.hpp"
#include "connectors/kafka/settings.hpp"
#include "connectors/kafka/topic_partition_reader.hpp"
#include "connectors/registry/schema_file.hpp"

namespace tidegate::kafka {
namespace {

using Readers = std::vector<std::unique_ptr<PartitionReader>>;
using Offsets = std::vector<std::int64_t>;

/// Finds a topic's partitions, and checks each saved cursor against what the brokers still hold. It owns the
/// clients and the poller that its readers share.
class TopicSource final : public SourceReader {
 public:
  TopicSource(SourcePlan source, ReadOptions options)
      : source_(std::move(source)),
        options_(std::move(options)),
        event_(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)),
        watch_(TopicWatch::of(options_.kafka, source_.kafka, source_.max_delay.has_value())),
        metadata_client_(watch_->client()) {
    if (!event_) fail("cannot make an event descriptor: too many open files");
    if (source_.registry) {
      registry_.emplace(*source_.registry, source_.format == Format::debezium,
                        [this] { ::eventfd_write(event_.get(), 1); });
    }
  }

  Readers discover() override {
    Readers found = poller_ ? Readers{} : open_first();
    for (; options_.follow && known_partitions_ < poller_->partitions(); ++known_partitions_) {
      const bool owned = options_.owns(static_cast<std::size_t>(known_partitions_));
      found.push_back(owned ? open({.topic = source_.kafka, .partition = known_partitions_}) : nullptr);
    }
    return found;
  }

  int descriptor() const override { return event_.get(); }

  bool drain_events() override {
    eventfd_t signals = 0;
    ::eventfd_read(event_.get(), &signals);
    return options_.follow && known_partitions_ < poller_->partitions();
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    throw Failure(fmt::format("source {}: {}", source_.name, cause));
  }

  /// Throws a Failure about lost records, or only warns if the user has passed --skip-gaps.
  void report_gap(const std::string& gap, std::string_view remedy) const {
    if (!options_.skip_gaps) fail(fmt::format("{}. Pass {} to {}.", gap, gaps_flag, remedy));
    warn(fmt::format("source {}: {}; {} says to {}", source_.name, gap, gaps_flag, remedy));
  }

  std::int32_t count_partitions() {
    const std::int32_t count = metadata_client_.await_partition_count(source_.kafka);
    if (count > 0) return count;
    const auto may_create = options_.kafka.settings.find("allow.auto.create.topics");
    if (!options_.follow || !options_.resume.empty() ||
        (may_create != options_.kafka.settings.end() && may_create->second == "false")) {
      fail(fmt::format("there is no topic `{}`", source_.kafka));
    }
    // A live run may start before the job that feeds it.
    warn(fmt::format("source {}: there is no topic `{}` yet, so the brokers are asked to make it",
                     source_.name, source_.kafka));
    KafkaClient::Config config = consumer_config();
    config.overrides["allow.auto.create.topics"] = "true";
    KafkaClient(options_.kafka, config).await_topic(source_.kafka);
    return metadata_client_.await_topic(source_.kafka);
  }

  Offsets list_offsets(const KafkaClient& client, std::int64_t which) const {
    return client.await_offsets(source_.kafka, known_partitions_, which);
  }

  Offsets list_written_ends() const {
    const std::unique_ptr<KafkaClient> client = make_uncommitted_client(options_.kafka);
    client->await_topic(source_.kafka);
    return list_offsets(*client, RD_KAFKA_OFFSET_END);
  }

  /// If the policy cannot be read, a changelog is assumed to be compacted, as most are, and any topic is
  /// assumed to be subject to retention.
  void read_cleanup_policy() {
    const CleanupPolicy policy = metadata_client_.cleanup_policy(source_.kafka);
    may_be_compacted_ = policy == CleanupPolicy::unknown ? source_.changelog != Changelog::append
                                                         : policy != CleanupPolicy::not_compacted;
    is_only_compacted_ = policy == CleanupPolicy::compact_only;
  }

  /// librdkafka's limits are for each partition, and it looks at them only between fetches.
  KafkaClient::Config fetcher_config() const {
    std::uint64_t own = 0;
    for (std::int32_t number = 0; number < known_partitions_; ++number)
      own += options_.owns(static_cast<std::size_t>(number)) ? 1 : 0;
    const std::uint64_t bytes = options_.queue_bytes / std::max<std::uint64_t>(own, 1);
    // Half is for the queue, where a message takes this much beyond its own bytes, and half for the next
    // fetch.
    constexpr std::uint64_t message_bytes = 300;
    KafkaClient::Config config = consumer_config();
    const auto set = [&](const char* name, std::uint64_t value, std::uint64_t least, std::uint64_t most) {
      config.defaults[name] = std::to_string(std::clamp(value, least, most));
    };
    set("queued.min.messages", bytes / 2 / message_bytes, 100, 20'000);
    set("queued.max.messages.kbytes", bytes / 2 >> 10U, 1024, 16'384);
    // A broker sends only one batch that is larger than this in each answer, so it stays above the usual
    // ones.
    set("max.partition.fetch.bytes", bytes / 10, 65'536, 1 << 20U);
    // A lone partition waits for no other's fetch, and each empty one costs an idle node.
    if (own <= 1) config.defaults["fetch.wait.max.ms"] = "500";
    return config;
  }

  Readers open_first() {
    known_partitions_ = count_partitions();
    if (std::cmp_less(known_partitions_, options_.resume.size())) {
      fail(
          fmt::format("the topic `{}` has {} partitions, but the state knows {}, so it was re-created. Add "
                      "partitions and pass {}, or give the source a new name.",
                      source_.kafka, known_partitions_, options_.resume.size(), gaps_flag));
    }
    fetcher_.emplace(options_.kafka, fetcher_config());
    fetcher_->await_topic(source_.kafka);
    const Offsets written = options_.follow ? Offsets{} : list_written_ends();
    starts_ = list_offsets(metadata_client_, RD_KAFKA_OFFSET_BEGINNING);
    ends_ = list_offsets(metadata_client_, RD_KAFKA_OFFSET_END);
    for (std::size_t number = 0; number < written.size(); ++number) {
      if (written[number] <= ends_[number]) continue;
      warn(fmt::format(
          "{}[{}] has an open transaction at offset {}, so it is read only up to there, not to {}",
          source_.kafka, number, ends_[number], written[number]));
    }
    read_cleanup_policy();
    gaps_.resize(starts_.size());
    poller_.emplace(*watch_, *fetcher_, source_.kafka, known_partitions_,
                    [this] { ::eventfd_write(event_.get(), 1); });

    std::vector<TopicCursor> cursors(starts_.size());
    std::vector<std::unique_ptr<TopicPartitionReader>> partitions(starts_.size());
    for (std::size_t number = 0; number < starts_.size(); ++number) {
      if (!options_.owns(number)) continue;
      cursors[number] = number < options_.resume.size() ? resumed(number) : at_start(number);
      partitions[number] = open(cursors[number]);
    }
    // The logs are verified only after all readers are open, so that their fetches overlap.
    for (std::size_t number = 0; number < options_.resume.size(); ++number) {
      if (!partitions[number]) continue;
      const bool same = partitions[number]->is_same_log();
      if (same && !options_.resume[number].rewind) continue;
      const TopicCursor& saved = cursors[number];
      partitions[number].reset();
      partitions[number] =
          open(same ? rewound(saved)
                    : replaced(saved, fmt::format("its record at offset {} is not the one that was read",
                                                  saved.last)));
    }
    return {std::make_move_iterator(partitions.begin()), std::make_move_iterator(partitions.end())};
  }

  TopicCursor at_start(std::size_t number) {
    TopicCursor cursor{source_.kafka, static_cast<std::int32_t>(number), starts_[number], starts_[number]};
    account_for_log_start(cursor);
    return cursor;
  }

  /// For a partition that is read from its earliest record: if the log no longer starts at offset 0, puts
  /// that down to compaction or to retention.
  void account_for_log_start(TopicCursor& cursor) {
    const auto number = static_cast<std::size_t>(cursor.partition);
    if (starts_[number] == 0 || gaps_[number] != LogGap::none) return;
    if (is_only_compacted_) {
      cursor.compacted_before = ends_[number];
    } else {
      gaps_[number] = LogGap::start;
    }
  }

  TopicCursor resumed(std::size_t number) {
    const std::string& bytes = options_.resume[number].cursor;
    if (!TopicCursor::is_topic_cursor(bytes))
      fail("the state is of files, not of a topic; give the source a new name");
    TopicCursor saved = TopicCursor::decode(bytes);
    if (saved.topic != source_.kafka)
      return replaced(saved, fmt::format("the state is of the topic `{}`", saved.topic));
    if (saved.next > ends_[number]) {
      return replaced(saved,
                      fmt::format("it ends at offset {}, but was read up to {}", ends_[number], saved.next));
    }
    if (saved.next < starts_[number]) {
      report_gap(fmt::format("offsets {} to {} of {}[{}] were deleted before they were read", saved.next,
                             starts_[number] - 1, saved.topic, number),
                 "go on without them");
      saved.next = starts_[number];
      saved.trimmed = true;
      gaps_[number] = LogGap::unread;
    }
    if (saved.last < starts_[number]) saved.last = -1;
    return saved;
  }

  TopicCursor replaced(const TopicCursor& saved, const std::string& evidence) {
    const auto number = static_cast<std::size_t>(saved.partition);
    report_gap(
        fmt::format("{}[{}] was re-created or replaced, and what came after offset {} of the old one is "
                    "lost: {}",
                    source_.kafka, number, saved.next - 1, evidence),
        "read it from its start");
    TopicCursor fresh = at_start(number);
    fresh.base = std::max(saved.base + saved.next, options_.resume[number].reported.value + 1);
    fresh.trimmed = true;
    gaps_[number] = LogGap::unread;
    return fresh;
  }

  TopicCursor rewound(TopicCursor saved) {
    const std::int64_t start = starts_[static_cast<std::size_t>(saved.partition)];
    // If the cursor already knew of the loss, the user has accepted it with the redeployment.
    if (start > saved.first && !std::exchange(saved.trimmed, true) && !options_.accepts_lost_start) {
      report_gap(fmt::format("a feature is to be rebuilt, but offsets {} to {} of {}[{}] have been deleted",
                             saved.first, start - 1, saved.topic, saved.partition),
                 "rebuild it without them");
    }
    saved.next = start;
    saved.last = -1;
    account_for_log_start(saved);
    return saved;
  }

  std::unique_ptr<TopicPartitionReader> open(TopicCursor cursor) {
    poller_->follow(cursor.partition);
    TopicPartitionReader::OpenInfo open_info;
    // A partition that has appeared since the start is new, and has lost nothing.
    if (const auto number = static_cast<std::size_t>(cursor.partition); number < ends_.size()) {
      open_info = {options_.follow ? TopicPartitionReader::endless : ends_[number], gaps_[number],
                   may_be_compacted_ ? ends_[number] : 0, ends_[number]};
    }
    return std::make_unique<TopicPartitionReader>(
        TopicPartitionReader::Shared{source_, *fetcher_, *poller_, event_.get(), options_.record_bytes,
                                     schema_, registry_ ? &*registry_ : nullptr},
        std::move(cursor), open_info);
  }

  SourcePlan source_;
  ReadOptions options_;
  FileDescriptor event_;
  std::shared_ptr<TopicWatch> watch_;
  KafkaClient& metadata_client_;
  std::optional<KafkaClient> fetcher_;
  std::optional<EndOffsetPoller> poller_;
  std::shared_ptr<const MessageSchema> schema_ = registry::compile_schema_file(source_);
  std::optional<registry::SchemaCache> registry_;
  std::int32_t known_partitions_ = 0;
  Offsets starts_, ends_;  ///< Each partition's offsets at the first `discover`.
  std::vector<LogGap> gaps_;
  bool may_be_compacted_ = false;
  bool is_only_compacted_ = false;  ///< Retention deletes nothing from the topic.
};

}  // namespace

std::unique_ptr<SourceReader> open_topic(const SourcePlan& source, ReadOptions options) {
  return std::make_unique<TopicSource>(source, std::move(options));
}

}  // namespace tidegate::kafka
