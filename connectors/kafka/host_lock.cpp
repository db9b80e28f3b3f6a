#include "connectors/kafka/host_lock.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <iterator>

#include "base/failure.hpp"
#include "base/keys.hpp"
#include "connectors/kafka/admission.hpp"
#include "connectors/kafka/settings.hpp"
#include "storage/checkpoint/redeployment.hpp"

namespace tidegate::kafka {

FileDescriptor lock_topics_on_host(const Plan& plan, const OutputOptions& options) {
  if (!writes_topics(plan)) return FileDescriptor();
  const std::string id = name_or_default(plan, "transactional.id");
  const auto brokers = plan.kafka.settings.find("bootstrap.servers");
  // The lock is an abstract socket address, which needs no file and is released however its process ends.
  // Nothing listens on it.
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(std::next(std::begin(address.sun_path)), "tidegate-{:016x}",
                 hash_text(id + ' ' + (brokers == plan.kafka.settings.end() ? "" : brokers->second)));
  FileDescriptor claim(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (::bind(claim.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
      errno != EADDRINUSE)
    return claim;
  if (options.allow_state_loss || (options.store != nullptr && TransactionState::read(*options.store)))
    return claim;
  // If the brokers also have a reason to refuse the state, theirs makes the more useful message.
  check_admission(plan, options.store, options.store != nullptr ? options.store->directory().string() : "");
  throw Failure(
      fmt::format("another tidegate on this machine writes to the pipeline's topics as `{}`, with another "
                  "state. Stop it and give "
                  "its --state (or, if it is another pipeline, give this one its own `transactional.id` in "
                  "[kafka]), or pass {} "
                  "to go on and risk repeats.",
                  id, state_loss_flag));
}

}  // namespace tidegate::kafka
