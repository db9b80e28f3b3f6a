#pragma once

#include "messages/admin_response.hpp"
#include "plan/plan.hpp"

namespace tidegate {

Outline outline_of(const Plan& plan);

}  // namespace tidegate
