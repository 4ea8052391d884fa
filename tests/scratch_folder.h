#pragma once

#include <fcntl.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <string>
#include <string_view>

#include "common/files.h"
#include "common/paths.h"

namespace transom {

// A temporary folder that is removed with this object.
class ScratchFolder {
 public:
  ScratchFolder() : path_(testing::TempDir() + "transom-test-XXXXXX") {
    EXPECT_NE(mkdtemp(path_.data()), nullptr);
    path_ = RealPath(path_).value();
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { RemoveTree(AT_FDCWD, path_).IgnoreError(); }

  const std::string& path() const { return path_; }
  std::string PathOf(std::string_view name) const { return JoinPath(path_, name); }

  void Write(std::string_view name, std::string_view content, mode_t mode = 0644) const {
    const std::string file = PathOf(name);
    ASSERT_EQ(MakeFolders(std::string(ParentOf(file)), 0755), absl::OkStatus());
    ASSERT_EQ(WriteFileAt(AT_FDCWD, file, content, mode), absl::OkStatus());
  }

  // "<missing>" if it cannot be read.
  std::string Read(std::string_view name) const {
    return ReadFileAt(AT_FDCWD, PathOf(name), SIZE_MAX).value_or("<missing>");
  }

 private:
  std::string path_;
};

}  // namespace transom
