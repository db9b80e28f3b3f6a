#include <fmt/core.h>
#include <catch2/catch.hpp>
#include <optional>
#include <random>

#include "cluster/task/commit_schedule.hpp"
#include "cluster/task/patches.hpp"
#include "cluster/task/reliable_channel.hpp"
#include "cluster/task/replicated_state.hpp"
#include "tests/support/scratch_directory.hpp"

using namespace tidegate;
using namespace tidegate::cluster;
using namespace std::chrono_literals;

namespace {

/// Two channels, and the packets between them.
struct Pair {
  explicit Pair(std::uint64_t seed) : random(seed) {}

  void run(Duration span, double loss) {
    for (const ArrivalTime end = now + span; now < end; now = now + 10ms) {
      for (std::size_t side = 0; side < 2; ++side) {
        for (std::string& packet : ends[side].flush(now, true)) flying[1 - side].push_back(std::move(packet));
      }
      for (std::size_t side = 0; side < 2; ++side) deliver(side, loss);
    }
  }

  void deliver(std::size_t side, double loss) {
    std::bernoulli_distribution mishap(loss);
    for (const std::string& packet : std::exchange(flying[side], {})) {
      if (loss < 1 && mishap(random)) flying[side].push_back(packet);
      if (mishap(random)) continue;
      const ReliableChannel::Received received = ends[side].receive(Packet::decode(packet));
      sessions[side] += received.new_session ? 1 : 0;
      if (!received.payload.empty()) taken[side].emplace_back(received.payload);
    }
  }

  std::mt19937_64 random;
  ArrivalTime now{0};
  std::array<ReliableChannel, 2> ends{ReliableChannel(0, 1), ReliableChannel(1, 1)};
  std::array<std::vector<std::string>, 2> flying, taken;
  std::array<int, 2> sessions{};
};

/// Only the changes.
struct ChangeLog : TaskLog {
  std::int64_t first_change() override { return first; }
  void read_changes(std::int64_t offset, const std::function<void(const Entry&)>& visit) override {
    REQUIRE(offset >= first);
    for (auto at = static_cast<std::size_t>(offset); at < changes.size(); ++at) {
      visit({static_cast<std::int64_t>(at + 1), changes[at]});
    }
  }
  void open_inbox(std::int64_t /*offset*/) override {}
  std::optional<Entry> receive() override { return std::nullopt; }
  std::int64_t commit(const Transaction& transaction) override {
    changes.emplace_back(transaction.change.view());
    return static_cast<std::int64_t>(changes.size());
  }
  void trim(std::int64_t /*inbox*/, std::int64_t offset) override { first = offset; }

  std::vector<std::string> changes;
  std::int64_t first = 0;
};

std::string content(const SnapshotStore& store, const std::string& stream) {
  std::string text;
  store.read(stream, [&](std::string_view block) { text += block; });
  return text;
}

}  // namespace

TEST_CASE("a channel carries each payload once and in order over packets that are lost, late and repeated") {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Pair pair(seed);
    pair.run(100ms, 0);
    std::vector<std::string> sent;
    for (int count = 0; count < 100; ++count) {
      for (ReliableChannel& end : pair.ends) end.send(std::to_string(count));
      sent.push_back(std::to_string(count));
      pair.run(20ms, 0.3);
    }
    pair.run(1s, 0);
    CHECK(pair.taken[0] == sent);
    CHECK(pair.taken[1] == sent);
    CHECK(pair.sessions == std::array{1, 1});
  }
}

TEST_CASE("a task's next owner starts a new session, and its last owner is no longer heard") {
  Pair pair(1);
  pair.run(100ms, 0);
  ReliableChannel frozen = std::exchange(pair.ends[1], ReliableChannel(1, 2));
  pair.run(1s, 0);
  CHECK(pair.sessions == std::array{2, 2});

  frozen.send("stale");
  pair.flying[0] = frozen.flush(pair.now, true);
  pair.ends[1].send("fresh");
  pair.run(100ms, 0);
  CHECK(pair.taken[0] == std::vector<std::string>{"fresh"});
}

TEST_CASE("a peer is silent from the first packet that it leaves unanswered, until it answers") {
  Pair pair(1);
  pair.run(100ms, 0);
  const ArrivalTime cut = pair.now;
  pair.ends[0].send("lost at first");
  pair.run(900ms, 1);
  CHECK(pair.ends[0].silent_since() == ArrivalTime::max());
  pair.run(200ms, 1);
  CHECK(pair.ends[0].silent_since() == cut);
  pair.run(500ms, 0);
  CHECK(pair.ends[0].silent_since() == ArrivalTime::max());
  CHECK(pair.taken[1] == std::vector<std::string>{"lost at first"});
}

