#include <fcntl.h>

#include "common/files.h"
#include "common/paths.h"
#include "controller/cli/commands.h"
#include "controller/policy/policy_file.h"

namespace transom::cli {
namespace {

absl::Status WriteNewFile(const std::string& path, std::string_view content) {
  if (const std::string folder(ParentOf(path)); !folder.empty()) {
    RETURN_IF_ERROR(MakeFolders(folder, 0700));
  }
  ASSIGN_OR_RETURN(const UniqueFd file, OpenAt(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0600));
  return WriteAll(file.get(), content);
}

CommandResult Report(const Session& session, const std::string& file, std::string_view sentence) {
  if (session.options.json) {
    session.out.WriteExact(PolicyResultJson(file));
  } else {
    session.out.PrintLine(sentence);
  }
  return 0;
}

}  // namespace

CommandResult PolicyInitCommand(const Session& session) {
  const std::string& named = session.options.policy_file;
  if (named == "-") return session.out.WriteExact(StarterPolicy()) ? 0 : kExitFailed;
  const std::string path = named.empty() ? DefaultPolicyPath(session.environment) : named;
  if (path.empty()) {
    return Error(ErrorCode::kUsage, "HOME is not set. Name a file: `transom policy init FILE`.");
  }
  const absl::Status written = WriteNewFile(path, StarterPolicy());
  if (ErrnoOf(written) == EEXIST) {
    return Error(ErrorCode::kConflict,
                 Cat(path, " already exists, and was left as it is. Name another ",
                     "file, or print the starter with `transom policy init -`."));
  }
  if (!written.ok()) {
    return Error(ErrorCode::kConflict, Cat(MessageOf(written), ". Name another file."));
  }
  return Report(session, path,
                Cat("Wrote ", path,
                    named.empty() ? ", which every run now uses." : ". Use it with --policy."));
}

CommandResult PolicyCheckCommand(const Session& session) {
  ASSIGN_OR_RETURN(const Policy policy,
                   LoadPolicy(session.options.policy_file, session.environment));
  RETURN_IF_ERROR(CheckPolicy(policy, session.environment));
  // Not an error: a service manager may put it there only when the service starts.
  if (const std::string& file = policy.model.key_file;
      !file.empty() && access(file.c_str(), R_OK) != 0) {
    session.err.PrintLine(Cat("transom: warning: model.key_file, ", file, ", cannot be read now."));
  }
  return Report(session, policy.file,
                policy.file.empty() ? "There is no policy file, so the built-in policy applies. "
                                      "`transom policy init` writes one."
                                    : Cat(policy.file, " is valid."));
}

}  // namespace transom::cli
