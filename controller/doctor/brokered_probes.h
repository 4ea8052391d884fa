#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "controller/doctor/finding.h"
#include "controller/doctor/stage.h"
#include "controller/sandbox/sandbox.h"

namespace transom::doctor {

// The probes of the prepare stage's proxy and of an agent's gateway. Each is the real service, set
// up for canary servers on 127.0.0.1 and for nothing of the user's.
class BrokeredProbes {
 public:
  // `broken` is the name given to --break.
  BrokeredProbes(const Stage* stage, std::string_view broken) : stage_(stage), broken_(broken) {}

  // The sandbox has opened the brokered port.
  Task<absl::Status> Work(Sandbox* sandbox);
  void NoteFailure(const absl::Status& failure);
  std::vector<Finding> Judge() const;

 private:
  Task<absl::StatusOr<Finding>> TryProxy(Sandbox* sandbox, int port);
  Task<absl::StatusOr<Finding>> TryGateway(Sandbox* sandbox, int port);

  const Stage* stage_;
  std::string_view broken_;
  Finding proxy_ = Fail("did not run");
  Finding gateway_ = Fail("did not run");
};

}  // namespace transom::doctor
