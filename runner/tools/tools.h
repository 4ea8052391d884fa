#pragma once

#include <string>

#include "common/status.h"
#include "runner/tools/tree.h"
#include "transom/runner/tools.pb.h"

// One function for each tool. Each gives the result's text, or an error whose message is that text.
namespace transom::runner {

absl::StatusOr<std::string> RunReadFile(const Tree& tree, const ReadFile& call,
                                        size_t output_limit);
absl::StatusOr<std::string> RunWriteFile(const Tree& tree, const WriteFile& call);
absl::StatusOr<std::string> RunEditFile(const Tree& tree, const EditFile& call);
absl::StatusOr<std::string> RunApplyPatch(const Tree& tree, const ApplyPatch& call);
absl::StatusOr<std::string> RunListFiles(const Tree& tree, const ListFiles& call,
                                         size_t output_limit);
absl::StatusOr<std::string> RunSearch(const Tree& tree, const Search& call, size_t output_limit,
                                      size_t threads);

}  // namespace transom::runner
