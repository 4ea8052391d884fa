#include "controller/review/patch.h"

#include <gmock/gmock.h>

#include "common/git_mode.h"
#include "tests/scratch_folder.h"

namespace transom {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

class PatchTest : public testing::Test {
 protected:
  store::FileChange& Add(const std::string& path, const std::string& before,
                         const std::string& after) {
    store::FileChange& file = *change_.add_files();
    file.set_path(path);
    file.mutable_before()->set_mode(kGitFile);
    file.mutable_before()->set_sha256(blobs_.Put(before).value());
    file.mutable_after()->set_mode(kGitFile);
    file.mutable_after()->set_sha256(blobs_.Put(after).value());
    return file;
  }

  std::string Render(const store::FileChange& file, PatchStyle style = PatchStyle::kExact) {
    return RenderFilePatch(file, blobs_, style).value().text;
  }

  ScratchFolder scratch_;
  Blobs blobs_{scratch_.path()};
  store::ChangeSet change_;
};

// Stored digests cover these bytes. Both texts are what `git diff --full-index --binary` prints.
TEST_F(PatchTest, TheExactFormNeverChanges) {
  EXPECT_EQ(
      Render(Add("caf\xe9 x", "a\r\nb", "a\r\nc\n")),
      "diff --git \"a/caf\\351 x\" \"b/caf\\351 x\"\n"
      "index 0c991fcb4fe1739224d4a0df2973df2de4eef4ad..747ade9d5743dd3788aaa066f5d001577589acab "
      "100644\n"
      "--- \"a/caf\\351 x\"\t\n"
      "+++ \"b/caf\\351 x\"\t\n"
      "@@ -1,2 +1,2 @@\n"
      " a\r\n"
      "-b\n"
      "\\ No newline at end of file\n"
      "+c\n");
  EXPECT_EQ(
      Render(Add("pic", "\0\1"s, "\0\2\3"s)),
      "diff --git a/pic b/pic\n"
      "index bdc955b7b2e610ad5a72302b139a2e6cb325519a..350ed01038bfaa2fda2722ada23a75bdd971bd68 "
      "100644\n"
      "GIT binary patch\n"
      "literal 3\n"
      "KcmZQzVg>*J3IGNG\n"
      "\n"
      "literal 2\n"
      "JcmZQz1ONa700IC2\n"
      "\n");
}

TEST_F(PatchTest, AReviewerSeesAScriptThatHoldsANul) {
  const std::string script = "echo hidden\n# \0\n"s;
  EXPECT_THAT(Render(Add("a", "", script), PatchStyle::kReadable), HasSubstr("+echo hidden\n"));
  EXPECT_THAT(Render(Add("b", std::string(99, '\0'), script), PatchStyle::kReadable),
              HasSubstr("+echo hidden\n"));
  EXPECT_THAT(Render(Add("c", "", std::string(99, '\0')), PatchStyle::kReadable),
              testing::EndsWith("Binary file: 0 bytes before, 99 bytes after\n"));
}

TEST_F(PatchTest, PaddingDoesNotHideAScript) {
  for (const std::string& padding : {std::string(5000, '\0'), "\0"s + std::string(5000, '\1')}) {
    for (const std::string old_text : {"", "echo old\n"}) {
      const auto& file = Add("lib.sh", old_text, Cat(old_text, "echo hidden\n#", padding));
      EXPECT_THAT(Render(file, PatchStyle::kReadable), HasSubstr("+echo hidden\n"));
    }
  }
}

TEST_F(PatchTest, AnAlteredManifestOrBlobFailsVerification) {
  store::FileChange& file = Add("a", "old\n", "new\n");
  change_.set_patch_sha256(PatchDigest(change_, blobs_).value());
  ASSERT_EQ(VerifyChange(change_, blobs_), absl::OkStatus());

  file.set_path("b");
  EXPECT_EQ(CodeOf(VerifyChange(change_, blobs_)), ErrorCode::kStoreError);
  file.set_path("a");
  scratch_.Write(file.after().sha256(), "evil\n");
  EXPECT_EQ(CodeOf(VerifyChange(change_, blobs_)), ErrorCode::kStoreError);
}

}  // namespace
}  // namespace transom
