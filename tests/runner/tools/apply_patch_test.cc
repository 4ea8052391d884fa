#include <random>

#include "tests/common/gitignore/scratch_git.h"
#include "tests/runner/tools/tool_test.h"

namespace transom::runner {
namespace {

using testing::HasSubstr;

class ApplyPatchTest : public ToolTest {
 protected:
  // The file after the hunks, or the error.
  std::string Updated(const std::string& content, const std::string& hunks) {
    tree_.Write("f", content);
    result_ = Envelope("*** Update File: f\n" + hunks);
    return result_.starts_with("error: ") ? result_ : tree_.Read("f");
  }

  std::string result_;
};

TEST_F(ApplyPatchTest, AddsDeletesMovesAndRewrites) {
  tree_.Write("gone", "x");
  tree_.Write("old", "a\n", 0700);
  tree_.Write("run", "a\n", 0700);
  EXPECT_EQ(Envelope("*** Add File: d/new\n+n\n*** Delete File: gone\n"
                     "*** Update File: old\n*** Move to: e/moved\n-a\n+b\n"
                     "*** Delete File: run\n*** Add File: run\n+c\n"),
            "Added d/new.\nDeleted gone.\nMoved old to e/moved.\nDeleted run.\nAdded run.\n");
  const auto contents = Contents();
  EXPECT_EQ(contents.size(), 5);
  EXPECT_THAT(contents.at("d/new"), testing::Pair(S_IFREG | 0644, "n\n"));
  EXPECT_THAT(contents.at("e/moved"), testing::Pair(S_IFREG | 0700, "b\n"));
  EXPECT_THAT(contents.at("run"), testing::Pair(S_IFREG | 0700, "c\n"));
}

TEST_F(ApplyPatchTest, OneBadFileLeavesAllAlone) {
  for (const char* name : {"a", "b", "c/d/e", "z/kept"}) tree_.Write(name, "1\n");
  const auto before = Contents();
  const std::string good =
      "*** Update File: a\n-1\n+2\n*** Delete File: c/d/e\n*** Add File: c\n+x\n"
      "*** Add File: n/e/w\n+x\n";
  // The last two fail only once the others are in place.
  for (const char* bad :
       {"*** Update File: b\n-9\n+2\n", "*** Delete File: missing\n", "*** Delete File: z\n",
        "*** Add File: b\n+x\n", "*** Add File: .\n+x\n", "*** Update File: b\n*** Move to: a\n",
        "*** Add File: z\n+x\n", "*** Add File: z/kept/x\n+x\n"}) {
    EXPECT_THAT(Envelope(good + bad), FailsWith("No file was changed")) << bad;
    EXPECT_EQ(Contents(), before) << bad;
  }
  EXPECT_THAT(Envelope(good), Succeeds());
}

TEST_F(ApplyPatchTest, AnchorsAndTheEndOfFileChooseAmongMatches) {
  const std::string two = "def f():\n  x\ndef g():\n  x\n";
  EXPECT_EQ(Updated(two, "@@ def g():\n-  x\n+  y\n"), "def f():\n  x\ndef g():\n  y\n");
  EXPECT_EQ(Updated(two, "@@ def g\n def g():\n+  y\n"), "def f():\n  x\ndef g():\n  y\n  x\n");
  EXPECT_EQ(Updated(two, "@@ def f():\n+  y\n"), "def f():\n  y\n  x\ndef g():\n  x\n");
  EXPECT_EQ(Updated(two, "-  x\n+  y\n*** End of File\n"), "def f():\n  x\ndef g():\n  y\n");
  EXPECT_EQ(Updated("A\nm\nx\nB\nm\nx\n", "@@ B\n@@ m\n-x\n"), "A\nm\nx\nB\nm\n");
  EXPECT_THAT(Updated(two, "@@ def h():\n-  x\n"), FailsWith("def h():"));
  EXPECT_THAT(Updated("x\ndef g():\n", "@@ def g():\n-x\n"), FailsWith("no place after"));
  EXPECT_EQ(Updated(two, "-  x\n"), "def f():\ndef g():\n  x\n");
  EXPECT_THAT(result_, HasSubstr("several places; check it at line 2"));
}

TEST_F(ApplyPatchTest, HunksMayOverlapOrComeOutOfOrder) {
  EXPECT_EQ(Updated("a\nb\nc\n", "-a\n+x\n b\n@@\n b\n-c\n+y\n"), "x\nb\ny\n");
  EXPECT_EQ(Updated("a\nb\nc\n", "-c\n+y\n@@\n-a\n+x\n"), "x\nb\ny\n");
  EXPECT_EQ(Updated("a\r\n", "+z\n"), "a\r\nz\r\n");
}

TEST_F(ApplyPatchTest, LooseMatchesKeepTheFilesOwnContext) {
  EXPECT_EQ(Updated("\ta \n“q” – r\nb\n", "   a\n \"q\" - r\n-b\n+c\n"), "\ta \n“q” – r\nc\n");
  EXPECT_THAT(result_, HasSubstr("whitespace or punctuation"));
  EXPECT_EQ(Updated(" a\na\n", "-a\n+b\n"), " a\nb\n");
  EXPECT_THAT(Updated("value = 1\n", "-value = 2\n+x\n"), FailsWith("1\tvalue = 1"));
}

TEST_F(ApplyPatchTest, WrongLineNumbersPickTheNearestMatch) {
  tree_.Write("f", "x\n1\n2\n3\n4\nx\n5\n");
  EXPECT_THAT(Patch("--- a/f\n+++ b/f\n@@ -5,7 +5,9 @@\n-x\n+y\n@@ -900 +900 @@\n-5\n"),
              Succeeds());
  EXPECT_EQ(tree_.Read("f"), "x\n1\n2\n3\n4\ny\n");
}

TEST_F(ApplyPatchTest, ADiffDeletesOnlyWhatItShowsOrNamesOutright) {
  EXPECT_THAT(Patch("--- a/f\n+++ b/f\n@@ -0,0 +1,2 @@\n+a\n+b\n"), Succeeds());
  EXPECT_THAT(Patch("--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n"), FailsWith("more lines"));
  EXPECT_EQ(Patch("--- a/f\n+++ /dev/null\n"), "Deleted f.\n");
}

TEST_F(ApplyPatchTest, AFolderMayReplaceALinkToOne) {
  tree_.Write("real/f", "old\n");
  Link("l", "real");
  EXPECT_THAT(Envelope("*** Delete File: l\n*** Add File: l/f\n+new\n"), Succeeds());
  EXPECT_EQ(tree_.Read("l/f"), "new\n");
  EXPECT_EQ(tree_.Read("real/f"), "old\n");
}

class GitDiffTest : public ToolTest {
 protected:
  struct File {
    std::vector<std::string> lines;
    mode_t mode = 0644;
    bool has_mark = false;
    bool open_end = false;
  };
  using Files = std::map<std::string, File>;

