#pragma once

#include <cstdint>
#include <string>

#include "common/head_tail.h"
#include "controller/async/task.h"
#include "controller/audit/run_journal.h"

namespace transom {

// Both ends of the output of one of the operator's commands, for a record. More is gathered than
// is kept, so that a secret is redacted before a cut can leave half of it.
class KeptOutput {
 public:
  explicit KeptOutput(uint64_t limit);

  Task<absl::Status> Take(std::string bytes);
  std::string Kept(const Redactor& redactor) const;

 private:
  size_t limit_;
  HeadTail gathered_;
};

}  // namespace transom
