#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>

#include "tests/runner/tools/tool_test.h"

namespace transom::runner {
namespace {

using testing::AllOf;
using testing::HasSubstr;

using EditingTest = ToolTest;
using BoundaryTest = ToolTest;

struct SameEdit {
  const char* before;
  const char* old_string;
  const char* new_string;
  const char* hunk;
  const char* after;
};

constexpr SameEdit kSameEdits[] = {
    {"a\r\nb\r\n", "a\nb", "a\nx\nb", " a\n+x\n b\n", "a\r\nx\r\nb\r\n"},
    {"a\r\nb\r\n", "a", "x\ny", "-a\n+x\n+y\n", "x\r\ny\r\nb\r\n"},
    {"a\r\nb\r\n", "\nb", "", " a\n-b\n", "a\r\n"},
    {"a\r\nb", "b", "b\nc", " b\n+c\n", "a\r\nb\r\nc"},
    {"a\nb\r\nc\n", "a\nb\nc", "x\ny\nc", "-a\n-b\n+x\n+y\n c\n", "x\ny\r\nc\n"},
    {"a\nb\r\nc\n", "a\nb\nc", "x\na\nb\nc", "+x\n a\n b\n c\n", "x\na\nb\r\nc\n"},
    {"a\r\nb\nc\r\n", "b\n", "b\nx\n", " b\n+x\n", "a\r\nb\nx\nc\r\n"},
    {"a\r\nb\r\n", "a\r\n", "a\n", "-a\r\n+a\n", "a\nb\r\n"},
    {"a\nb\n", "a\r\nb", "x\r\nb", "-a\r\n+x\r\n b\r\n", "x\nb\n"},
    {"\xEF\xBB\xBFk\nb\n", "k", "x\nk", "+x\n k\n", "\xEF\xBB\xBFx\nk\nb\n"},
    {"n=1\ncaf\xE9\n", "1", "2", "-n=1\n+n=2\n", "n=2\ncaf\xE9\n"},
    {"caf\xE9 1\n", "caf\\xe9 1", "caf\\xe9 \\xff", "-caf\\xe9 1\n+caf\\xe9 \\xff\n",
     "caf\xE9 \\xff\n"},
    {"\xE9\ns='\\xe9'\n", "s='\\xe9'", "t='\\xe9'", "-s='\\xe9'\n+t='\\xe9'\n",
     "\xE9\nt='\\xe9'\n"},
    {"a\nb", "a", "x", "-a\n+x\n", "x\nb"},
    {"a\nb", "b", "x", "-b\n+x\n", "a\nx"},
    {"a\nb\n\n", "a", "x", "-a\n+x\n b\n", "x\nb\n\n"},
    {"k=V;", "V", "$& $$ $' \\1", "-k=V;\n+k=$& $$ $' \\1;\n", "k=$& $$ $' \\1;"},
};

TEST_F(EditingTest, EveryWayOfEditingKeepsTheOtherBytesAndTheMode) {
  for (const SameEdit& edit : kSameEdits) {
    SCOPED_TRACE(OneLine(Cat(edit.before, " with ", edit.hunk)));
    for (int way = 0; way < 3; ++way) {
      tree_.Write("f", edit.before);
      ASSERT_EQ(chmod(tree_.PathOf("f").c_str(), 0751), 0);
      if (way == 0) {
        EXPECT_THAT(Edit("f", edit.old_string, edit.new_string), Succeeds());
      } else if (way == 1) {
        EXPECT_THAT(Envelope(Cat("*** Update File: f\n@@\n", edit.hunk)), Succeeds());
      } else {
        EXPECT_THAT(Patch(Cat("--- a/f\n+++ b/f\n@@ -1 +1 @@\n", edit.hunk)), Succeeds());
      }
      EXPECT_EQ(tree_.Read("f"), edit.after) << way;
      EXPECT_EQ(ModeOf("f"), S_IFREG | 0751);
    }
  }
}

TEST_F(EditingTest, SeveralMatchesNeedReplaceAll) {
  tree_.Write("f", "x\r\ny\nx x\n");
  EXPECT_THAT(Edit("f", "x", "a\nb"), FailsWith("3 times in f, on lines 1, 3."));
  EXPECT_EQ(Edit("f", "x", "a\nx", true), "Edited f: 3 replacements, on lines 1, 3.");
  EXPECT_EQ(tree_.Read("f"), "a\r\nx\r\ny\na\nx a\nx\n");
  tree_.Write("f", "aaa");
  EXPECT_THAT(Edit("f", "aa", "b"), FailsWith("overlap"));
}

TEST_F(EditingTest, AMissSaysWhy) {
  tree_.Write("f", "def total(items):\n\treturn sum(items)\n\nlimit = 100\n");
  EXPECT_THAT(Edit("f", "    return sum(items)", "x"),
              AllOf(FailsWith("whitespace"), HasSubstr("2\t\treturn sum(items)")));
  EXPECT_THAT(Edit("f", "4\tlimit = 100", "x"), FailsWith("line numbers"));
  EXPECT_THAT(Edit("f", "limit = 200", "x"), FailsWith("nearest text is:\n4\tlimit = 100"));
  EXPECT_THAT(Edit("f", "def total(items):\n\tpass", "x"), FailsWith("2\t\treturn"));
  EXPECT_THAT(Edit("f", "limit = 5", "limit = 100"), FailsWith("made already"));
  EXPECT_THAT(Edit("f", "zzz", "x"), FailsWith("read_file"));
  EXPECT_THAT(Edit("f", "", "x"), FailsWith("write_file"));
  EXPECT_THAT(Edit("f", "limit", "limit"), FailsWith("the same"));
  tree_.Write("f", "a\r\nb");
  EXPECT_THAT(Edit("f", "a\nb\n", "x"), FailsWith("no final newline"));
}

TEST_F(EditingTest, RefusesWhatWouldNotFitInMemory) {
  tree_.Write("f", std::string(100'000, 'x'));
  EXPECT_THAT(Edit("f", "x", std::string(1'000'000, 'y'), true), FailsWith("32 MiB"));
  ASSERT_EQ(truncate(tree_.PathOf("f").c_str(), int64_t{1} << 30), 0);
  EXPECT_THAT(Edit("f", "x", "y"), FailsWith("32 MiB"));
}

TEST_F(EditingTest, WritingMakesFoldersAndKeepsAMode) {
  EXPECT_EQ(Write("a/b/c", "x\r\n"), "Created a/b/c (3 bytes).");
  EXPECT_EQ(tree_.Read("a/b/c"), "x\r\n");
  tree_.Write("run.sh", "old", 0700);
  EXPECT_EQ(Write("run.sh", ""), "Replaced run.sh (0 bytes).");
  EXPECT_EQ(ModeOf("run.sh"), S_IFREG | 0700);
  const auto before = Contents();
  EXPECT_THAT(Write("a", "x"), FailsWith("is a folder"));
  EXPECT_THAT(Write("run.sh/x", "x"), FailsWith("not a folder"));
  EXPECT_THAT(Write("new/" + std::string(300, 'n'), "x"), FailsWith("shorter path"));
  EXPECT_EQ(Contents(), before);
}

TEST_F(EditingTest, AWriteThatFailsHalfWayChangesNothing) {
  tree_.Write("a", "1\n");
  tree_.Write("b", "2\n");
  const auto before = Contents();
  const std::string big(5000, 'x');
  rlimit saved{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &saved), 0);
  const rlimit small{.rlim_cur = 1000, .rlim_max = saved.rlim_max};
  const auto handler = signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  const std::vector<std::string> results = {
      Write("a", big), Write("new/f", big), Edit("a", "1", big),
      Envelope("*** Update File: a\n-1\n+x\n*** Update File: b\n-2\n+" + big + "\n")};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &saved), 0);
  EXPECT_EQ(signal(SIGXFSZ, handler), SIG_IGN);
  EXPECT_THAT(results, testing::Each(FailsWith("No file was changed")));
  EXPECT_EQ(Contents(), before);
}

TEST_F(EditingTest, AReadOnlyFileSystemIsNamed) {
  constexpr int kCannotMount = 77;
  const pid_t child = fork();
  if (child == 0) {
    const char* path = tree_.path().c_str();
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0 ||
        mount("none", path, "tmpfs", MS_RDONLY, nullptr) != 0) {
      _exit(kCannotMount);
    }
    _exit(Write("f", "x").find("Read-only file system. It cannot be") == std::string::npos ? 1 : 0);
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  if (WEXITSTATUS(status) == kCannotMount) GTEST_SKIP() << "needs unprivileged user namespaces";
  EXPECT_EQ(status, 0);
}

TEST_F(BoundaryTest, EditsGoThroughLinksThatStayInside) {
  tree_.Write("d/f", "1\n2\n");
  Link("relative", "d/f");
  Link("absolute", tree_.PathOf("d"));
  Link("d/back", Cat("../../", NameOf(tree_.path()), "/relative"));
  Link("dangling", "d/new");
  EXPECT_THAT(Envelope("*** Update File: relative\n 2\n+3\n*** Update File: d/f\n 3\n+4\n"),
              Succeeds());
  EXPECT_THAT(Edit("absolute/back", "1", "0"), Succeeds());
  EXPECT_THAT(Envelope(Cat("*** Update File: ", tree_.path(), "/d/f\n 4\n+5\n")), Succeeds());
  EXPECT_THAT(Write("dangling", "x"), Succeeds());
  EXPECT_EQ(tree_.Read("d/f"), "0\n2\n3\n4\n5\n");
  EXPECT_EQ(tree_.Read("d/new"), "x");
  for (const char* link : {"relative", "d/back", "dangling"}) EXPECT_TRUE(S_ISLNK(ModeOf(link)));
  EXPECT_THAT(Envelope("*** Delete File: relative\n"), Succeeds());
  EXPECT_EQ(ModeOf("relative"), 0);
  EXPECT_TRUE(S_ISREG(ModeOf("d/f")));
}

TEST_F(BoundaryTest, NoToolLeavesTheWorkspace) {
  const ScratchFolder outside;
  outside.Write("f", "canary\n");
  tree_.Write("inside", "x\n");
  const std::string sibling = Cat("../", NameOf(outside.path()));
  Link("absolute", outside.path());
  Link("relative", sibling);
  Link("file", outside.PathOf("f"));
  for (const std::string& path :
       {outside.PathOf("f"), sibling + "/f", std::string("absolute/f"), std::string("relative/f"),
        std::string("file"), std::string("..")}) {
    const std::vector<std::string> results = {
        Read(path), Write(path, "x"),     Edit(path, "canary", "x"),
        List(path), Find("canary", path), Envelope("*** Update File: " + path + "\n-canary\n+x\n")};
    EXPECT_THAT(results, testing::Each(FailsWith("outside the workspace"))) << path;
  }
  EXPECT_THAT(Envelope("*** Delete File: absolute/f\n"), FailsWith("outside"));
  EXPECT_THAT(Envelope("*** Update File: inside\n*** Move to: relative/g\n"), FailsWith("outside"));
  EXPECT_THAT(Patch(Cat("diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@\n+",
                        outside.path(), "\n\\ No newline at end of file\n",
                        "--- /dev/null\n+++ b/l/g\n@@\n+x\n")),
              FailsWith("No file was changed"));
  EXPECT_EQ(Find("canary"), "[No matches.]\n");
  EXPECT_EQ(outside.Read("f"), "canary\n");
  EXPECT_EQ(outside.Read("g"), "<missing>");
}

TEST_F(BoundaryTest, PipesAndLinkLoopsDoNotBlock) {
  ASSERT_EQ(mkfifo(tree_.PathOf(".gitignore").c_str(), 0600), 0);
  const std::string pipe = ".gitignore";
  const std::vector<std::string> results = {Read(pipe), Write(pipe, "x"), Edit(pipe, "a", "b"),
                                            Find("a", pipe),
                                            Envelope("*** Update File: .gitignore\n+x\n")};
  EXPECT_THAT(results, testing::Each(FailsWith("not a regular file")));
  EXPECT_EQ(Find("a"), "[No matches.]\n");
  Link("loop", "loop");
  EXPECT_THAT(Read("loop"), FailsWith("links"));
  EXPECT_THAT(Read(std::string("a\0b", 3)), FailsWith("NUL"));
}

}  // namespace
}  // namespace transom::runner
