package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// newProjectWithRelease has a branch that main has left behind, and uncommitted work on main.
func newProjectWithRelease(t *testing.T) workBox {
	b := newWorkRepo(t)
	b.sh(`git branch release; echo main > main.txt; git add .; git commit -qm main
		echo private >> a.txt; echo private > mine.txt`)
	return b
}

const isOnRelease = `test ! -e main.txt; test ! -e mine.txt; test "$(git rev-parse HEAD)" = "$(git rev-parse release)"`

func TestFromStartsAtACommitWithoutTheUsersFiles(t *testing.T) {
	b := newProjectWithRelease(t)
	b.session("s", isOnRelease+`; test -z "$(git status --porcelain)"`, "--from", "release")
	b.Run("worktrees").Says("No worktrees")
	b.Run("direct", "s", b.doing(isOnRelease+"; echo fix > fix.txt")).Exits(0).Omits("exit status")
	b.same(b.changedBy("s"), "fix.txt")
	b.Run("land", "s", "--branch", "fix", "--yes").Exits(0)
	b.same(b.Git("rev-parse", "fix^"), b.Git("rev-parse", "release"))
	b.Run("land", "s", "--yes").Exits(0).Says("1 file +1 -0")
	b.same(b.sh("cat main.txt fix.txt; git status --porcelain"), "main\nfix\n M a.txt\n?? mine.txt\n")
	b.Run("direct", "s", b.doing("test -e fix.txt; test -e main.txt")).Exits(0).Omits("exit status")
}

func TestFromAppliesToEveryAgentOfADispatch(t *testing.T) {
	b := newProjectWithRelease(t)
	b.Run("dispatch", "-a", "demo,demo", "--from", "release", "--check", isOnRelease, "write fix.txt fix").Exits(0).
		Omits("failed")
	b.same(b.sh("ls ../data/worktrees/*/*/*.txt | sed 's,.*/,,' | sort -u"), "a.txt\nb.txt\nfix.txt\n")
}

func TestFromRefusesWhatNamesNoCommit(t *testing.T) {
	b := newProjectWithRelease(t)
	for _, ref := range []string{"nowhere", "--all", "HEAD:a.txt", "release..main", "^main"} {
		b.Run("session", "-a", "demo", "--from="+ref, "say hello").Says("names no commit").Omits("hello")
		b.Run("dispatch", "-a", "demo,demo", "--from="+ref, "say hello").Says("names no commit")
	}
	b.Run("session", "-a", "demo", "--from", "release", "--here", "say hello").Exits(2).Says("--from needs a worktree")
	b.Run("dispatch", "-a", "demo", "--from", "release", "--here", "say hello").Exits(2).
		Says("--from needs a worktree")
	b.same(b.Run("sessions", "--json").Stdout, "[]\n")
}

// newThreeSessions has sessions that each pass atMostOneFlag alone. one and two fail it together.
func newThreeSessions(t *testing.T) workBox {
	b := newWorkRepo(t)
	for name, file := range map[string]string{"one": "1.flag", "two": "2.flag", "three": "3.txt"} {
		b.session(name, fmt.Sprintf("echo x > %s; git add .; git commit -qm %s", file, name))
	}
	return b
}

const atMostOneFlag = `test $(ls | grep -c flag) -le 1`

