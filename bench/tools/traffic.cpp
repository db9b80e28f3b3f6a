// Appends triggers and their notifications to the files of a live run of pipelines/waits.toml, reads its
// decisions, checks each once the clock has stopped, and prints figures as JSON. It has one thread.
//
//   traffic FOLDER rounds TRIGGERS KEYS ROUND HOLD_MS    as fast as the run can take them
//   traffic FOLDER schedule TRIGGERS KEYS RATE TICK_US   RATE events a second, whatever the run does

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Number = std::int64_t;

constexpr Number start_micros = 1'780'000'000'000'000;
constexpr auto time_limit = 120s;

void require(bool holds, std::string_view otherwise) {
  if (!holds) throw std::runtime_error(std::string(otherwise));
}

/// Trigger N is dated as its own notification, which carries the version N, so no other can release it.
struct Records {
  Number keys;

  static Number time(Number number) { return start_micros + 20 * number; }
  std::string triggers(Number from, Number to) const {
    std::string text;
    for (; from < to; ++from) text += trigger(from, time(from), from % keys);
    return text;
  }
  std::string notifications(Number from, Number to) const {
    std::string text;
    for (; from < to; ++from) text += notification(from, time(from), from % keys);
    return text;
  }
  static std::string trigger(Number id, Number time, Number card) {
    return fmt::format("{{\"payment_id\":\"{}\",\"ts\":{},\"card_id\":\"card-{:07}\",\"amount\":12.5}}\n", id,
                       time, card);
  }
  static std::string notification(Number version, Number time, Number card) {
    return fmt::format("{{\"card_id\":\"card-{:07}\",\"ts\":{},\"version\":{}}}\n", card, time, version);
  }
};

/// Probes are triggers that need not wait, enough of them to reach every shard. Their ids are negative.
constexpr Number probes = 256;
std::string probe_lines(std::string (*line)(Number, Number, Number), Number time) {
  std::string text;
  for (Number probe = -probes; probe < 0; ++probe) text += line(probe, time, probe);
  return text;
}

/// The descriptors last as long as the process.
class Files {
 public:
  explicit Files(const std::string& folder)
      : path_(folder + "/out/decisions.jsonl"),
        triggers_(::open((folder + "/payments.jsonl").c_str(), O_WRONLY | O_APPEND)),
        notifications_(::open((folder + "/cards.jsonl").c_str(), O_WRONLY | O_APPEND)),
        decisions_(::open(path_.c_str(), O_RDONLY)),
        watch_(::inotify_init1(IN_NONBLOCK)) {
    require(std::min({triggers_, notifications_, decisions_,
                      ::inotify_add_watch(watch_, path_.c_str(), IN_MODIFY)}) >= 0,
            "cannot open the run's files");
  }

  void trigger(std::string_view lines) const { append(triggers_, lines); }
  void notify(std::string_view lines) const { append(notifications_, lines); }
  Number decided() const { return decided_; }

  /// Waits until the decisions grow, or `until`, and counts the new ones.
  void read(Clock::time_point until) {
    const auto left = std::max<Clock::duration>(until - Clock::now(), 0s);
    const timespec timeout{left / 1s, (left % 1s) / 1ns};
    pollfd change{watch_, POLLIN, 0};
    if (::ppoll(&change, 1, &timeout, nullptr) <= 0) return;
    require(::read(watch_, block_.data(), block_.size()) > 0, "cannot watch the decisions");
    for (auto size = std::ssize(block_); size == std::ssize(block_);) {
      size = ::read(decisions_, block_.data(), block_.size());
      require(size >= 0, "cannot read the decisions");
      const std::string_view text(block_.data(), static_cast<std::size_t>(size));
      for (auto at = text.find('\n'); at != std::string_view::npos; at = text.find('\n', at + 1)) ++decided_;
    }
  }

  void await(Number decisions) {
    for (const auto deadline = Clock::now() + time_limit; decided_ < decisions; read(deadline)) {
      require(Clock::now() < deadline, "the decisions have stopped coming");
    }
    require(decided_ == decisions, "a trigger was decided before its notification");
  }

