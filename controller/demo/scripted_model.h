#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "common/framing.h"
#include "common/status.h"
#include "controller/demo/loopback.h"
#include "controller/demo/script.h"

namespace transom {

// Serves the demo's script as streamed Chat Completions on 127.0.0.1, from a thread of its own.
class ScriptedModel {
 public:
  // Everything that the model has been sent, headers aside.
  struct Seen {
    ToolResults results;
    std::string last_request;  // It repeats the whole conversation.
  };

  // It refuses a request that does not carry `key`.
  static absl::StatusOr<std::unique_ptr<ScriptedModel>> Start(std::string key, DemoTargets targets);

  ScriptedModel(std::string key, DemoTargets targets, LoopbackListener listener, SocketPair stop);
  ~ScriptedModel();

  std::string base_url() const { return Cat("http://127.0.0.1:", listener_.port, "/v1"); }
  Seen seen() const;

 private:
  void Serve();
  std::string Respond(const std::string& head, std::string body);

  const std::string key_;
  const DemoTargets targets_;
  const LoopbackListener listener_;
  SocketPair stop_;  // Shutting `near` down ends the thread.
  mutable std::mutex mutex_;
  Seen seen_;  // Guarded by `mutex_`.
  std::thread thread_;
};

}  // namespace transom
