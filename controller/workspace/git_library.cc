#include "controller/workspace/git_library.h"

#include <git2/global.h>

namespace transom {

void StartGitLibrary() { [[maybe_unused]] static const int kStarted = git_libgit2_init(); }

}  // namespace transom