  std::string Pick(const std::vector<std::string>& choices) {
    return choices[random_() % choices.size()];
  }
  bool OneIn(unsigned count) { return random_() % count == 0; }

  std::string RandomLine() {
    return Pick({"a", "a", "b", "", " ", "\tx", "-- c", "++ c", "- ", "@@ -1 +1 @@", "\\ d",
                 "caf\xE9", "é", "*** End Patch", "diff --git a/x b/x", "x\ry",
                 Cat("line ", random_() % 99)}) +
           Pick({"\n", "\n", "\r\n"});
  }

  std::string RandomName() {
    return Pick({"", "", "a/", "b/", "d/", "d/e/"}) +
           Pick({"d", "e", "f", "g.c", "my notes", "x b/y", "café", "q\"\\", "t\tn\n", "end "});
  }

  // Nothing is added where a file and a folder would share a name.
  void Put(Files& files, const std::string& name, const File& file) {
    for (const auto& [other, unused] : files) {
      if (IsWithin(other, name) || IsWithin(name, other)) return;
    }
    files[name] = file;
  }

  File Changed(File file) {
    for (size_t edits = random_() % 5; edits > 0; --edits) {
      const auto place = file.lines.begin() + static_cast<int>(random_() % (file.lines.size() + 1));
      if (place != file.lines.end() && OneIn(2)) {
        file.lines.erase(place);
      } else {
        file.lines.insert(place, RandomLine());
      }
    }
    if (OneIn(6)) file.mode ^= 0111;
    if (OneIn(6)) file.open_end = !file.open_end;
    if (OneIn(8)) file.has_mark = !file.has_mark;
    return file;
  }