  /// The id on each line. Throws unless every trigger has one decision, with its own notification's value.
  std::vector<Number> checked_ids(Number triggers) const {
    std::vector<Number> ids;
    std::vector<bool> seen(static_cast<std::size_t>(triggers));
    std::ifstream file(path_);
    for (std::string line; std::getline(file, line);) {
      const Number id = ids.emplace_back(number_after(R"("id":")", line));
      require(line.find(R"("status":"found","wait":"ingested")") != std::string::npos &&
                  number_after(R"("version":)", line) == id && (id < 0 || !seen.at(id)),
              line);
      if (id >= 0) seen.at(id) = true;
    }
    require(std::count(seen.begin(), seen.end(), true) == triggers, "decisions are missing");
    return ids;
  }

 private:
  static void append(int file, std::string_view lines) {
    require(::write(file, lines.data(), lines.size()) == std::ssize(lines), "cannot append to an input");
  }

  static Number number_after(std::string_view label, std::string_view line) {
    const std::size_t at = line.find(label);
    Number number = 0;
    require(at != std::string_view::npos &&
                std::from_chars(line.data() + at + label.size(), line.data() + line.size(), number).ec ==
                    std::errc{},
            line);
    return number;
  }

  std::string path_;
  int triggers_, notifications_, decisions_, watch_;
  std::vector<char> block_ = std::vector<char>(std::size_t{256} << 10U);
  Number decided_ = 0;
};

/// Returns once the run is past its start, and has read the notifications of the first round's probes.
void greet(Files& files) {
  files.notify(probe_lines(Records::notification, Records::time(0)));
  files.trigger(probe_lines(Records::trigger, Records::time(0)));
  files.await(probes);
}

/// A round's notifications go out only when the probes behind its triggers are decided, and the next round's
/// triggers when all of this one's are. So each trigger finds no notification and no backlog, and has to
/// wait.
void run_rounds(Files& files, Records records, Number triggers, Number round,
                std::chrono::milliseconds hold) {
  struct Round {
    Number size;
    std::string triggers, notifications;
  };
  std::vector<Round> rounds;
  for (Number from = 0; from < triggers; from += round) {
    const Number to = std::min(from + round, triggers);
    rounds.push_back(
        {to - from, records.triggers(from, to) + probe_lines(Records::trigger, Records::time(from)),
         probe_lines(Records::notification, Records::time(to)) + records.notifications(from, to)});
  }
  greet(files);
  const auto start = Clock::now();
  for (const Round& next : rounds) {
    files.trigger(next.triggers);
    files.await(files.decided() + probes);
    std::this_thread::sleep_for(hold);
    files.notify(next.notifications);
    files.await(files.decided() + next.size);
  }
  const std::chrono::duration<double> took = Clock::now() - start;
  files.checked_ids(triggers);
  fmt::print("{{\"seconds\":{}}}\n", took.count());
}

std::string percentiles(std::vector<Clock::duration> delays) {
  std::sort(delays.begin(), delays.end());
  const auto at = [&](std::size_t percent) { return delays.at((delays.size() - 1) * percent / 100) / 1.0ms; };
  return fmt::format(R"({{"p50":{},"p99":{},"max":{}}})", at(50), at(99), at(100));
}

/// Each tick appends some notifications, and as many triggers, whose own notifications are due 100 ms later.
void run_schedule(Files& files, Records records, Number triggers, Number rate,
                  std::chrono::microseconds tick) {
  const Number each = std::max<Number>(1, rate / 2 * tick / 1s);
  const Clock::duration period = Clock::duration(2s) * each / rate;
  const Number ticks = triggers / each;
  const Number lead = 100ms / period;
  std::vector<std::array<std::string, 2>> texts(static_cast<std::size_t>(ticks + lead));
  for (Number number = 0; number < ticks; ++number) {
    texts.at(number + lead)[0] = records.notifications(number * each, (number + 1) * each);
    texts.at(number)[1] = records.triggers(number * each, (number + 1) * each);
  }
  greet(files);
  ::prctl(PR_SET_TIMERSLACK, 1UL);
  std::vector<Clock::time_point> sent(texts.size());
  std::vector<Clock::time_point> seen(static_cast<std::size_t>(probes + ticks * each));
  const auto start = Clock::now();
  const auto due = [&](Number number) { return start + number * period; };
  const auto deadline = due(ticks + lead) + time_limit;
  for (Number next = 0; files.decided() < std::ssize(seen);) {
    const Number before = files.decided();
    files.read(next < ticks + lead ? due(next) : deadline);
    const auto now = Clock::now();
    require(now < deadline && files.decided() <= std::ssize(seen),
            "there are too few decisions, or too many");
    std::fill(seen.begin() + before, seen.begin() + files.decided(), now);
    if (next == ticks + lead || now < due(next)) continue;
    sent.at(next) = now;
    files.notify(texts.at(next)[0]);
    files.trigger(texts.at(next++)[1]);
  }

  const std::vector<Number> ids = files.checked_ids(ticks * each);
  std::vector<Clock::duration> from_due, from_sent, lateness;
  for (std::size_t line = probes; line < ids.size(); ++line) {
    const Number number = ids[line] / each + lead;
    if (number - lead < ticks / 10) continue;  // The warm-up.
    from_due.push_back(seen.at(line) - due(number));
    from_sent.push_back(seen.at(line) - sent.at(number));
    lateness.push_back(sent.at(number) - due(number));
  }
  fmt::print("{{\"due\":{},\"sent\":{},\"lateness\":{}}}\n", percentiles(from_due), percentiles(from_sent),
             percentiles(lateness));
}

}  // namespace

int main(int count, char** arguments) try {
  const std::string_view mode = count == 7 ? arguments[2] : "";
  require(mode == "rounds" || mode == "schedule",
          "usage: traffic FOLDER rounds|schedule TRIGGERS KEYS NUMBER NUMBER");
  const auto number = [&](int index) { return Number{std::stoll(arguments[index])}; };
  Files files(arguments[1]);
  if (mode == "rounds") {
    run_rounds(files, {number(4)}, number(3), number(5), number(6) * 1ms);
  } else {
    run_schedule(files, {number(4)}, number(3), number(5), number(6) * 1us);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "traffic: %s\n", error.what());
  return 1;
}
