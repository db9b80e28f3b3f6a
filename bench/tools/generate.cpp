// usage: generate asof|asof-csv|asof-avro|asof-messages|windows FOLDER EVENTS KEYS
// Writes a workload's inputs, two partitions for each source. The same arguments give the same bytes.

#include <fmt/os.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <fstream>
#include <random>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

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

/// No number here is negative.
void append(std::string& out, std::int64_t number) {
  for (number *= 2; number > 127; number /= 128) out += static_cast<char>(128 + number % 128);
  out += static_cast<char>(number);
}
void append(std::string& out, double number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}
void append(std::string& out, std::string_view text) {
  append(out, static_cast<std::int64_t>(text.size()));
  out += text;
}
template <class... Values>
std::string encoded(const Values&... values) {
  std::string out;
  (append(out, values), ...);
  return out;
}

/// An Avro container file without compression, in blocks of 64 kB, as the usual writers make by default.
class AvroFile {
 public:
  /// Each field is its name and its type.
  AvroFile(const std::string& path, std::initializer_list<std::array<std::string_view, 2>> fields) {
    file_.exceptions(std::ios::failbit | std::ios::badbit);
    file_.open(path, std::ios::binary);
    std::string listed;
    for (const auto& [name, type] : fields)
      listed += fmt::format(R"({}{{"name":"{}","type":"{}"}})", listed.empty() ? "" : ",", name, type);
    const std::string schema = fmt::format(R"({{"type":"record","name":"row","fields":[{}]}})", listed);
    file_ << "Obj\1" << encoded(std::int64_t{1}, "avro.schema", schema, std::int64_t{0}) << sync;
  }

  void add(const std::string& record) {
    block_ += record;
    ++rows_;
    if (block_.size() >= 64'000) flush();
  }

  void flush() {
    if (rows_ > 0) file_ << encoded(std::exchange(rows_, 0), std::exchange(block_, {})) << sync << std::flush;
  }

 private:
  static constexpr std::string_view sync = "0123456789abcdef";

  std::ofstream file_;
  std::string block_;
  std::int64_t rows_ = 0;
};

struct Payment {
  std::int64_t time, card, cents;
};
struct Card {
  std::int64_t card, time, risk, tier;
};

/// Calls `add(number, payment, card)` for the records of `asof`, whatever their format.
template <class Add>
void roll_asof(std::int64_t events, std::int64_t keys, Add add) {
  Dice dice;
  for (std::int64_t number = 0; number < events / 2; ++number) {
    const Payment paid{dice.time(number, 100) + 50, dice.skewed(keys, 3), dice.below(50'000)};
    add(number, paid, Card{dice.skewed(keys, 3), dice.time(number, 100), dice.below(10'000), dice.below(4)});
  }
}

void write_asof(const std::string& folder, std::int64_t events, std::int64_t keys, bool is_csv) {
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
  roll_asof(events, keys, [&](std::int64_t number, const Payment& paid, const Card& card) {
    payments.add(number, fmt::format(fmt::runtime(payment_line), number, paid.time, paid.card,
                                     paid.cents / 100, paid.cents % 100, countries.at(number % 8)));
    cards.add(number, fmt::format(fmt::runtime(card_line), card.card, card.time, card.risk,
                                  tiers.at(card.tier), number % 7));
  });
}

std::string in_avro(std::int64_t number, const Payment& paid) {
  return encoded(fmt::format("p-{:09}", number), paid.time, fmt::format("card-{:07}", paid.card),
                 static_cast<double>(paid.cents) / 100, countries.at(number % 8));
}

std::string in_avro(std::int64_t number, const Card& card) {
  return encoded(fmt::format("card-{:07}", card.card), card.time, static_cast<double>(card.risk) / 10'000,
                 tiers.at(card.tier), fmt::format("score-{}", number % 7), "eu-east");
}

/// Each line is a record in Avro, in hexadecimal and as a JSON string.
void write_asof_messages(const std::string& folder, std::int64_t events, std::int64_t keys) {
  Source payments(folder, "payments");
  Source cards(folder, "cards");
  const auto line_of = [](const std::string& record) {
    std::string line = "\"";
    for (const unsigned char byte : record)
      line.append({"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]});
    return line + '"';
  };
  roll_asof(events, keys, [&](std::int64_t number, const Payment& paid, const Card& card) {
    payments.add(number, line_of(in_avro(number, paid)));
    cards.add(number, line_of(in_avro(number, card)));
  });
}

void write_asof_avro(const std::string& folder, std::int64_t events, std::int64_t keys) {
  std::vector<AvroFile> payments;
  std::vector<AvroFile> cards;
  for (const int partition : {0, 1}) {
    payments.push_back({fmt::format("{}/payments-{}.avro", folder, partition),
                        {{"payment_id", "string"},
                         {"ts", "long"},
                         {"card_id", "string"},
                         {"amount", "double"},
                         {"country", "string"}}});
    cards.push_back({fmt::format("{}/cards-{}.avro", folder, partition),
                     {{"card_id", "string"},
                      {"ts", "long"},
                      {"risk", "double"},
                      {"tier", "string"},
                      {"model", "string"},
                      {"region", "string"}}});
  }
  roll_asof(events, keys, [&](std::int64_t number, const Payment& paid, const Card& card) {
    payments.at(number % 2).add(in_avro(number, paid));
    cards.at(number % 2).add(in_avro(number, card));
  });
  for (AvroFile& file : payments) file.flush();
  for (AvroFile& file : cards) file.flush();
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
  } else if (kind == "asof" || kind == "asof-csv") {
    write_asof(arguments[2], std::stoll(arguments[3]), std::stoll(arguments[4]), kind == "asof-csv");
  } else if (kind == "asof-avro") {
    write_asof_avro(arguments[2], std::stoll(arguments[3]), std::stoll(arguments[4]));
  } else if (kind == "asof-messages") {
    write_asof_messages(arguments[2], std::stoll(arguments[3]), std::stoll(arguments[4]));
  } else {
    throw std::invalid_argument(
        "usage: generate asof|asof-csv|asof-avro|asof-messages|windows FOLDER EVENTS KEYS");
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "generate: %s\n", error.what());
  return 1;
}
