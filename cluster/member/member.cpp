#include "cluster/member/member.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/pack_fields.hpp"
#include "base/stop_request.hpp"
#include "runtime/node/loop.hpp"

namespace tidegate::cluster {

using namespace std::chrono_literals;
using kafka::Steady;

Member::Member(const Plan& plan, const JoinOptions& options, NodeDirectory& home, const std::string& address)
    : node_directory_(home),
      names_(options.cluster, plan.kafka),
      metadata_(plan, names_, {options.tasks, options.run.allow_state_loss}, is_stop_requested),
      readers_(plan.kafka, names_),
      registry_(metadata_.registry()) {
  const Definition& definition = metadata_.definition();
  while (runners_.size() < definition.tasks)
    runners_.emplace_back(runners_.size(), node_directory_.copy_of(definition.id, runners_.size()));
  {
    // Questions wait until the node knows who it is.
    const std::scoped_lock lock(mutex_);
    links_.emplace(
        options.links, definition.id,
        [this](std::size_t task, std::string_view message) {
          if (task < runners_.size()) runners_[task].receive(std::string(message));
        },
        [this](std::string_view question, Duration timeout) {
          return std::string(packed(respond(unpacked<NodeRequest>(question), timeout)).view());
        });
    const std::string& link = links_->address();
    self_ = {random_hex_id(),
             options.name.empty() ? link : options.name,
             static_cast<std::uint64_t>(::getpid()),
             link,
             address.empty() ? link : address,
             options.links.tls.authority_hash()};
    self_.wire_format = wire_format;
  }
  links_->check_peers(registry_);
  links_->update(registry_);
  node_directory_.write_cluster_name(names_.cluster);
  node_directory_.write_process_info(self_.address);
  log_info("joining the cluster `{}` as {}, with links at {}", names_.cluster, self_.name,
           self_.link_address);
  membership_ = std::make_unique<GroupMembership>(plan.kafka, names_, self_.name);
  const auto fail = [this](std::string fault) {
    const std::scoped_lock lock(mutex_);
    if (fatal_error_.empty()) fatal_error_ = std::move(fault);
    is_stopping_ = true;
  };
  shared_.emplace(
      TaskRunner::Shared{{plan, names_, *membership_, readers_},
                         options.run,
                         definition.tasks,
                         [this](std::size_t task, std::string message) { send(task, std::move(message)); },
                         [this] { return is_stopping_.load(); },
                         fail});
}

Member::~Member() {
  stop_tasks();
  metadata_.unregister(self_.instance_id);
  membership_.reset();
  metadata_.flush();
}

void Member::run() {
  IntervalTimer chores(10s);
  while (!is_stopping_ && !is_stop_requested()) {
    poll();
    for (const std::uint64_t task : self_.tasks) runners_[task].start(*shared_);
    if (!chores.due()) continue;
    unregister_departed_nodes();
    links_->update(metadata_.registry());
    node_directory_.delete_unused_copies([this](const std::filesystem::path& copy) {
      return std::ranges::any_of(runners_, [&](const TaskRunner& runner) {
        return runner.is_active() && runner.copy_path() == copy;
      });
    });
  }
  stop_tasks();
  if (!fatal_error_.empty()) throw Failure(fatal_error_);
}

void Member::stop_tasks() {
  is_stopping_ = true;
  try {
    // A last commit may need the group's next generation.
    while (std::ranges::any_of(runners_, &TaskRunner::is_active)) membership_->poll(10ms);
  } catch (const Failure& fault) {
    log_warning("{}", fault.what());
  }
  for (TaskRunner& runner : runners_) runner.join();
}

void Member::poll() {
  membership_->poll(50ms);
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
    const std::scoped_lock lock(mutex_);
    self_.tasks = std::move(tasks);
    is_in_group_ = assigned.has_value();
  }
  // An announcement may be lost, or be overruled by a node that was frozen.
  const NodeAnnouncement* known = metadata_.registry().find(self_.instance_id);
  const bool is_sure = self_.tasks.empty() || membership_->holds_lease(self_.tasks.front());
  const bool is_misknown =
      (known == nullptr || *known != self_) && is_sure && Steady::now() > announced_at_ + 1s;
  if (!has_changed && !is_misknown) return;
  metadata_.announce(self_);
  announced_at_ = Steady::now();
}

/// A node that is alive without tasks only announces itself again.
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
  const bool is_ready = is_in_group_ && all_are_owned && status.starting.empty() && !is_stopping_;
  status.state = is_ready ? NodeStatus::State::ready : NodeStatus::State::starting;
  return status;
}

std::optional<NodeResponse> Member::request(const NodeAnnouncement& node, const NodeRequest& question,
                                            Duration timeout) {
  if (node.instance_id == self_.instance_id) return respond(question, timeout);
  // An earlier process at this address is gone.
  if (node.link_address == self_.link_address) return std::nullopt;
  const auto bytes = links_->request(node.link_address, std::string(packed(question).view()), timeout);
  if (!bytes) return std::nullopt;
  auto reply = unpacked<NodeResponse>(*bytes);
  return reply.status.pid == node.pid ? std::optional(std::move(reply)) : std::nullopt;
}

NodeResponse Member::respond(const NodeRequest& question, Duration timeout) {
  std::vector<LiveInspector*> inspectors;
  for (const std::uint64_t task : question.tasks) {
    if (task >= runners_.size()) throw Failure("a question names a task that the cluster does not have");
    inspectors.push_back(&runners_[task].inspector());
  }
  std::vector<AdminResponse> findings = ask_each(inspectors, question.request, timeout);
  for (std::size_t index = 0; index < findings.size(); ++index) {
    if (shows_counters(question.request) && findings[index].fault == AdminResponse::Fault::none)
      runners_[question.tasks[index]].fill_counters(findings[index]);
  }
  return {own_status(), std::move(findings)};
}

}  // namespace tidegate::cluster
