#pragma once

namespace transom::runner {

// Kills and reaps every descendant of the caller. The caller is a subreaper, so that covers those
// that left its session or lost their parent.
void KillDescendants();

}  // namespace transom::runner
