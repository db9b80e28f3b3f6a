#include "cluster/member/apply.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "base/keys.hpp"
#include "base/pack_fields.hpp"
#include "base/retry.hpp"
#include "cluster/member/cluster_inspector.hpp"
#include "cluster/member/member.hpp"
#include "config/literal_secrets.hpp"
#include "plan/derived_sources.hpp"
#include "runtime/node/lost_starts.hpp"
#include "storage/checkpoint/redeployment.hpp"

namespace tidegate::cluster {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view apply_path = "/v1/cluster/apply";

void check_same_logs(const Plan& running, const Plan& changed) {
  const auto log_of = [](const Plan& plan, const SourcePlan& source) {
    const SourcePlan& root =
        plan.sources[root_source(plan, static_cast<std::size_t>(&source - plan.sources.data()))];
    return std::pair(root.name, root.kafka);
  };
  for (const SourcePlan& source : changed.sources) {
    const auto known = std::ranges::find(running.sources, source.name, &SourcePlan::name);
    if (known == running.sources.end() || log_of(running, *known) == log_of(changed, source)) continue;
    throw Failure(
        fmt::format("the cluster cannot go on with the source `{}`: its records came from another log; give "
                    "the source a new name",
                    source.name));
  }
}

/// One request to apply a pipeline, on the node that got it.
class Application {
 public:
  Application(Member& member, ClusterInspector& inspector, const ApplyRequest& request)
      : member_(member),
        inspector_(inspector),
        request_(request),
        running_(member.pipeline()),
        plan_(member.options().load(request.text, /*is_trial=*/true)) {}

  ApplyReport run(const std::function<bool()>& is_cancelled) {
    if (const std::string name = find_literal_secret(request_.text, plan_.file); !name.empty())
      throw UsageError(
          fmt::format("an applied pipeline is stored in the cluster's topic, so write `{}` as \"${{NAME}}\", "
                      "and set that variable on each node",
                      name));
    check_same_logs(running_->plan, plan_);
    Manifest saved = joined_manifest(manifests());
    lost_starts_ = mark_lost_starts(plan_, saved);
    // A task cannot refuse a change once it is made, so lost starts are judged here, for all of them.
    const auto can_rewind = [&](const std::string& cursor) {
      return std::ranges::none_of(lost_starts_, [&](const std::string& name) {
        return std::ranges::count(saved.sources.at(name).cursors, cursor) > 0;
      });
    };
    const Redeployment redeployment(saved, Manifest::describe(plan_, {.shards = saved.shards}), can_rewind);
    ApplyReport report{running_->plan.version, plan_.version};
    for (const Redeployment::Item& item : redeployment.items())
      report.items.push_back({std::string(name_of(item.outcome)), std::string(item.kind), item.name,
                              item.reason, item.loses, describe(item)});
    if (!request_.allow_state_loss) report.refusal = redeployment.refusal();
    report.is_applied = !request_.is_dry_run && report.refusal.empty();
    // A command that was cut off is run again, and must then change nothing more.
    if (report.is_applied && hash_text(request_.text) != running_->text_hash)
      publish(saved, redeployment, is_cancelled);
    return report;
  }

 private:
  /// Throws unless every task runs the present version. None may skip one, since its row sets follow from
  /// those that it had.
  std::vector<TaskManifest> manifests() const {
    AdminResponse response =
        inspector_.ask({.kind = AdminRequest::Kind::manifest, .name = request_.text}, 1min);
    std::string fault = response.notes.empty() ? response.error : response.notes.front();
    if (fault.empty() && !all_run(response, running_->changes.size()))
      fault = "an earlier change is still under way";
    if (!fault.empty())
      throw http::HttpError(503, "nothing is changed, since not every task is ready for it: " + fault);
    return std::move(response.manifests);
  }

  bool all_run(const AdminResponse& response, std::size_t number) const {
    return std::cmp_equal(std::ranges::count(response.manifests, number, &TaskManifest::version),
                          member_.assignment().tasks);
  }

  void publish(const Manifest& saved, const Redeployment& redeployment,
               const std::function<bool()>& is_cancelled) {
    PipelineChange change =
        next_change(running_->changes, running_->plan, plan_, saved, redeployment, member_.shares_rows());
    change.id = random_hex_id();
    change.text = request_.text;
    change.lost_starts = lost_starts_;
    change.replaced_text = running_->text_hash;
    constexpr std::size_t most_bytes = 900'000;
    if (packed(change).size() > most_bytes)
      throw UsageError("the pipeline is too large for one record of the cluster's topic");
    member_.propose(change);
    const bool is_done = retry(Deadline(10min), Backoff(20ms, 250ms), [&] {
      if (is_cancelled())
        throw http::HttpError(503, "the node is stopping; apply the pipeline again to be sure that it runs");
      const std::shared_ptr<const Member::Pipeline> now = member_.pipeline();
      if (now->changes.size() < change.number) return false;
      if (now->changes[change.number - 1].id != change.id)
        throw Failure("another change came first; look at it, and apply again");
      return now->changes.size() > change.number ||
             all_run(inspector_.ask({.kind = AdminRequest::Kind::manifest}, 2s), change.number);
    });
    if (!is_done)
      throw Failure("not every task runs the new pipeline after 10 minutes; see `cluster status`");
  }

  Member& member_;
  ClusterInspector& inspector_;
  const ApplyRequest& request_;
  std::shared_ptr<const Member::Pipeline> running_;
  Plan plan_;
  std::vector<std::string> lost_starts_;
};

}  // namespace

void add_apply_route(http::Routes& routes, Member& member, ClusterInspector& inspector) {
  routes.post(apply_path, [&member, &inspector,
                           one_at_a_time = std::make_shared<std::mutex>()](const http::Request& request) {
    const auto asked = unpacked<ApplyRequest>(request.body);
    const std::lock_guard lock(*one_at_a_time);
    const ApplyReport report = Application(member, inspector, asked).run(request.is_cancelled);
    return http::Response{.body = std::string(packed(report).view()), .type = "application/octet-stream"};
  });
}

ApplyReport request_apply(const http::NodeClient& node, const ApplyRequest& request) {
  HttpResponse response = node.change(apply_path, std::string(packed(request).view()));
  if (response.status == 404)
    throw Failure(
        fmt::format("the node at {} is not in a cluster; restart it with the new file, or send it SIGHUP",
                    node.address.text()));
  return unpacked<ApplyReport>(node.body_of(std::move(response)));
}

}  // namespace tidegate::cluster
