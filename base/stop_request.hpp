#pragma once

namespace tidegate {

/// Asks the whole process to stop. A signal handler may call it.
void request_stop();
bool is_stop_requested();

}  // namespace tidegate
