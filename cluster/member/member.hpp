#pragma once

#include <deque>

#include "cluster/broker/directory.hpp"
#include "cluster/links/links.hpp"
#include "cluster/member/home.hpp"
#include "cluster/member/join.hpp"
#include "cluster/member/survey.hpp"
#include "cluster/member/task_runner.hpp"

namespace tidegate::cluster {

/// A process as one node of a cluster: it runs the tasks that the group gives it, and says so to the others.
class Member final : public Surveyed {
 public:
  /// Joins the group, unless the node is refused. `address` is empty without --listen. The references must
  /// outlive it.
  Member(const Plan& plan, const JoinOptions& options, Home& home, const std::string& address);
  /// Its tasks commit, and then it leaves the group.
  ~Member() override;

  /// Until the process is asked to stop. Throws a Failure if a task meets a fault that would only come again.
  void run();

  Outlook outlook() const override;
  NodeStatus own_status() const override;
  std::optional<Reply> ask(const Announcement& node, const Question& question, Duration patience) override;

 private:
  void tend();
  void announce();
  void forget_the_departed();
  void stop_tasks();
  void post(std::size_t task, std::string message);
  Reply answer(const Question& question, Duration patience);

  Home& home_;
  const Names names_;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<std::uint64_t> link_bytes_ = 0;  ///< Here, since questions are answered while `links_` goes.
  Directory directory_;
  LogReaders readers_;
  std::deque<TaskRunner> runners_;
  std::optional<TaskRunner::Shared> shared_;
  kafka::Steady::time_point announced_at_;
  std::map<std::string, kafka::Steady::time_point> idle_since_;  ///< By run.

  mutable std::mutex mutex_;
  Announcement self_;
  Roster roster_;
  bool is_in_group_ = false;
  std::string fault_;

  std::unique_ptr<Membership> membership_;
  /// Last, since its threads call the rest.
  std::optional<Links> links_;
};

}  // namespace tidegate::cluster