TEST_CASE("a task's state comes back from a trimmed log, whether its copy is absent, behind or current") {
  const testing::ScratchDirectory folder;
  ChangeLog log;
  std::string appended;
  std::string replaced;
  const auto commit_some = [&](const std::string& name, int count) {
    SnapshotStore copy(folder.path() / name, SnapshotStore::Access::simulate);
    ReplicatedState replica(log, copy);
    CHECK(content(copy, "appended") == appended);
    CHECK(content(copy, "replaced") == replaced);
    CHECK(replica.inbox_offset() == static_cast<std::int64_t>(appended.size()));
    for (int step = 0; step < count; ++step) {
      const auto byte = static_cast<char>('a' + appended.size() % 26);
      appended += byte;
      replaced.assign(50'000, byte);
      Snapshot snapshot{{"appended", false, {Bytes({&byte, 1})}},
                        replace_stream("replaced", Bytes(replaced))};
      replica.commit({}, snapshot, static_cast<std::int64_t>(appended.size()));
    }
  };
  commit_some("first", 2);
  commit_some("second", 1);
  CHECK(log.first == 0);
  commit_some("first", 30);
  CHECK(log.changes.size() - static_cast<std::size_t>(log.first) < 10);
  commit_some("second", 1);
  commit_some("third", 1);
  commit_some("first", 0);

  ++log.first;
  SnapshotStore copy(folder.path() / "fourth", SnapshotStore::Access::simulate);
  CHECK_THROWS_WITH(ReplicatedState(log, copy), Catch::Contains("must keep records for ever"));
}

TEST_CASE("the log takes only what has changed in a list of slices, and gives the whole list back") {
  const testing::ScratchDirectory folder;
  ChangeLog log;
  std::mt19937 random(GENERATE(1U));
  std::string slices(50'000, ' ');
  std::ranges::generate(slices, [&] { return static_cast<char>(random()); });
  for (const char* name : {"first", "second", "first", "third"}) {
    SnapshotStore copy(folder.path() / name, SnapshotStore::Access::simulate);
    ReplicatedState replica(log, copy);
    if (!log.changes.empty()) CHECK(content(copy, "progress/risks") == slices);
    for (int step = 0; step < 20; ++step) {
      slices[random() % slices.size()] = 'x';
      Snapshot snapshot{replace_stream("progress/risks", Bytes(slices))};
      replica.commit({}, snapshot, 0);
    }
  }
  const auto is_whole = [](const auto& change) { return change.size() > 1000; };
  CHECK(std::ranges::count_if(log.changes, is_whole) <= 2);
}

TEST_CASE("a patch is refused for other bytes than those that it was made from") {
  const std::string before = fmt::format("{:a<300}{}", "", "a list of slices and their watermarks");
  const Bytes patch = make_patch(before, before + ", and one more");
  CHECK(apply_patch(before, patch.view()).view() == before + ", and one more");
  CHECK_THROWS(apply_patch(std::string(before.size(), 'b'), patch.view()));
  CHECK_THROWS(apply_patch(before, patch.view().substr(0, patch.size() - 1)));
}

TEST_CASE("a task falls silent a few commits after the last work, and any task's work ends the silence") {
  CommitSchedule schedule;
  ArrivalTime now{0};
  const auto commits_in = [&](int seconds) {
    int commits = 0;
    while (seconds-- > 0) commits += schedule.is_due(false, now = now + 1s) ? 1 : 0;
    return commits;
  };
  CHECK(schedule.is_due(true, now));
  CHECK(commits_in(60) == 2);
  CHECK_FALSE(schedule.hear(Activity::quiet));
  CHECK(commits_in(300) == 1);
  CHECK(schedule.hear(Activity::busy));
  CHECK_FALSE(schedule.hear(Activity::busy));
  CHECK(commits_in(60) == 3);
}

TEST_CASE("a log that has lost the first part of its base is refused") {
  const testing::ScratchDirectory folder;
  ChangeLog log;
  SnapshotStore written(folder.path() / "written", SnapshotStore::Access::simulate);
  ReplicatedState replica(log, written, {.slack = 1, .batch = 100});
  const Bytes block(std::string(100, 'x'));
  while (log.first == 0) {
    Snapshot snapshot{replace_stream("one", block), replace_stream("two", block)};
    replica.commit({}, snapshot, 0);
  }

  ++log.first;
  SnapshotStore copy(folder.path() / "read", SnapshotStore::Access::simulate);
  CHECK_THROWS_WITH(ReplicatedState(log, copy), Catch::Contains("has lost its beginning"));
}
