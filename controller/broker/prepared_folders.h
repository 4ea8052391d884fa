#pragma once

#include <stop_token>
#include <string>

#include "controller/broker/run_files.h"

// What a prepare stage wrote in its home and in the package caches. Every sandbox of its snapshot
// starts with a copy. Both calls block.
namespace transom {

// `stage` is quiet, and ran by `plan`. `to` is missing. Fails with kPrepareFailed if the stage
// changed an image outside its home.
absl::Status SavePreparedFolders(const RunFiles& stage, const runner::Plan& plan,
                                 const std::string& to, const std::stop_token& stop);

// Fits `plan`, which is for `files`, and fills the folders that an earlier call has not.
absl::Status RestorePreparedFolders(const Snapshot& snapshot, const RunFiles& files,
                                    runner::Plan& plan, const std::stop_token& stop);

}  // namespace transom
