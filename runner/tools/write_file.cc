#include "common/text.h"
#include "runner/tools/messages.h"
#include "runner/tools/tools.h"
#include "runner/tools/transaction.h"

namespace transom::runner {

absl::StatusOr<std::string> RunWriteFile(const Tree& tree, const WriteFile& call) {
  ASSIGN_OR_RETURN(const Entry entry, tree.Resolve(call.path()));
  RETURN_IF_ERROR(RequireFileOrNothing(entry));
  const FileChange change{entry.path, entry.exists() ? entry.mode : kNewFileMode, call.content()};
  RETURN_IF_ERROR(CommitChanges(tree.fd(), {&change, 1}));
  return Cat(entry.exists() ? "Replaced " : "Created ", Shown(entry.path), " (",
             FormatBytes(call.content().size()), ").");
}

}  // namespace transom::runner
