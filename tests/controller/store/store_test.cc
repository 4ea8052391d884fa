#include "controller/store/store.h"

#include <gmock/gmock.h>
#include <sys/wait.h>

#include "controller/store/formats.h"
#include "controller/store/run_terms.h"
#include "controller/store/state_folder.h"
#include "tests/scratch_folder.h"

namespace transom {
namespace {

using testing::HasSubstr;

class StoreTest : public testing::Test {
 protected:
  absl::StatusOr<Store> Open() {
    return Store::Open(OpenStateFolder({{"TRANSOM_HOME", scratch_.path()}}).value());
  }

  static void Save(const Store& store, const std::string& id, const std::string& workspace) {
    store::Run run;
    run.set_id(id);
    run.set_workspace(workspace);
    ASSERT_EQ(store.Save(run), absl::OkStatus());
  }

  // By the released schema, with one run and one message.
  Database MakeFormatOne() {
    scratch_.Write("store.db", "");
    Database database = Database::Open(scratch_.PathOf("store.db")).value();
    for (const char* sql :
         {"PRAGMA journal_mode = WAL",
          "CREATE TABLE runs (sequence INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE, workspace "
          "BLOB NOT NULL, status BLOB NOT NULL, snapshot BLOB NOT NULL, record BLOB NOT NULL)",
          "CREATE INDEX runs_by_workspace ON runs (workspace)",
          "CREATE INDEX runs_by_status ON runs (status)",
          "CREATE INDEX runs_by_snapshot ON runs (snapshot)",
          "CREATE TABLE parts (sequence INTEGER PRIMARY KEY, run BLOB NOT NULL, "
          "kind BLOB NOT NULL, body BLOB NOT NULL)",
          "CREATE INDEX parts_by_run ON parts (run, kind)", "PRAGMA user_version = 1"}) {
      EXPECT_EQ(database.Execute(sql), absl::OkStatus());
    }
    EXPECT_EQ(database.Execute("INSERT INTO runs VALUES (1, ?, ?, ?, ?, ?)",
                               {"old", "/w", "completed", "s/1", "\x0a\x03old"}),
              absl::OkStatus());
    EXPECT_EQ(database.Execute("INSERT INTO parts VALUES (1, ?, ?, ?)", {"old", "message", "{}"}),
              absl::OkStatus());
    return database;
  }

  ScratchFolder scratch_;
};

TEST_F(StoreTest, FindsARunByUniquePrefixOrAsTheWorkspacesLast) {
  const Store store = Open().value();
  Save(store, "ab111111", "/w");
  Save(store, "ab222222", "/w");
  Save(store, "cd333333", "/other");
  Save(store, "ab111111", "/w");

  EXPECT_EQ(store.Find("AB1", "").value().id(), "ab111111");
  EXPECT_EQ(store.Find("last", "/w").value().id(), "ab222222");
  EXPECT_EQ(CodeOf(store.Find("ab", "").status()), ErrorCode::kUsage);
  for (const char* name : {"", "%", "a_", "x"}) {
    EXPECT_EQ(CodeOf(store.Find(name, "").status()), ErrorCode::kNotFound) << name;
  }
}

TEST_F(StoreTest, FormatOneOpensWholeInSeveralProcessesAtOnce) {
  MakeFormatOne();
  std::vector<pid_t> children(6);
  for (pid_t& child : children) {
    child = fork();
    if (child == 0) _exit(Open().ok() ? 0 : 1);
  }
  for (const pid_t child : children) {
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  const Store store = Open().value();
  EXPECT_EQ(store.database().QueryInteger("PRAGMA user_version").value(), kStoreFormat);
  EXPECT_EQ(store.Find("last", "/w").value().id(), "old");
  EXPECT_THAT(store.Parts("old", Store::Part::kMessage).value(), testing::ElementsAre("{}"));
  EXPECT_TRUE(store.NeedsSnapshot("s/1").value());
  EXPECT_EQ(LoadTerms(store, "old").value().keep, absl::InfiniteDuration());
}

TEST_F(StoreTest, AMigrationThatFailsChangesNothing) {
  const Database database = MakeFormatOne();
  ASSERT_EQ(database.Execute("CREATE TABLE terms_by_expiry (in_the_way)"), absl::OkStatus());
  EXPECT_EQ(CodeOf(Open().status()), ErrorCode::kStoreError);
  EXPECT_EQ(database.QueryInteger("PRAGMA user_version").value(), 1);
  ASSERT_EQ(database.Execute("DROP TABLE terms_by_expiry"), absl::OkStatus());
  EXPECT_EQ(Open().status(), absl::OkStatus());
}

TEST_F(StoreTest, RefusesALaterFormat) {
  ASSERT_EQ(Open().status(), absl::OkStatus());
  ASSERT_EQ(Database::Open(scratch_.PathOf("store.db"))->Execute("PRAGMA user_version = 999"),
            absl::OkStatus());
  EXPECT_THAT(std::string(Open().status().message()), HasSubstr("Upgrade Transom"));
}

TEST_F(StoreTest, LeavesAFileThatIsNotAStoreAsItIs) {
  const std::string junk(4096, 'x');
  scratch_.Write("store.db", junk);
  EXPECT_THAT(std::string(Open().status().message()), HasSubstr("TRANSOM_HOME"));
  EXPECT_EQ(scratch_.Read("store.db"), junk);
}

}  // namespace
}  // namespace transom
