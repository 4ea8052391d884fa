#pragma once

#include <string>
#include <vector>

#include "common/layers/stamps.h"
#include "common/status.h"
#include "controller/workspace/node_copy.h"

// Filling an overlay's upper layer, the empty folder `to`, from an earlier run's quiet files.
// Sockets and FIFOs are dropped.
namespace transom {

// Copies the upper layer `from`, with its whiteouts and the attributes that mark opaque and renamed
// folders.
absl::Status CopyUpperLayer(const std::string& from, const std::string& to, CopyBounds bounds);

// Writes what turns the layers of `snapshot` into the plain copy `from`.
absl::Status CopyAsUpperLayer(const std::string& from, const PathSet& untouched,
                              const std::vector<std::string>& snapshot, const std::string& to,
                              CopyBounds bounds);

// The same, for only the paths `roots` and all beneath them.
absl::Status CopyPartsAsLayer(const std::string& from, const PathSet& roots,
                              const std::vector<std::string>& snapshot, const std::string& to,
                              CopyBounds bounds);

// Where this user's overlays keep their marks, such as "user.overlay.opaque" for "opaque".
std::string OverlayAttribute(std::string_view mark);

// Tries, in the throw-away `folder`, what an overlay does to its upper layer. Some file systems let
// the mount succeed and fail only these, in the middle of a command.
absl::Status TryUpperLayerOperations(const std::string& folder);

}  // namespace transom