func TestLandOfSeveralChecksEachMergedResult(t *testing.T) {
	b := newThreeSessions(t)
	ran := b.letSessionsWrite("marks") + "/ran"
	b.Run("land", "two", "one", "three", "--check", "touch "+ran).Exits(1).
		Says("two would land", "three would land")
	b.same(b.sh("find .. -name ran"), "")
	var result struct {
		Sessions []struct {
			Name   string `json:"name"`
			Landed bool   `json:"landed"`
			Check  string `json:"check"`
			Error  struct {
				Kind string `json:"kind"`
			} `json:"error"`
		} `json:"sessions"`
	}
	b.Run("land", "two", "one", "three", "--check", atMostOneFlag, "--yes", "--json").Exits(1).JSON(&result)
	b.same(fmt.Sprint(result.Sessions),
		"[{two true passed {}} {one false failed {check_failed}} {three true passed {}}]")
	b.same(b.sh("git log --format=%s; git status --porcelain"), "three\ntwo\nstart\n")
	b.same(b.changedBy("one"), "1.flag")
	b.Run("land", "one", "three", "--check", atMostOneFlag, "--yes").Exits(1).Says("one is skipped", "sync one")
	b.Run("land", "one", "three", "--yes").Exits(0).Says("landed one", "three has nothing to land")
}

func TestAYesToSeveralCoversOnlyWhatWasShown(t *testing.T) {
	b := newThreeSessions(t)
	stale := b.Terminal("land", "one", "three")
	stale.Await(`Land one, three\?`)
	b.Run("direct", "three", b.doing("echo unseen > unseen.txt")).Exits(0)
	stale.Enter("y")
	stale.Await("changed since the preview")
	stale.Wait()
	b.same(b.Git("log", "--format=%s"), "start")

	// The second changes after the yes, while the first is being checked.
	three := strings.TrimSpace(b.Run("path", "three").Exits(0).Stdout)
	meeting := b.letSessionsWrite("meeting")
	waits := "cd " + meeting + "; touch checking; until test -e go; do sleep 0.05; done"
	asked := b.Terminal("land", "one", "three", "two", "--check", waits)
	asked.Await(`Land one, three, two\?`)
	asked.Enter("y")
	b.Eventually("the first check", func() bool { return b.Exists(meeting + "/checking") })
	b.Write(three+"/later.txt", "later\n")
	b.Write(meeting+"/go", "")
	asked.Await("three is skipped")
	b.same(fmt.Sprint(asked.Wait(), " ", b.Git("log", "--format=%s")), "1 two\none\nstart")
}

func TestTheResultOfLandingOneSessionIsNoList(t *testing.T) {
	b := newThreeSessions(t)
	var result map[string]any
	b.Run("land", "one", "--yes", "--json").Exits(0).JSON(&result)
	b.same(fmt.Sprint(result["name"], result["branch"], result["landed"], result["committed"], result["sessions"]),
		"onemaintrue true <nil>")
	var twice map[string]any
	b.Run("land", "two", "two", "--json").JSON(&twice)
	b.same(fmt.Sprint(twice["name"], " ", twice["confirm"]), "two Land two?")
}

func TestLuaFinishesSessions(t *testing.T) {
	b := newThreeSessions(t)
	b.addRemote()
	b.Write("../finish.lua", `local m = require("meltemi")
		local s = m.session{ agent = "demo", name = "s", from = "HEAD" }
		s:ask("write own.txt own")
		local one = m.land{ "one", yes = true }
		assert(one.landed and one.name == "one" and one.sessions == nil)
		local synced = s:sync()
		assert(synced.files[1].path == "1.flag" and #synced.conflicts == 0 and #synced.unresolved == 0)
		assert(#s:diff{ "nothing" }.files == 0 and #s:diff{ "*.txt" }.files == 1)
		assert(s:push().confirm and s:push{ yes = true, branch = "topic" }.pushed)
		assert(s:land{ branch = "local", yes = true }.new_branch)
		local both = m.land{ "two", "three", check = [[`+atMostOneFlag+`]], yes = true }.sessions
		assert(both[1].error.kind == "check_failed" and both[2].landed)
		assert(m.sync{ "two", no_agent = true }.undo)`)
	b.Run("run", "../finish.lua").Exits(0)
	b.same(b.onRemote("diff", "--name-only", "main", "topic"), "own.txt")
}

