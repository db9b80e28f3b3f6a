#include "runtime/monitor/actor_query.hpp"

#include <catch2/catch.hpp>

namespace tidegate {
namespace {

using namespace std::chrono_literals;
using Kind = AdminRequest::Kind;

constexpr ArrivalTime now{0};

TEST_CASE("requests about triggers or their keys go to every router, and wait for all of them") {
  const std::vector<AdminRequest> requests{{Kind::status},
                                           {Kind::pending},
                                           {Kind::why, "sink"},
                                           {Kind::top},
                                           {Kind::actors, "trigger_key"},
                                           {Kind::inspect, "trigger_key/review/ann"}};
  for (const AdminRequest& request : requests) {
    CAPTURE(request.kind, request.name);
    CHECK(ActorQuery::handles(request.kind));
    const ActorQuery query(request, now);
    CHECK(query.targets("trigger_router/3"));
    CHECK(!query.targets("sink"));
    CHECK((query.deadline() == ArrivalTime::max()));
  }
}

TEST_CASE("readiness and progress are answered without the actors, which may be blocked") {
  for (const Kind kind :
       {Kind::ready, Kind::watermarks, Kind::alerts, Kind::checkpoints, Kind::tap, Kind::pause})
    CHECK(!ActorQuery::handles(kind));
}

TEST_CASE("actors probes a whole kind and inspect exactly one actor, for two seconds") {
  CHECK(ActorQuery({Kind::actors}, now).targets("sink"));
  const ActorQuery kind({Kind::actors, "trigger_router"}, now);
  CHECK(kind.targets("trigger_router/10"));
  CHECK(!kind.targets("sink"));
  const ActorQuery one({Kind::inspect, "trigger_router/1"}, now);
  CHECK(one.targets("trigger_router/1"));
  CHECK(!one.targets("trigger_router/10"));
  CHECK(one.deadline() - now == 2s);
}

TEST_CASE("an actor that does not reply is listed in its place, without a mailbox and with a note") {
  ActorQuery query({Kind::actors}, now);
  query.expect({{.name = "publisher/risk", .order = 1}, {.name = "sink", .order = 2}});
  const AdminResponse response =
      query.merge_replies({{.actors = {{.name = "sink", .order = 2, .mailbox = 7}}}}, 3);
  CHECK(response.total == 2);
  REQUIRE(response.actors.size() == 2);
  CHECK(response.actors[0].name == "publisher/risk");
  CHECK(!response.actors[0].mailbox);
  CHECK(response.actors[1].mailbox == 7);
  CHECK((response.actors[0].task == 3 && response.actors[1].task == 3));
  CHECK(response.notes == std::vector<std::string>{"publisher/risk is too busy to answer"});
}

TEST_CASE("routers that reply for their triggers are not counted as rows") {
  ActorQuery query({Kind::pending}, now);
  query.expect({{.name = "trigger_router/0", .order = 1}, {.name = "trigger_router/1", .order = 3}});
  const AdminResponse response = query.merge_replies({{.total = 4}, {.total = 5}, {}}, std::nullopt);
  CHECK(response.total == 9);
  CHECK(response.actors.empty());
  CHECK(response.notes.empty());
}

TEST_CASE("an actor or id that no reply mentions is not found, but an empty list is a success") {
  const ActorQuery why({Kind::why, "o-1"}, now);
  CHECK(why.not_found({}, false).value().error ==
        "no trigger with the id `o-1` is held or among the recent decisions");
  CHECK(why.not_found({}, true).value().error == "no trigger with the id `o-1` is held");
  CHECK(!why.not_found({.held = {{.id = "o-1"}}}, false));
  CHECK(!why.not_found({.decided = {{.id = "o-1"}}}, false));
  CHECK(ActorQuery({Kind::inspect, "sunk"}, now).not_found({}, false).value().fault ==
        AdminResponse::Fault::not_found);
  CHECK(!ActorQuery({Kind::pending}, now).not_found({}, false));
}

}  // namespace
}  // namespace tidegate
