#include "controller/workspace/change_builder.h"

#include <gtest/gtest.h>

#include "common/git_mode.h"
#include "tests/scratch_folder.h"

namespace transom {
namespace {

// The exporter reads hostile files, so it may have been made to lie.
class ChangeBuilderTest : public testing::Test {
 protected:
  ChangeBuilderTest()
      : taken_(Prepare()), builder_(&taken_.snapshot, taken_.brief.facts, blobs_, 100) {}

  TakenSnapshot Prepare() {
    source_.Write("file", "old");
    source_.Write(".env", "K=1");
    source_.Write(".ssh/key", "k");
    return TakeSnapshot(store_.path(), {.workspace = source_.path()}).value();
  }

  absl::Status Claim(const std::string& path, uint32_t mode, const std::string& content) {
    runner::ChangedPath changed;
    changed.set_path(path);
    changed.set_mode(mode);
    return builder_.AddChanged(changed, content);
  }

  ScratchFolder source_;
  ScratchFolder store_;
  Blobs blobs_{store_.PathOf("blobs")};
  TakenSnapshot taken_;
  ChangeBuilder builder_;
};

TEST_F(ChangeBuilderTest, TakesTheOldVersionFromTheSnapshot) {
  ASSERT_EQ(Claim("file", kGitFile, "new"), absl::OkStatus());
  const store::FileChange file = builder_.Finish().value().files(0);
  EXPECT_EQ(blobs_.Get(file.before().sha256()).value(), "old");
  EXPECT_EQ(blobs_.Get(file.after().sha256()).value(), "new");
}

TEST_F(ChangeBuilderTest, DropsClaimsThatChangeNothing) {
  ASSERT_EQ(Claim("file", kGitFile, "old"), absl::OkStatus());
  ASSERT_EQ(Claim("never-there", 0, ""), absl::OkStatus());
  EXPECT_EQ(builder_.Finish().value().files_size(), 0);
}

TEST_F(ChangeBuilderTest, RefusesPathsOutsideTheTreeInGitOrWithheld) {
  for (const char* path :
       {"../x", "/x", ".git/hooks/x", "a/.GIT/x", ".env", ".ssh/authorized_keys"}) {
    EXPECT_EQ(CodeOf(Claim(path, kGitFile, "x")), ErrorCode::kRunnerFailed) << path;
  }
}

TEST_F(ChangeBuilderTest, RefusesOddModesEmptyLinksAndRepeats) {
  EXPECT_FALSE(Claim("a", 0104755, "x").ok());
  EXPECT_FALSE(Claim("a", kGitLink, "").ok());
  EXPECT_TRUE(Claim("a", kGitFile, "x").ok());
  EXPECT_FALSE(Claim("a", kGitFile, "y").ok());
}

TEST_F(ChangeBuilderTest, RefusesAFileBeneathItsOwnLink) {
  ASSERT_EQ(Claim("link", kGitLink, "/elsewhere"), absl::OkStatus());
  ASSERT_EQ(Claim("link/file", kGitFile, "x"), absl::OkStatus());
  EXPECT_EQ(CodeOf(builder_.Finish().status()), ErrorCode::kRunnerFailed);
}

}  // namespace
}  // namespace transom
