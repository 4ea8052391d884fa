#pragma once

namespace transom {

// Call before any other use of libgit2.
void StartGitLibrary();

}  // namespace transom
