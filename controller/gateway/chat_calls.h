#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "controller/gateway/conversation.h"

namespace transom {

// One element of `tool_calls`. In a stream, any part of it may be missing.
struct CallFragment {
  std::optional<int64_t> index;
  ToolRequest request;
};

// Joins fragments into calls. Servers leave out, repeat and reuse indexes, ids and names, so no one
// of these decides alone where a call starts.
class CallJoiner {
 public:
  void AddFragment(CallFragment fragment);
  void AddWholeCall(ToolRequest request);
  size_t size() const { return calls_.size(); }

  // In order of arrival, each with an id of its own, and with "{}" for no arguments.
  std::vector<ToolRequest> Finish();

 private:
  struct Call {
    std::optional<int64_t> index;
    ToolRequest request;
    bool named_again = false;  // Its name came again after its arguments were whole.
  };

  Call* Find(const CallFragment& fragment);
  static bool StartsAnother(const Call& call, const CallFragment& fragment);

  std::vector<Call> calls_;
};

}  // namespace transom
