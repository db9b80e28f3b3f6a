#pragma once

namespace tidegate {

/// Asks the whole process to stop. A signal handler may call it.
void request_stop();
bool is_stop_requested();

/// Asks for the pipeline to be read again, as SIGHUP does. A signal handler may call it. Taking the request
/// clears it.
void request_reload();
bool take_reload_request();

}  // namespace tidegate
