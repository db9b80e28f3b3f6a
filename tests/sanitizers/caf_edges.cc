// Debian's CAF is not instrumented, so ThreadSanitizer sees none of its atomic operations. These stand before
// a few of its functions, and state what those guarantee and no more: a message is handled after it was sent,
// an actor handles one at a time, and an actor or a message is destroyed after its last use.
#include <dlfcn.h>

// The library has to find these in the program.
#pragma GCC visibility push(default)
#include <caf/actor_control_block.hpp>
#include <caf/blocking_actor.hpp>
#include <caf/detail/behavior_impl.hpp>
#include <caf/ref_counted.hpp>
#include <caf/scheduled_actor.hpp>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void __tsan_acquire(void* address);
extern "C" void __tsan_release(void* address);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace {

template <class Function>
Function* cafs_own(const char* symbol) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, symbol));
}

}  // namespace

namespace caf {

void scheduled_actor::enqueue(mailbox_element_ptr ptr, execution_unit* eu) {
  static auto* const own = cafs_own<void(scheduled_actor*, mailbox_element_ptr, execution_unit*)>(
      "_ZN3caf15scheduled_actor7enqueueESt10unique_ptrINS_15mailbox_elementENS_6detail8disposerEEPNS_"
      "14execution_unitE");
  __tsan_release(ptr.get());
  own(this, std::move(ptr), eu);
}

scheduled_actor::activation_result scheduled_actor::reactivate(mailbox_element& x) {
  static auto* const own = cafs_own<activation_result(scheduled_actor*, mailbox_element&)>(
      "_ZN3caf15scheduled_actor10reactivateERNS_15mailbox_elementE");
  __tsan_acquire(&x);
  __tsan_acquire(this);
  const activation_result result = own(this, x);
  __tsan_release(this);
  return result;
}

void blocking_actor::enqueue(mailbox_element_ptr ptr, execution_unit* eu) {
  static auto* const own = cafs_own<void(blocking_actor*, mailbox_element_ptr, execution_unit*)>(
      "_ZN3caf14blocking_actor7enqueueESt10unique_ptrINS_15mailbox_elementENS_6detail8disposerEEPNS_"
      "14execution_unitE");
  __tsan_release(&ptr->content());
  __tsan_release(this);
  own(this, std::move(ptr), eu);
}

bool blocking_actor::cleanup(error&& fail_state, execution_unit* host) {
  static auto* const own = cafs_own<bool(blocking_actor*, error&&, execution_unit*)>(
      "_ZN3caf14blocking_actor7cleanupEONS_5errorEPNS_14execution_unitE");
  // It destroys the messages that were never handled.
  __tsan_acquire(this);
  return own(this, std::move(fail_state), host);
}

match_case::result detail::behavior_impl::invoke(detail::invoke_result_visitor& f, type_erased_tuple& xs) {
  static auto* const own =
      cafs_own<match_case::result(behavior_impl*, invoke_result_visitor&, type_erased_tuple&)>(
          "_ZN3caf6detail13behavior_impl6invokeERNS0_21invoke_result_visitorERNS_17type_erased_tupleE");
  __tsan_acquire(&xs);
  return own(this, f, xs);
}

void intrusive_ptr_release(actor_control_block* x) {
  static auto* const own =
      cafs_own<void(actor_control_block*)>("_ZN3caf21intrusive_ptr_releaseEPNS_19actor_control_blockE");
  for (std::size_t count = x->strong_refs; count > 1;) {
    if (x->strong_refs.compare_exchange_weak(count, count - 1)) return;
  }
  own(x);
}

void ref_counted::deref() const noexcept {
  static auto* const own = cafs_own<void(const ref_counted*)>("_ZNK3caf11ref_counted5derefEv");
  for (std::size_t count = rc_; count > 1;) {
    if (rc_.compare_exchange_weak(count, count - 1)) return;
  }
  own(this);
}

}  // namespace caf
#pragma GCC visibility pop
