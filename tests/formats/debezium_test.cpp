#include <catch2/catch.hpp>
#include <string>
#include <vector>

#include "formats/debezium_decimal.hpp"
#include "formats/framer.hpp"
#include "formats/input_formats.hpp"
#include "tests/support/decoded.hpp"

namespace tidegate {
namespace {

using Catch::Contains;
using Lines = std::vector<std::string>;

/// Gives `POSITION CHANGE ROW` for a record and `POSITION! REASON` for a reject.
struct Capture {
  Capture() {
    framing.source.primary_key = {"id"};
    framing.warn = [this](const std::string& warning) { warnings.push_back(warning); };
  }

  /// Each line goes to a new framer, which has only the state of the one before.
  Lines read(const Lines& messages) {
    const std::vector<std::string> changes{"record", "put",      "snapshot", "erase",
                                           "old",    "truncate", "heartbeat"};
    Lines lines;
    FramerState state;
    for (const std::string& message : messages) {
      const auto framer = make_framer(framing, state);
      Bytes input(message + "\n");
      const Chunk chunk = testing::decoded(framer->frame(input, false), framing.source);
      state = framer->state();
      for (const Frame& frame : chunk.frames) {
        const std::string text(chunk.bytes[frame.text]);
        std::string line = std::to_string(frame.position.value);
        if (frame.reject_reason.size != 0) {
          CHECK(text == message);
          line.append("! ").append(chunk.bytes[frame.reject_reason]);
        } else {
          line.append(" ").append(changes[static_cast<std::size_t>(frame.change)]).append(" ").append(text);
        }
        lines.push_back(line);
        time = frame.time;
      }
    }
    return lines;
  }
  std::string one(const std::string& message) { return read({message}).at(0); }

  Framing framing{Format::debezium, "input"};
  Lines warnings;
  EventTime time;
};

std::string change(const std::string& op, const std::string& before, const std::string& after,
                   const std::string& source = R"("ts_ms":5)") {
  return R"({"before":)" + before + R"(, "after": )" + after + R"(,"source":{)" + source + R"(},"op":")" +
         op + R"(","ts_ms":9})";
}

std::string insert_into(const std::string& schema, const std::string& table,
                        const std::string& row = R"({"id":1})") {
  return change("c", "null", row,
                R"("ts_ms":5,"db":"shop","schema":")" + schema + R"(","table":")" + table + '"');
}

std::string decimal(const std::string& base64, int scale) {
  Bytes out;
  return debezium::append_decimal(out, base64, scale) ? std::string(out.view()) : "refused";
}

TEST_CASE("each Debezium operation becomes its kind of change, wrapped or not") {
  const std::string row = R"({"id":1,"v":"a\"}"})";
  CHECK(Capture().read({change("c", "null", row), change("u", "null", row), change("r", "null", row),
                        change("c", "null", row, R"("snapshot":"last_in_data_collection")"),
                        change("c", "null", row, R"("snapshot":true)"),
                        change("c", "null", row, R"("snapshot":"false")"),
                        R"({"schema":null,"payload":)" + change("d", R"({"id":1})", "null") + "}",
                        change("t", "null", "null"), R"({"$watermark":7})"}) ==
        Lines{"1 put " + row, "2 put " + row, "3 snapshot " + row, "4 snapshot " + row, "5 snapshot " + row,
              "6 put " + row, R"(7 erase {"id":1})", "8 truncate {}", R"(9 record {"$watermark":7})"});
}

TEST_CASE("messages that change no row are skipped, and still count as lines") {
  CHECK(Capture().read({"null", R"({"schema":null,"payload":null})", R"({"ts_ms":1})",
                        R"({"schema":{},"payload":{"ts_ms":1}})", R"({"source":{},"ddl":"DROP TABLE t"})",
                        R"({"ddl":null,"tableChanges":[]})", R"({"status":"END","id":"5:7","event_count":2})",
                        R"({"op":"m","message":{"prefix":"p","content":"eA=="}})", "",
                        change("c", "null", R"({"id":1})")}) == Lines{R"(10 put {"id":1})"});
}

TEST_CASE("anything else is rejected with its reason") {
  Capture capture;
  CHECK_THAT(capture.one(R"({"op":"c","after":{"id":)"), Contains("1! not valid JSON"));
  CHECK_THAT(capture.one("[1]"), Contains("not a JSON object"));
  CHECK_THAT(capture.one("{}"), Contains("no `op`"));
  CHECK_THAT(capture.one(R"({"id":1,"ts_ms":5,"status":"new"})"), Contains("no `op`"));
  CHECK_THAT(capture.one(R"({"payload":"text"})"), Contains("`payload` is not an object"));
  CHECK_THAT(capture.one(change("x", "null", "{}")), Contains("none of c, u, d"));
  CHECK_THAT(capture.one(change("u", "{}", "null")), Contains("`after` is not an object"));
  CHECK_THAT(capture.one(change("d", "null", "null")), Contains("`before`"));
  CHECK_THAT(capture.one(change("c", "null", "{}", R"("ts_ms":1767225600000000)")),
             Contains("`source.ts_ms`"));
}

