#pragma once

#include <string>

#include "common/unique_fd.h"
#include "transom/runner/link.pb.h"

namespace transom {

// What a run's exporter is told of the source tree. The tracked paths are kept apart: they grow
// with the tree, and runs of one snapshot share them.
struct ExporterBrief {
  runner::ExportFacts facts;
  // With facts.has_tracked_file, one of these: a new list, or an earlier run's file.
  std::string tracked;
  UniqueFd tracked_file;
};

}  // namespace transom
