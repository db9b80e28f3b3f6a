// usage: generate asof|windows FOLDER EVENTS KEYS
// Writes a workload's inputs, two partitions for each source. The same arguments give the same bytes.

#include <fmt/os.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <random>
#include <stdexcept>
#include <string>
#include <string_view>

namespace {

constexpr std::int64_t start_micros = 1'780'000'000'000'000;
constexpr std::array countries{"AT", "BE", "CZ", "DK", "FI", "IE", "PT", "SE"};
constexpr std::array tiers{"new", "basic", "gold", "vip"};

class Dice {
 public:
  std::int64_t below(std::int64_t limit) { return skewed(limit, 1); }
  /// The higher the power, the likelier small numbers are. With 3, 1% of them come up 21% of the time.
  std::int64_t skewed(std::int64_t limit, int power) {
    const double uniform = std::ldexp(static_cast<double>(bits_() >> 11U), -53);
    auto scaled = static_cast<double>(limit);
    while (power-- > 0) scaled *= uniform;
    return static_cast<std::int64_t>(scaled);
  }
  /// Most records are on time, and a few up to 3.9 s behind. With a step of 100 us or more, no two tie.
  std::int64_t time(std::int64_t number, std::int64_t step) {
    constexpr std::int64_t just_under_a_tenth = 99'999;
    return start_micros + number * step - skewed(40, 8) * just_under_a_tenth;
  }

 private:
  std::mt19937_64 bits_;
};

class Source {
 public:
  Source(const std::string& folder, std::string_view name)
      : even_(open(folder, name, 0)), odd_(open(folder, name, 1)) {}

  void add(std::int64_t number, const std::string& line) {
    (number % 2 == 0 ? even_ : odd_).print("{}\n", line);
  }

 private:
  static fmt::ostream open(const std::string& folder, std::string_view name, int partition) {
    return fmt::output_file(fmt::format("{}/{}-{}.jsonl", folder, name, partition));
  }

  fmt::ostream even_, odd_;
};

void write_asof(const std::string& folder, std::int64_t events, std::int64_t keys) {
  Dice dice;
  Source payments(folder, "payments");
  Source cards(folder, "cards");
  for (std::int64_t number = 0; number < events / 2; ++number) {
    const std::array paid{dice.time(number, 100) + 50, dice.skewed(keys, 3), dice.below(50'000)};
    payments.add(
        number,
        fmt::format(
            R"({{"payment_id":"p-{:09}","ts":{},"card_id":"card-{:07}","amount":{}.{:02},"country":"{}"}})",
            number, paid[0], paid[1], paid[2] / 100, paid[2] % 100, countries.at(number % 8)));
    const std::array card{dice.skewed(keys, 3), dice.time(number, 100), dice.below(10'000), dice.below(4)};
    cards.add(
        number,
        fmt::format(
            R"({{"card_id":"card-{:07}","ts":{},"risk":0.{:04},"tier":"{}","model":"score-{}","region":"eu-east"}})",
            card[0], card[1], card[2], tiers.at(card[3]), number % 7));
  }
}

void write_windows(const std::string& folder, std::int64_t events, std::int64_t keys) {
  Dice dice;
  Source payments(folder, "payments");
  for (std::int64_t number = 0; number < events; ++number) {
    const std::array paid{dice.time(number, 2000), dice.skewed(keys, 3), dice.skewed(keys / 50 + 1, 3),
                          dice.skewed(keys / 2 + 1, 2), dice.below(50'000)};
    payments.add(
        number,
        fmt::format(
            R"({{"payment_id":"p-{:09}","ts":{},"card_id":"card-{:07}","merchant_id":"m-{:05}","device_id":"d-{:07}","cents":{}}})",
            number, paid[0], paid[1], paid[2], paid[3], paid[4]));
  }
}

}  // namespace

int main(int count, char** arguments) try {
  const std::string_view kind = count == 5 ? arguments[1] : "";
  if (kind != "asof" && kind != "windows")
    throw std::invalid_argument("usage: generate asof|windows FOLDER EVENTS KEYS");
  (kind == "asof" ? write_asof : write_windows)(arguments[2], std::stoll(arguments[3]),
                                                std::stoll(arguments[4]));
} catch (const std::exception& error) {
  std::fprintf(stderr, "generate: %s\n", error.what());
  return 1;
}
