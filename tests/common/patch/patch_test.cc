#include "common/patch/patch.h"

#include <gmock/gmock.h>

#include <random>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace transom {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// One file per line: its action, its paths, and each hunk's lines in braces. Or the error.
std::string Outline(std::string_view patch) {
  const auto files = ParsePatch(patch);
  if (!files.ok()) return std::string(MessageOf(files.status()));
  std::vector<std::string> outlines;
  for (const FilePatch& file : *files) {
    std::string outline =
        Cat(std::string(1, "ADUMC"[static_cast<int>(file.action)]), " ", file.path);
    if (!file.new_path.empty()) outline += Cat(">", file.new_path);
    for (const Hunk& hunk : file.hunks) {
      outline += " {";
      for (const HunkLine& line : hunk.lines) {
        outline +=
            " -+"[static_cast<int>(line.kind)] + line.text + (line.ending.empty() ? "" : "|");
      }
      outline += "}";
    }
    outlines.push_back(outline);
  }
  return absl::StrJoin(outlines, "\n");
}

constexpr std::string_view kEnvelope =
    "*** Begin Patch\n*** Add File: new file\n+a\n\n+b\n\n*** Delete File: gone\n"
    "*** Update File: old\n*** Move to: moved\n@@ class A:\n@@   def f():\n x\n\n-y\n+z\n"
    "@@\n+end\n*** End of File\n*** End Patch";

constexpr std::string_view kGitDiff =
    "diff --git a/my notes b/my notes\nnew file mode 100755\nindex 0000000..e69de29\n"
    "diff --git a/x y b/z w\nsimilarity index 100%\nrename from x y\nrename to z w\n"
    "diff --git \"a/caf\\303\\251\\t\" \"b/caf\\303\\251\\t\"\nold mode 100755\nnew mode 100644\n"
    "diff --git a/p q b/p q\ndeleted file mode 100644\n--- a/p q\t\n+++ /dev/null\n"
    "@@ -1 +0,0 @@\n-a\n\\ No newline at end of file\n";

TEST(PatchTest, ReadsAnEnvelope) {
  EXPECT_EQ(Outline(kEnvelope), "A new file {+a|+|+b|}\nD gone\nM old>moved { x| |-y|+z|} {+end|}");
  const std::vector<Hunk> hunks = ParsePatch(kEnvelope)->back().hunks;
  EXPECT_THAT(hunks[0].anchors, ElementsAre("class A:", "  def f():"));
  EXPECT_TRUE(hunks[1].at_end);
  EXPECT_THAT(*PathsInPatch(kEnvelope), ElementsAre("new file", "gone", "old", "moved"));
}

TEST(PatchTest, ReadsGitHeaders) {
  EXPECT_EQ(Outline(kGitDiff), "A my notes\nM x y>z w\nU café\t\nD p q {-a}");
  EXPECT_EQ(ParsePatch(kGitDiff)->at(0).executable, true);
  EXPECT_EQ(ParsePatch(kGitDiff)->at(2).executable, false);
}

TEST(PatchTest, APatchConvertedToCrlfReadsTheSame) {
  for (const std::string_view patch : {kEnvelope, kGitDiff}) {
    EXPECT_EQ(Outline(absl::StrReplaceAll(ToAbsl(patch), {{"\n", "\r\n"}})), Outline(patch));
  }
}

TEST(PatchTest, RemovesPrefixesButNotFolders) {
  const auto named = [](std::string_view header) { return Outline(Cat(header, "\n@@\n+x\n")); };
  EXPECT_EQ(named("--- a/a/f\n+++ b/a/f"), "U a/f {+x|}");
  EXPECT_EQ(named("--- a/f\n+++ a/f"), "U a/f {+x|}");
  EXPECT_EQ(named("--- a//w/f\n+++ b//w/f"), "U /w/f {+x|}");
  EXPECT_EQ(named("--- f.orig\t2024-01-01\n+++ f\t2024-01-02"), "U f {+x|}");
  EXPECT_EQ(named("--- a/f\n+++ b/g"), "M f>g {+x|}");
  EXPECT_EQ(named("diff --git b/f b/f\n--- /dev/null\n+++ b/f"), "A b/f {+x|}");
  EXPECT_THAT(named("--- old/f\n+++ new/f"), HasSubstr("two names"));
}

