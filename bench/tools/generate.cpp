// usage: generate asof|asof-csv|asof-avro|windows FOLDER EVENTS KEYS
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
#include <utility>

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
  /// With a header, its files are CSV.
  Source(const std::string& folder, std::string_view name, std::string_view header = {})
      : even_(open(folder, name, 0, header)), odd_(open(folder, name, 1, header)) {}

  void add(std::int64_t number, const std::string& line) {
    (number % 2 == 0 ? even_ : odd_).print("{}\n", line);
  }

 private:
  static fmt::ostream open(const std::string& folder, std::string_view name, int partition,
                           std::string_view header) {
    fmt::ostream file = fmt::output_file(
        fmt::format("{}/{}-{}.{}", folder, name, partition, header.empty() ? "jsonl" : "csv"));
    if (!header.empty()) file.print("{}\n", header);
    return file;
  }

  fmt::ostream even_, odd_;
};

/// An Avro container file without compression, in blocks of the size that Avro's Java library writes.
class AvroFile {
 public:
  AvroFile(const std::string& path, std::string_view fields) : file_(fmt::output_file(path)) {
    put(std::int64_t{1}, "avro.schema",
        fmt::format(R"({{"type":"record","name":"R","fields":[{}]}})", fields), std::int64_t{0});
    file_.print("Obj\1{}{}", std::exchange(block_, {}), sync);
  }

  template <class... Values>
  void add(const Values&... values) {
    put(values...);
    ++records_;
    if (block_.size() >= 64'000) flush();
  }

  void flush() {
    const std::string records = std::exchange(block_, {});
    put(std::exchange(records_, 0), records);
    file_.print("{}{}", std::exchange(block_, {}), sync);
  }

 private:
  static constexpr std::string_view sync = "0123456789abcdef";

  template <class... Values>
  void put(const Values&... values) {
    (put_one(values), ...);
  }
  /// It must not be negative.
  void put_one(std::int64_t number) {
    for (number *= 2; number >= 0x80; number /= 0x80) block_ += static_cast<char>(number % 0x80 + 0x80);
    block_ += static_cast<char>(number);
  }
  void put_one(double number) { block_.append(reinterpret_cast<const char*>(&number), sizeof number); }
  void put_one(std::string_view text) {
    put_one(static_cast<std::int64_t>(text.size()));
    block_ += text;
  }

  fmt::ostream file_;
  std::string block_;
  std::int64_t records_ = 0;
};

/// The records of `write_asof`.
void write_asof_avro(const std::string& folder, std::int64_t events, std::int64_t keys) {
  constexpr std::string_view payment =
      R"({"name":"payment_id","type":"string"},{"name":"ts","type":"long"},{"name":"card_id","type":"string"},)"
      R"({"name":"amount","type":"double"},{"name":"country","type":"string"})";
  constexpr std::string_view update =
      R"({"name":"card_id","type":"string"},{"name":"ts","type":"long"},{"name":"risk","type":"double"},)"
      R"({"name":"tier","type":"string"},{"name":"model","type":"string"},{"name":"region","type":"string"})";
  Dice dice;
  std::array<AvroFile, 4> files{{{folder + "/payments-0.avro", payment},
                                 {folder + "/payments-1.avro", payment},
                                 {folder + "/cards-0.avro", update},
                                 {folder + "/cards-1.avro", update}}};
  for (std::int64_t number = 0; number < events / 2; ++number) {
    const std::array paid{dice.time(number, 100) + 50, dice.skewed(keys, 3), dice.below(50'000)};
    files.at(number % 2)
        .add(fmt::format("p-{:09}", number), paid[0], fmt::format("card-{:07}", paid[1]),
             static_cast<double>(paid[2]) / 100, countries.at(number % 8));
    const std::array card{dice.skewed(keys, 3), dice.time(number, 100), dice.below(10'000), dice.below(4)};
    files.at(2 + number % 2)
        .add(fmt::format("card-{:07}", card[0]), card[1], static_cast<double>(card[2]) / 10'000,
             tiers.at(card[3]), fmt::format("score-{}", number % 7), "eu-east");
  }
  for (AvroFile& file : files) file.flush();
}

void write_asof(const std::string& folder, std::int64_t events, std::int64_t keys, bool is_csv) {
  Dice dice;
  Source payments(folder, "payments", is_csv ? "payment_id,ts,card_id,amount,country" : "");
  Source cards(folder, "cards", is_csv ? "card_id,ts,risk,tier,model,region" : "");
  const std::string_view payment_line =
      is_csv
          ? "p-{:09},{},card-{:07},{}.{:02},{}"
          : R"({{"payment_id":"p-{:09}","ts":{},"card_id":"card-{:07}","amount":{}.{:02},"country":"{}"}})";
  const std::string_view card_line =
      is_csv
          ? "card-{:07},{},0.{:04},{},score-{},eu-east"
          : R"({{"card_id":"card-{:07}","ts":{},"risk":0.{:04},"tier":"{}","model":"score-{}","region":"eu-east"}})";
  for (std::int64_t number = 0; number < events / 2; ++number) {
    const std::array paid{dice.time(number, 100) + 50, dice.skewed(keys, 3), dice.below(50'000)};
    payments.add(number, fmt::format(fmt::runtime(payment_line), number, paid[0], paid[1], paid[2] / 100,
                                     paid[2] % 100, countries.at(number % 8)));
    const std::array card{dice.skewed(keys, 3), dice.time(number, 100), dice.below(10'000), dice.below(4)};
    cards.add(number,
              fmt::format(fmt::runtime(card_line), card[0], card[1], card[2], tiers.at(card[3]), number % 7));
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
  if (kind == "windows") {
    write_windows(arguments[2], std::stoll(arguments[3]), std::stoll(arguments[4]));
  } else if (kind == "asof-avro") {
    write_asof_avro(arguments[2], std::stoll(arguments[3]), std::stoll(arguments[4]));
  } else if (kind == "asof" || kind == "asof-csv") {
    write_asof(arguments[2], std::stoll(arguments[3]), std::stoll(arguments[4]), kind == "asof-csv");
  } else {
    throw std::invalid_argument("usage: generate asof|asof-csv|asof-avro|windows FOLDER EVENTS KEYS");
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "generate: %s\n", error.what());
  return 1;
}
