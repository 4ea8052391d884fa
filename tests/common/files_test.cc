#include "common/files.h"

#include <gtest/gtest.h>

#include "tests/scratch_folder.h"

namespace transom {
namespace {

TEST(FilesTest, RemovesATreeOfAnyDepthAndModeButNotWhatItLinksTo) {
  const ScratchFolder scratch;
  scratch.Write("kept/file", "x");
  scratch.Write("tree/locked/file", "x");
  ASSERT_EQ(symlink("../kept", scratch.PathOf("tree/link").c_str()), 0);
  ASSERT_EQ(chmod(scratch.PathOf("tree/locked").c_str(), 0), 0);
  UniqueFd folder = OpenAt(AT_FDCWD, scratch.PathOf("tree"), O_PATH).value();
  for (int depth = 0; depth < 3000; ++depth) {
    ASSERT_EQ(mkdirat(folder.get(), "deep", 0700), 0);
    folder = OpenAt(folder.get(), "deep", O_PATH).value();
  }
  folder.Reset();

  EXPECT_EQ(RemoveTree(AT_FDCWD, scratch.PathOf("tree")), absl::OkStatus());
  EXPECT_NE(access(scratch.PathOf("tree").c_str(), F_OK), 0);
  EXPECT_EQ(scratch.Read("kept/file"), "x");
}

TEST(FilesTest, ReadingBeneathTakesOnlyRegularFilesReachedWithoutLinks) {
  const ScratchFolder scratch;
  scratch.Write("root/real/file", "four");
  scratch.Write("outside", "x");
  ASSERT_EQ(symlink("real", scratch.PathOf("root/link").c_str()), 0);
  ASSERT_EQ(mkfifo(scratch.PathOf("root/fifo").c_str(), 0600), 0);
  const UniqueFd root = OpenAt(AT_FDCWD, scratch.PathOf("root"), O_PATH).value();

  EXPECT_EQ(ReadFileBeneath(root.get(), "real/file", 4).value(), "four");
  EXPECT_EQ(ErrnoOf(ReadFileBeneath(root.get(), "real/file", 3).status()), EFBIG);
  EXPECT_EQ(ErrnoOf(ReadFileBeneath(root.get(), "link/file", 4).status()), ELOOP);
  EXPECT_EQ(ErrnoOf(ReadFileBeneath(root.get(), "../outside", 4).status()), EXDEV);
  EXPECT_EQ(ErrnoOf(ReadFileBeneath(root.get(), "fifo", 4).status()), EINVAL);
}

}  // namespace
}  // namespace transom
