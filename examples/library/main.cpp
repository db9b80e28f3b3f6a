#include <iostream>
#include <tidegate/tidegate.hpp>

int main() {
  tidegate::Pipeline gate("pipeline.toml", [](std::string_view decision) { std::cout << decision << '\n'; });
  gate.push("payments", R"({"id":"p-1","ts":"2026-01-01T10:00:05Z","merchant_id":"m-9"})");
  std::cout << gate.held() << " held\n";
  gate.push("merchants", R"({"merchant_id":"m-9","ts":"2026-01-01T10:00:04Z","risk":0.2})");
  gate.push("merchants", R"({"$watermark":"2026-01-01T10:00:06Z"})");  // releases the payment
  gate.finish();
}
