#include "cluster/member/member.hpp"

#include <algorithm>

#include "base/keys.hpp"
#include "base/log.hpp"
#include "base/pack_fields.hpp"
#include "base/stop_request.hpp"
#include "plan/agreed_settings.hpp"
#include "runtime/node/loop.hpp"

namespace tidegate::cluster {
namespace {

std::shared_ptr<MemoryBudget> budget_of_node(const Plan& plan, const RunOptions& run, std::size_t tasks) {
  MemoryRequest request = run.memory;
  request.folder = run.state;
  request.tasks = tasks;
  return make_budget(plan, request);
}

bool shows_counters(const AdminRequest& request) {
  return request.kind == AdminRequest::Kind::status || request.kind == AdminRequest::Kind::top;
}

}  // namespace

using namespace std::chrono_literals;
using kafka::Steady;

Member::Member(const Plan& plan, const JoinOptions& options, NodeDirectory& directory,
               const std::string& address)
    : own_plan_(plan),
      options_(options),
      node_directory_(directory),
      names_(options.cluster, plan.kafka),
      metadata_(plan, names_, {options.tasks, options.run.allow_state_loss}, is_stop_requested),
      memory_(budget_of_node(plan, options.run, metadata_.definition().tasks)),
      readers_(plan.kafka, names_, memory_->passing_bytes() / 3),
      registry_(metadata_.registry()) {
  const Definition& definition = metadata_.definition();
  while (runners_.size() < definition.tasks)
    runners_.emplace_back(runners_.size(), node_directory_.copy_of(definition.id, runners_.size()));
  {
    // The lock holds back other nodes' requests until `self_` is set.
    const std::scoped_lock lock(mutex_);
    links_.emplace(
        options.links, definition.id,
        [this](std::size_t task, std::string_view message) {
          if (task < runners_.size()) runners_[task].receive(std::string(message));
        },
        [this](std::string_view node_request, Duration timeout) {
          return std::string(packed(respond(unpacked<NodeRequest>(node_request), timeout)).view());
        });
    const std::string& link = links_->address();
    self_ = {random_hex_id(),
             options.name.empty() ? link : options.name,
             static_cast<std::uint64_t>(::getpid()),
             link,
             address.empty() ? link : address,
             options.links.tls.authority_hash()};
    self_.wire_format = wire_format;
    memory_->set_name(self_.name);
  }
  links_->check_peers(registry_);
  links_->update(registry_);
  node_directory_.write_cluster_name(names_.cluster);
  node_directory_.write_process_info(self_.address);
  log_info("joining the cluster `{}` as {}, with links at {}", names_.cluster, self_.name,
           self_.link_address);
  membership_ = std::make_unique<GroupMembership>(plan.kafka, names_, self_.name);
  take_pipeline(/*is_start=*/true);
}

void Member::take_pipeline(bool is_start) {
  auto pipeline =
      std::make_shared<Pipeline>(Pipeline{own_plan_, hash_text(options_.text), metadata_.changes()});
  if (!pipeline->changes.empty()) {
    const PipelineChange& last = pipeline->changes.back();
    const bool was_replaced =
        std::ranges::count(pipeline->changes, pipeline->text_hash, &PipelineChange::replaced_text) > 0;
    Plan applied = options_.load(last.text, /*is_trial=*/false);
    if (!is_start || was_replaced || applied.version != own_plan_.version ||
        agreed_settings_of(applied).settings != agreed_settings_of(own_plan_).settings) {
      pipeline->plan = std::move(applied);
      pipeline->text_hash = hash_text(last.text);
      log_info("this node runs version {} of the pipeline, as it was applied to the cluster", last.version);
    }
  }
  const auto fail = [this](std::string fault) {
    const std::scoped_lock lock(mutex_);
    if (fatal_error_.empty()) fatal_error_ = std::move(fault);
    is_stopping_ = true;
  };
  shared_.emplace(TaskRunner::Shared{
      {pipeline->plan, names_, *membership_, readers_},
      options_.run,
      metadata_.definition().tasks,
      metadata_.definition().shares_rows(),
      [this](std::size_t task, std::string message) { send(task, std::move(message)); },
      [this] { return is_stopping_ || is_changing_; },
      fail,
      layouts_of(pipeline->changes),
      pipeline->changes.empty() ? std::vector<std::string>() : pipeline->changes.back().lost_starts,
      memory_});
  const std::scoped_lock lock(mutex_);
  pipeline_ = std::move(pipeline);
}

std::shared_ptr<const Member::Pipeline> Member::pipeline() const {
  const std::scoped_lock lock(mutex_);
  return pipeline_;
}

void Member::propose(PipelineChange change) {
  const std::scoped_lock lock(mutex_);
  proposal_ = std::move(change);
}

void Member::follow_changes() {
  {
    const std::scoped_lock lock(mutex_);
    if (proposal_ && proposal_->number <= metadata_.changes().size()) proposal_.reset();
    if (proposal_ && Steady::now() > proposed_at_ + 2s) {
      metadata_.propose(*proposal_);
      proposed_at_ = Steady::now();
    }
  }
  if (metadata_.changes().size() == pipeline()->changes.size()) return;
  // Each task commits what it has decided, and goes on from there as a node does after a restart.
  is_changing_ = true;
  wait_for_tasks();
  take_pipeline(/*is_start=*/false);
  is_changing_ = false;
  if (on_change) on_change(*pipeline());
}

void Member::delete_unused_copies(bool at_once) {
  const auto is_in_use = [this](const std::filesystem::path& copy) {
    return std::ranges::any_of(
        runners_, [&](const TaskRunner& runner) { return runner.is_active() && runner.copy_path() == copy; });
  };
  node_directory_.delete_unused_copies(is_in_use, at_once);
}

Member::~Member() {
  stop_tasks();
  metadata_.unregister(self_.instance_id);
  membership_.reset();
  metadata_.flush();
}

void Member::run() {
  IntervalTimer housekeeping(10s);
  while (!is_stopping_ && !is_stop_requested()) {
    poll();
    follow_changes();
    if (has_erased_.exchange(false)) delete_unused_copies(/*at_once=*/true);
    if (take_reload_request())
      log_warning("SIGHUP changes nothing in a cluster; use `tidegate cluster apply`");
    for (const std::uint64_t task : self_.tasks) runners_[task].start(*shared_);
    if (!housekeeping.due()) continue;
    unregister_departed_nodes();
    links_->update(metadata_.registry());
    delete_unused_copies(/*at_once=*/false);
  }
  stop_tasks();
  if (!fatal_error_.empty()) throw Failure(fatal_error_);
}

void Member::stop_tasks() {
  is_stopping_ = true;
  for (TaskRunner& runner : runners_) runner.wake();
  wait_for_tasks();
}

void Member::wait_for_tasks() {
  try {
    // Keep polling the group, since a task's last commit may need the next generation.
    while (std::ranges::any_of(runners_, &TaskRunner::is_active)) membership_->poll(10ms);
  } catch (const Failure& fault) {
    log_warning("{}", fault.what());
  }
  for (TaskRunner& runner : runners_) runner.join();
}

void Member::poll() {
  membership_->poll(100ms);
  readers_.poll();
  if (metadata_.poll()) {
    links_->update(metadata_.registry());
    const std::scoped_lock lock(mutex_);
    registry_ = metadata_.registry();
  }
  announce();
}

void Member::announce() {
  const auto assigned = membership_->tasks();
  std::vector<std::uint64_t> tasks;
  if (assigned) tasks.assign(assigned->begin(), assigned->end());
  if (!tasks.empty() && tasks.back() >= runners_.size())
    throw Failure(fmt::format("the topic `{}` has gained partitions, but a cluster keeps its {} tasks",
                              names_.tasks_topic, runners_.size()));
  const bool has_changed = tasks != self_.tasks || assigned.has_value() != is_in_group_;
  if (has_changed && assigned) log_info("this node's tasks: {}", list_tasks(tasks));
  if (has_changed) {
    for (TaskRunner& runner : runners_) runner.wake();
    const std::scoped_lock lock(mutex_);
    self_.tasks = std::move(tasks);
    is_in_group_ = assigned.has_value();
  }
  // Announce again if the registry disagrees: an announcement may be lost, or be overridden by a node that
  // was frozen.
  const NodeAnnouncement* known = metadata_.registry().find(self_.instance_id);
  const bool may_claim_tasks = self_.tasks.empty() || membership_->holds_lease(self_.tasks.front());
  const bool is_stale_in_registry =
      (known == nullptr || *known != self_) && may_claim_tasks && Steady::now() > announced_at_ + 1s;
  if (!has_changed && !is_stale_in_registry) return;
  metadata_.announce(self_);
  announced_at_ = Steady::now();
}

/// Removes the nodes that have had no tasks for ten minutes. One that is still alive simply announces itself
/// again.
void Member::unregister_departed_nodes() {
  constexpr auto shown_for = 10min;
  const auto before = std::exchange(idle_since_, {});
  for (const NodeAnnouncement& node : metadata_.registry().all()) {
    if (!node.tasks.empty() || node.instance_id == self_.instance_id) continue;
    const auto known = before.find(node.instance_id);
    const auto since = known == before.end() ? Steady::now() : known->second;
    if (Steady::now() < since + shown_for) {
      idle_since_[node.instance_id] = since;
    } else {
      metadata_.unregister(node.instance_id);
    }
  }
}

void Member::send(std::size_t task, std::string message) {
  if (membership_->is_assigned(task)) return runners_[task].receive(std::move(message));
  if (links_->send(task, message)) link_bytes_ += message.size();
}

ClusterView::Assignment Member::assignment() const {
  const std::scoped_lock lock(mutex_);
  NodeRegistry registry = registry_;
  if (const NodeAnnouncement* known = registry.find(self_.instance_id); known == nullptr || *known != self_)
    registry.add(self_);
  return {names_.cluster, runners_.size(), registry.nodes()};
}

NodeStatus Member::own_status() const {
  const std::scoped_lock lock(mutex_);
  NodeStatus status{self_.name, self_.pid, self_.address, self_.link_address, node_directory_.directory()};
  bool all_are_owned = true;
  for (std::size_t task = 0; task < runners_.size(); ++task) {
    runners_[task].add_to_status(status, std::ranges::binary_search(self_.tasks, task));
    all_are_owned = all_are_owned && registry_.owner(task) != nullptr;
  }
  std::ranges::sort(status.unreachable_tasks);
  status.unreachable_tasks.erase(
      std::unique(status.unreachable_tasks.begin(), status.unreachable_tasks.end()),
      status.unreachable_tasks.end());
  status.totals.link_bytes = link_bytes_;
  const bool is_ready =
      is_in_group_ && all_are_owned && status.starting.empty() && !is_stopping_ && !is_changing_;
  status.state = is_ready ? NodeStatus::State::ready : NodeStatus::State::starting;
  return status;
}

std::optional<NodeResponse> Member::request(const NodeAnnouncement& node, const NodeRequest& node_request,
                                            Duration timeout) {
  if (node.instance_id == self_.instance_id) return respond(node_request, timeout);
  // The announcement is from an earlier process at this node's address, so that process is gone.
  if (node.link_address == self_.link_address) return std::nullopt;
  const auto bytes = links_->request(node.link_address, std::string(packed(node_request).view()), timeout);
  if (!bytes) return std::nullopt;
  auto reply = unpacked<NodeResponse>(*bytes);
  return reply.status.pid == node.pid ? std::optional(std::move(reply)) : std::nullopt;
}

NodeResponse Member::respond(const NodeRequest& node_request, Duration timeout) {
  std::vector<LiveInspector*> inspectors;
  for (const std::uint64_t task : node_request.tasks) {
    if (task >= runners_.size()) throw Failure("a question names a task that the cluster does not have");
    inspectors.push_back(&runners_[task].inspector());
  }
  const AdminRequest& request = node_request.request;
  if (request.kind == AdminRequest::Kind::manifest && !request.name.empty()) {
    try {
      options_.load(request.name, /*is_trial=*/true);
    } catch (const std::runtime_error& fault) {
      const auto refusal = AdminResponse::failed(AdminResponse::Fault::unavailable, fault.what());
      return {own_status(), std::vector(inspectors.size(), refusal)};
    }
  }
  std::vector<AdminResponse> responses = ask_each(inspectors, request, timeout);
  // A task that has moved has left a copy of its state behind.
  if (request.kind == AdminRequest::Kind::erase) has_erased_ = true;
  for (std::size_t index = 0; index < responses.size(); ++index) {
    if (shows_counters(request) && responses[index].fault == AdminResponse::Fault::none)
      runners_[node_request.tasks[index]].fill_counters(responses[index]);
  }
  return {own_status(), std::move(responses)};
}

}  // namespace tidegate::cluster