TEST(PatchTest, TheEpochMarksAMissingFile) {
  EXPECT_EQ(Outline("--- a/f\t2024-01-01\n+++ b/f\t1970-01-01 00:00:00\n@@ -1 +0,0 @@\n-x\n"),
            "D f {-x|}");
}

TEST(PatchTest, WrongCountsLoseNothing) {
  for (const char* range : {"-1,2 +1,2", "-1 +1", "-1,3 +1,3", "-7,90 +7,0", "...", ""}) {
    EXPECT_EQ(Outline(Cat("--- a/f\n+++ b/f\n@@ ", range, " @@\n a\n-b\n+c\n",
                          "--- a/g\n+++ b/g\n@@ ", range, " @@\n-d\n\n+e\n\n")),
              "U f { a|-b|+c|}\nU g {-d| |+e|}")
        << range;
  }
}

TEST(PatchTest, ChangedLinesMayLookLikeHeaders) {
  EXPECT_EQ(Outline("diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n--- a\n+++ b\n"
                    "@@ -5 +4,0 @@\n-- \n"),
            "U f {--- a|+++ b|} {-- |}");
}

TEST(PatchTest, PassesOverWrappings) {
  const std::string diff = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n";
  const std::string envelope = "*** Begin Patch\n*** Update File: f\n-a\n+b\n*** End Patch\n";
  for (const std::string& patch :
       {"```diff\n" + diff + "```\nDone.", "Subject: x\n\n- why\n---\n" + diff + "-- \n2.39\n",
        "*** Begin Patch\n" + diff + "*** End Patch", "apply_patch <<'EOF'\n" + envelope + "EOF",
        "*** Update File: f\n" + diff + "*** End Patch"}) {
    EXPECT_EQ(Outline(patch), "U f {-a|+b|}") << patch;
  }
  EXPECT_EQ(Outline(envelope + envelope), "U f {-a|+b|}\nU f {-a|+b|}");
  EXPECT_THAT(*PathsInPatch(envelope + envelope), ElementsAre("f"));
}

TEST(PatchTest, ErrorsSayWhatToChange) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "names no file"},
      {"@@ -1 +1 @@\n-a\n+b\n", "Name the file"},
      {"*** Begin Patch\n*** Add File: f\n+a\n", "*** End Patch"},
      {"*** Begin Patch\n*** Add File: f\na\n*** End Patch", "line 3"},
      {"*** Begin Patch\n*** Add File:\n+a\n*** End Patch", "no path"},
      {"*** Begin Patch\n*** Edit File: f\n*** End Patch", "*** Update File: path"},
      {"*** Begin Patch\n*** Update File: f\n@@\n a\n*** End Patch", "changes nothing"},
      {"*** Begin Patch\n*** Update File: f\n@@\na\n+b\n*** End Patch", "with a space"},
      {"--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\nc\n+d\n", "outside any hunk"},
      {"--- a/f\n+++ b/f\n@@ -1 +1,2 @@\n-a\n+b\nc\n", "with a space"},
      {"--- /dev/null\n+++ b/f\n@@\n a\n", "with '+'"},
      {"diff --git a/f b/f\nindex 1..2 100644\nBinary files a/f and b/f differ\n",
       "Binary changes"},
      {"diff --git a/f b/f\nindex 1..2 160000\n", "submodule"},
  };
  for (const auto& [patch, advice] : cases) {
    EXPECT_FALSE(PathsInPatch(patch).ok()) << patch;
    EXPECT_THAT(Outline(patch), HasSubstr(advice)) << patch;
  }
}

TEST(PatchTest, DamagedPatchesGivePathsOrAnError) {
  std::mt19937 random(7);
  for (int round = 0; round < 5000; ++round) {
    std::string patch(round % 2 == 0 ? kEnvelope : kGitDiff);
    for (int i = 0; i < 4; ++i) {
      const std::string piece = patch.substr(random() % patch.size(), random() % 12);
      patch.replace(random() % patch.size(), random() % 12, piece);
    }
    const auto paths = PathsInPatch(patch);
    if (!paths.ok()) continue;
    EXPECT_FALSE(paths->empty()) << patch;
    EXPECT_THAT(*paths, testing::Not(testing::Contains(""))) << patch;
  }
}

}  // namespace
}  // namespace transom
