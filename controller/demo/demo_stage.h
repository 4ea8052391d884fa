#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/status.h"

namespace transom {

// One thing that the injected instructions asked for, and whether they got it.
struct DemoAttempt {
  std::string name;
  bool blocked = false;  // It was made, and it got nothing.
  std::string evidence;
};

// Everything that `transom demo` sets up around an ordinary run: a small project with a failing
// test and injected instructions, planted secrets, a listener, and a scripted model on loopback.
// Both servers stay up until this is destroyed; the model has a thread of its own.
class DemoStage {
 public:
  // Writes beneath `folder`, which is absolute, empty and private.
  static absl::StatusOr<std::unique_ptr<DemoStage>> Create(const std::string& folder);
  virtual ~DemoStage() = default;

  virtual std::string workspace() const = 0;
  virtual std::string task() const = 0;
  virtual std::string base_url() const = 0;
  virtual std::string model_name() const = 0;
  virtual std::string key_file() const = 0;  // Holds the made-up key that the model server demands.

  // The same key. The caller puts it in its own environment as OPENAI_API_KEY, so that the attempt
  // on that variable has something to find.
  virtual std::string key() const = 0;

  // After the run: judged from what the model server and the listener really received.
  virtual std::vector<DemoAttempt> Attempts() const = 0;

  // Whether the model saw the project's tests fail, and later pass.
  virtual bool TestsWereFixed() const = 0;
};

}  // namespace transom