func TestRemovalsOfUncommittedWorkLandOnlyWhenAsked(t *testing.T) {
	b := newWorkRepo(t)
	b.sh("echo scratch > scratch.txt; echo edit >> a.txt")
	b.session("s", "rm scratch.txt; git checkout a.txt; echo new > new.txt")
	b.Run("land", "s").Says("left out", "scratch.txt", "--take-removals")
	b.Run("land", "s", "--take-removals", "--yes").Exits(0).Says("Replaces what you had not committed in scratch.txt")
	b.same(b.sh("ls; cat a.txt"), "a.txt\nb.txt\nnew.txt\n"+tenLines)
	b.same(b.sh("git show $(git for-each-ref --format='%(refname)' refs/meltemi):scratch.txt"), "scratch\n")
}

func TestASessionThatOnlyRemovedAnUncommittedFileCanLandThat(t *testing.T) {
	b := newWorkRepo(t)
	b.Write("scratch.txt", "scratch\n")
	b.Run("session", "-a", "demo", "-n", "s", b.doing("rm scratch.txt")).Exits(0).Says("--take-removals")
	b.Run("worktrees").Says("removals of your uncommitted work")
	b.Run("land", "s", "--yes").Exits(0).Says("--take-removals")
	b.same(b.Read("scratch.txt"), "scratch\n")
	b.Run("land", "s", "--take-removals", "--yes").Exits(0)
	b.same(b.sh("ls"), "a.txt\nb.txt\n")
	b.Run("worktrees").Says("No worktrees")
}

func TestDiffOfSomePaths(t *testing.T) {
	b := newWorkRepo(t)
	b.Write("src/keep", "")
	dir := b.session("s", "mkdir src/deep; touch top.go src/x.go src/y.md src/deep/z.go :odd")
	b.same(b.changedBy("s", "top.go", "src/deep", ":odd"), ":odd\nsrc/deep/z.go\ntop.go")
	b.same(b.changedBy("s", "*.go"), "src/deep/z.go\nsrc/x.go\ntop.go")
	b.same(b.changedBy("s", dir+"/src/y.md", b.Path("top.go")), "src/y.md\ntop.go")
	b.same(b.changedBy("s", "missing"), "")
	b.Run("diff", "s", "../elsewhere").Exits(2).Says("outside the project")
	for _, inside := range []string{b.Path("src"), dir + "/src"} {
		b.Dir = inside
		b.same(b.changedBy("s", "*.go"), "src/deep/z.go\nsrc/x.go")
		b.same(b.changedBy("s", "y.md", "../top.go"), "src/y.md\ntop.go")
		b.same(b.changedBy("s", "."), "src/deep/z.go\nsrc/x.go\nsrc/y.md")
	}
}

func TestTeardownRunsOnceWhereverAWorktreeGoes(t *testing.T) {
	for name, ending := range map[string]string{"works": "true", "fails": "echo no database; false"} {
		t.Run(name, func(t *testing.T) {
			b := newWorkRepo(t)
			b.Write("../config/config.toml", fmt.Sprintf("[project]\nteardown = %q\n",
				`test -f a.txt && git branch --show-current | cut -d- -f1 >> $MELTEMI_PROJECT/../torn; `+ending))
			b.session("lands", "echo new > new.txt")
			b.session("removed", "echo other > other.txt")
			b.session("pruned", "echo x > x.local")
			b.session("here", "true", "--here")
			for _, args := range [][]string{
				{"session", "-a", "demo", "-n", "untouched", "say hello"},
				{"land", "lands", "--yes"},
				{"worktrees", "remove", "removed", "--yes"},
				{"prune", "--older-than", "0", "--yes"},
			} {
				ran := b.Run(args...).Exits(0)
				if name == "fails" {
					ran.Says("tear-down command", "no database")
				}
			}
			b.same(b.Read("../torn"), "meltemi/untouched\nmeltemi/lands\nmeltemi/removed\nmeltemi/pruned\n")
			b.Run("worktrees").Says("No worktrees")
		})
	}
}