TEST_CASE("the time is the database's finest, and the connector's only if there is none") {
  const auto time_of = [](const std::string& source) {
    Capture capture;
    capture.one(change("c", "null", "{}", source));
    return capture.time.nanos;
  };
  CHECK(time_of(R"("ts_ms":1,"ts_ns":1002003,"ts_us":1002)") == 1'002'003);
  CHECK(time_of(R"("ts_ms":1,"ts_us":1002,"ts_ns":null)") == 1'002'000);
  CHECK(time_of(R"("ts_sec":2)") == 2'000'000'000);
  CHECK(time_of(R"("ts_ms":0)") == 0);
  CHECK(time_of("") == 9'000'000);
}

TEST_CASE("an update deletes the old key only if its text or its slice differs") {
  Capture capture;
  CHECK(capture.read({change("u", R"({"id":1})", R"({"id":2})")}) ==
        Lines{R"(1 old {"id":1})", R"(1 put {"id":2})"});
  CHECK(capture.read({change("u", R"({"id":1.0})", R"({"id":"1"})")}).size() == 1);
  CHECK(capture.read({change("u", R"({"id":1})", R"({"id":null})")}).size() == 1);
  CHECK(capture.read({change("u", R"({"v":1})", R"({"id":1})")}).size() == 1);
  capture.framing.source.slice = "r";
  CHECK(capture.one(change("u", R"({"id":1,"r":"eu"})", R"({"id":1,"r":"us"})")) ==
        R"(1 old {"id":1,"r":"eu"})");
  CHECK(capture.read({change("u", R"({"id":1,"r":null})", R"({"id":1,"r":"us"})")}).size() == 1);
  CHECK(capture.one(change("u", R"({"id":1})", R"({"id":2,"r":"us"})")) == R"(1 old {"id":1,"r":"us"})");
}

TEST_CASE("decimals keep every digit") {
  CHECK(decimal("BNI=", 2) == "12.34");
  CHECK(decimal("+y4=", 6) == "-0.001234");
  CHECK(decimal("gA==", 0) == "-128");
  CHECK(decimal("AIA=", -2) == "12800");
  CHECK(decimal("AA==", 2) == "0.00");
  CHECK(decimal("AA==", -2) == "0");
  CHECK(decimal("AQAAAAAAAAAAAAAAAAAAAAA=", 4) == "34028236692093846346337460743176821.1456");
  CHECK(decimal("AQ==", 2'000'000'000) == "1e-2000000000");
  for (const char* bad : {"", "12.5", "A", "!!!!"}) CHECK(decimal(bad, 2) == "refused");
}

TEST_CASE("decimals are found by the schema, their shape or the settings") {
  const std::string type =
      R"("type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"})";
  const auto wrapped = [&](const std::string& row) {
    return R"({"schema":{"fields":[{"field":"after","fields":[{"field":"p",)" + type +
           R"(},{"field":"all","type":"array","items":{)" + type + R"(}}]}]},"payload":)" +
           change("c", "null", row) + "}";
  };
  Capture capture;
  CHECK(capture.one(wrapped(R"({"p":"BNI=","all":["AQ==",null],"b":"BNI="})")) ==
        R"(1 put {"p":12.34,"all":[0.01,null],"b":"BNI="})");
  CHECK(capture.one(wrapped(R"({"p":1.5,"all":[]})")) == R"(1 put {"p":1.5,"all":[]})");
  CHECK_THAT(capture.one(wrapped(R"({"p":"1.5"})")), Contains("1! the decimal `p`"));
  CHECK(capture.one(change("c", "null", R"({"a":{"scale":1,"value":"BNI="},"b":{"scale":1,"value":2}})")) ==
        R"(1 put {"a":123.4,"b":{"scale":1,"value":2}})");
  capture.framing.source.debezium.decimals["p"] = 3;
  CHECK(capture.one(change("c", "null", R"({"p":"BNI="})")) == R"(1 put {"p":1.234})");
}

TEST_CASE("a placeholder takes its value from `before`, or goes on in its plain spelling") {
  const std::string plain = R"({"v":"__debezium_unavailable_value"})";
  Capture capture;
  CHECK(capture.one(change("u", R"({"v":"long"})", plain)) == R"(1 put {"v":"long"})");
  for (const std::string& before : Lines{"null", R"({"v":null})", R"({"v":""})", plain}) {
    CHECK(capture.one(change("u", before, plain)) == "1 put " + plain);
  }
  std::string numbers;
  for (const char byte : std::string("__debezium_unavailable_value")) {
    numbers.append(numbers.empty() ? "[" : ", ").append(std::to_string(byte));
  }
  CHECK(capture.one(change("u", "null", R"({"v":)" + numbers + "]}")) == "1 put " + plain);
}

TEST_CASE("tables mix only when the settings say so") {
  const Lines messages{insert_into("eu", "orders"), insert_into("eu", "users"), insert_into("us", "orders")};
  const std::string put = R"( put {"id":1})";
  Capture capture;
  auto& tables = capture.framing.source.debezium.tables;
  CHECK_THAT(capture.read(messages).at(1),
             Contains("2! a change of table `shop.eu.users` among those of `shop.eu.orders`"));
  CHECK(capture.read({insert_into("eu", "other", "{}"), messages[0]}).at(1) == "2" + put);
  tables = {"orders"};
  CHECK_THAT(capture.read(messages).at(1), Contains("3! a change of table `shop.us.orders`"));
  tables = {"*.orders"};
  CHECK(capture.read(messages) == Lines{"1" + put, "3" + put});
  tables = {"eu.orders", "shop.eu.users"};
  CHECK(capture.read(messages) == Lines{"1" + put, "2" + put});
  CHECK(capture.warnings.empty());
  tables = {"order"};
  CHECK(capture.read(messages).empty());
  CHECK_THAT(capture.warnings.at(0), Contains("matches no change"));
}

TEST_CASE("streamed rows of the heartbeat table are heartbeats, by the database's clock alone") {
  Capture capture;
  capture.framing.source.debezium.heartbeat_table = "beat";
  const std::string source = R"("table":"beat")";
  CHECK(capture.read({change("r", "null", "{}", source), change("t", "null", "null", source),
                      change("u", "null", "{}", source)}) == Lines{"3 heartbeat {}"});
  CHECK_FALSE(capture.time.finite());
}

}  // namespace
}  // namespace tidegate
