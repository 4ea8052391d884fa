#pragma once

#include "common/identity.h"
#include "transom/runner/link.pb.h"

// An overlay that the machine's root did not mount refuses to rename a folder of a lower layer. So
// a call's worker listens for renames, rebuilds such a folder in the upper layer, and lets the
// rename go on. This is a convenience and no wall: the kernel still carries out each rename with
// its caller's own rights, and whatever goes wrong here, the caller gets the overlay's EXDEV.
namespace transom::runner {

// For pid 1, before it confines itself. If the sandbox needs this help, adds the shim to its plan.
// If not, the functions below do nothing.
void PrepareFolderRenames(Plan& plan, const HostIdentity& identity);

// For a worker, with every signal blocked and before it starts a command. Starts one thread, which
// serves its commands and all their descendants, so the worker must outlive them. They may then
// be traced for a moment, and the worker's waitpid may report that as a stop.
void ServeFolderRenames();

// For a worker, when its command has ended. Gives its rebuilds a moment to leave the tree tidy.
void AwaitFolderRenames();

// For pid 1. True if no rebuild is under way, and then none begins until AllowFolderRenames.
bool HoldFolderRenames();
void AllowFolderRenames();

// For pid 1, before it exits. Calls off every rebuild, and gives them the same moment.
void EndFolderRenames();

}  // namespace transom::runner
