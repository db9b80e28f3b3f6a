#include "cluster/member/member.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/pack_fields.hpp"
#include "base/stop_request.hpp"
#include "runtime/node/loop.hpp"

namespace tidegate::cluster {

using namespace std::chrono_literals;
using kafka::Steady;

Member::Member(const Plan& plan, const JoinOptions& options, Home& home, const std::string& address)
    : home_(home),
      names_(options.cluster, plan.kafka),
      directory_(plan, names_, {options.tasks, options.run.allow_state_loss}, is_stop_requested),
      readers_(plan.kafka, names_),
      roster_(directory_.roster()) {
  const Definition& definition = directory_.definition();
  while (runners_.size() < definition.tasks)
    runners_.emplace_back(runners_.size(), home_.copy_of(definition.id, runners_.size()));
  {
    // Questions wait until the node knows who it is.
    const std::scoped_lock lock(mutex_);
    links_.emplace(
        options.links, definition.id,
        [this](std::size_t task, std::string_view message) {
          if (task < runners_.size()) runners_[task].receive(std::string(message));
        },
        [this](std::string_view question, Duration patience) {
          return std::string(packed(answer(unpacked<Question>(question), patience)).view());
        });
    const std::string& link = links_->address();
    self_ = {random_id(), options.name.empty() ? link : options.name, static_cast<std::uint64_t>(::getpid()),
             link,        address.empty() ? link : address,           options.links.tls.trust()};
    self_.wire_format = wire_format;
  }
  links_->check_peers(roster_);
  links_->follow(roster_);
  home_.write_cluster_name(names_.cluster);
  home_.write_card(self_.address);
  log_info("joining the cluster `{}` as {}, with links at {}", names_.cluster, self_.name, self_.link);
  membership_ = std::make_unique<Membership>(plan.kafka, names_, self_.name);
  const auto fail = [this](std::string fault) {
    const std::scoped_lock lock(mutex_);
    if (fault_.empty()) fault_ = std::move(fault);
    is_stopping_ = true;
  };
  shared_.emplace(
      TaskRunner::Shared{{plan, names_, *membership_, readers_},
                         options.run,
                         definition.tasks,
                         [this](std::size_t task, std::string message) { post(task, std::move(message)); },
                         [this] { return is_stopping_.load(); },
                         fail});
}

Member::~Member() {
  stop_tasks();
  directory_.forget(self_.run);
  membership_.reset();
  directory_.flush();
}

void Member::run() {
  Every chores(10s);
  while (!is_stopping_ && !is_stop_requested()) {
    tend();
    for (const std::uint64_t task : self_.tasks) runners_[task].start(*shared_);
    if (!chores.due()) continue;
    forget_the_departed();
    links_->follow(directory_.roster());
    home_.sweep([this](const std::filesystem::path& copy) {
      return std::ranges::any_of(
          runners_, [&](const TaskRunner& runner) { return runner.is_active() && runner.copy() == copy; });
    });
  }
  stop_tasks();
  if (!fault_.empty()) throw Failure(fault_);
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

void Member::tend() {
  membership_->poll(50ms);
  readers_.poll();
  if (directory_.poll()) {
    links_->follow(directory_.roster());
    const std::scoped_lock lock(mutex_);
    roster_ = directory_.roster();
  }
  announce();
}

void Member::announce() {
  const auto dealt = membership_->tasks();
  std::vector<std::uint64_t> tasks;
  if (dealt) tasks.assign(dealt->begin(), dealt->end());
  if (!tasks.empty() && tasks.back() >= runners_.size())
    throw Failure(fmt::format("the topic `{}` has gained partitions, but a cluster keeps its {} tasks",
                              names_.tasks, runners_.size()));
  const bool has_changed = tasks != self_.tasks || dealt.has_value() != is_in_group_;
  if (has_changed && dealt) log_info("this node's tasks: {}", list_tasks(tasks));
  if (has_changed) {
    const std::scoped_lock lock(mutex_);
    self_.tasks = std::move(tasks);
    is_in_group_ = dealt.has_value();
  }
  // An announcement may be lost, or be overruled by a node that was frozen.
  const Announcement* known = directory_.roster().find(self_.run);
  const bool is_sure = self_.tasks.empty() || membership_->surely_has(self_.tasks.front());
  const bool is_misknown =
      (known == nullptr || *known != self_) && is_sure && Steady::now() > announced_at_ + 1s;
  if (!has_changed && !is_misknown) return;
  directory_.announce(self_);
  announced_at_ = Steady::now();
}

/// A node that is alive without tasks only announces itself again.
void Member::forget_the_departed() {
  constexpr auto shown_for = 10min;
  const auto before = std::exchange(idle_since_, {});
  for (const Announcement& node : directory_.roster().all()) {
    if (!node.tasks.empty() || node.run == self_.run) continue;
    const auto known = before.find(node.run);
    const auto since = known == before.end() ? Steady::now() : known->second;
    if (Steady::now() < since + shown_for) {
      idle_since_[node.run] = since;
    } else {
      directory_.forget(node.run);
    }
  }
}

void Member::post(std::size_t task, std::string message) {
  if (membership_->has(task)) return runners_[task].receive(std::move(message));
  if (links_->post(task, message)) link_bytes_ += message.size();
}

Surveyed::Outlook Member::outlook() const {
  const std::scoped_lock lock(mutex_);
  Roster roster = roster_;
  if (const Announcement* known = roster.find(self_.run); known == nullptr || *known != self_)
    roster.add(self_);
  return {names_.cluster, runners_.size(), roster.nodes()};
}

NodeStatus Member::own_status() const {
  const std::scoped_lock lock(mutex_);
  NodeStatus status{self_.name, self_.pid, self_.address, self_.link, home_.directory()};
  bool all_are_owned = true;
  for (std::size_t task = 0; task < runners_.size(); ++task) {
    runners_[task].report(status, std::ranges::binary_search(self_.tasks, task));
    all_are_owned = all_are_owned && roster_.owner(task) != nullptr;
  }
  std::ranges::sort(status.missed);
  status.missed.erase(std::unique(status.missed.begin(), status.missed.end()), status.missed.end());
  status.work.link_bytes = link_bytes_;
  const bool is_ready = is_in_group_ && all_are_owned && status.starting.empty() && !is_stopping_;
  status.state = is_ready ? NodeStatus::State::ready : NodeStatus::State::starting;
  return status;
}

std::optional<Reply> Member::ask(const Announcement& node, const Question& question, Duration patience) {
  if (node.run == self_.run) return answer(question, patience);
  // An earlier process at this address is gone.
  if (node.link == self_.link) return std::nullopt;
  const auto bytes = links_->ask(node.link, std::string(packed(question).view()), patience);
  if (!bytes) return std::nullopt;
  auto reply = unpacked<Reply>(*bytes);
  return reply.status.pid == node.pid ? std::optional(std::move(reply)) : std::nullopt;
}

Reply Member::answer(const Question& question, Duration patience) {
  std::vector<LiveInspector*> inspectors;
  for (const std::uint64_t task : question.tasks) {
    if (task >= runners_.size()) throw Failure("a question names a task that the cluster does not have");
    inspectors.push_back(&runners_[task].inspector());
  }
  std::vector<Findings> findings = ask_each(inspectors, question.inquiry, patience);
  for (std::size_t index = 0; index < findings.size(); ++index) {
    if (shows_counters(question.inquiry) && findings[index].fault == Findings::Fault::none)
      runners_[question.tasks[index]].fill_counters(findings[index]);
  }
  return {own_status(), std::move(findings)};
}

}  // namespace tidegate::cluster