  File RandomFile() {
    File file;
    for (size_t count = OneIn(5) ? 0 : random_() % 40; count > 0; --count) {
      file.lines.push_back(RandomLine());
    }
    return Changed(file);
  }

  void Lay(const std::string& folder, const Files& files) {
    ASSERT_EQ(RemoveTree(AT_FDCWD, tree_.PathOf(folder)), absl::OkStatus());
    for (const auto& [name, file] : files) {
      std::string content = file.has_mark ? "\xEF\xBB\xBF" : "";
      for (const std::string& line : file.lines) content += line;
      if (file.open_end && content.ends_with('\n')) content.pop_back();
      tree_.Write(JoinPath(folder, name), content);
      ASSERT_EQ(chmod(tree_.PathOf(JoinPath(folder, name)).c_str(), file.mode), 0);
    }
  }

  auto FilesOnly() const {
    auto contents = Contents();
    std::erase_if(contents, [](const auto& row) { return S_ISDIR(row.second.first); });
    return contents;
  }

  std::mt19937 random_{31};
};

TEST_F(GitDiffTest, RandomChangesApplyExactly) {
  RunGit(tree_, "init -q");
  for (int round = 0; round < 100; ++round) {
    Files before;
    Files after;
    for (int i = 0; i < 10; ++i) Put(before, RandomName(), RandomFile());
    for (const auto& [name, file] : before) {
      if (!OneIn(3)) Put(after, name, Changed(file));
      if (OneIn(3)) Put(after, RandomName(), OneIn(2) ? Changed(file) : RandomFile());
    }
    Lay("w", before);
    RunGit(tree_, "add -A");
    const std::string base = RunGit(tree_, "write-tree").substr(0, 40);
    Lay("w", after);
    RunGit(tree_, "add -A");
    const auto expected = FilesOnly();
    const std::string patch =
        RunGit(tree_, Cat("diff --cached ", Pick({"-M", "-C", "--no-renames"}), " ",
                          Pick({"-U1", "-U3", "-U3 --no-prefix"}), " ", base));
    Lay("w", before);
    ASSERT_THAT(Patch(patch), Succeeds()) << patch;
    ASSERT_EQ(FilesOnly(), expected) << patch;
  }
}

TEST_F(GitDiffTest, ChangesOfLinksApplyExactly) {
  RunGit(tree_, "init -q");
  const auto lay_before = [this] {
    tree_.Write("w/to_link", "text\n");
    for (const char* name : {"w/changed", "w/gone", "w/moved", "w/to_file"}) {
      Link(name, Cat(name, "1"));
    }
  };
  lay_before();
  RunGit(tree_, "add -A");
  const std::string base = RunGit(tree_, "write-tree").substr(0, 40);
  Lay("w", {{"to_file", {.lines = {"words\n"}}}});
  Link("w/changed", "other");
  Link("w/renamed", "w/moved1");
  Link("w/to_link", "to_file");
  RunGit(tree_, "add -A");
  const auto expected = FilesOnly();
  Lay("w", {});
  lay_before();
  ASSERT_THAT(Patch(RunGit(tree_, "diff --cached -M " + base)), Succeeds());
  EXPECT_EQ(FilesOnly(), expected);
}

}  // namespace
}  // namespace transom::runner
