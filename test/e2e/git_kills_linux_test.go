package e2e

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// putsAside is an agent's script that leaves work in places that no diff shows.
const putsAside = "echo aside > aside.txt; git stash -qu -- aside.txt; git branch side; echo built > build.local"

// requireAsideKept checks that what putsAside left is still there.
func (b workBox) requireAsideKept() {
	b.T.Helper()
	b.same(b.agentSees("git show stash^3:aside.txt; git log -1 --format=%s side; cat build.local"),
		"aside\nstart\nbuilt\n")
}

// timeOf runs a command, and returns the span within which a kill can meet it.
func (b workBox) timeOf(args ...string) time.Duration {
	b.T.Helper()
	began := time.Now()
	b.Run(args...).Exits(0)
	return time.Since(began)
}

func TestKillsDuringSyncLoseNothing(t *testing.T) {
	b := newWorkRepo(t)
	b.Write("mine.txt", "mine\n")
	dir := b.session("s", putsAside+"; "+commitsWork+"; echo loose >> a.txt")
	work := b.Run("diff", "s").Exits(0).Stdout
	session := workBox{new(*b.Box)}
	session.Dir = dir
	moveOn := func(round int) { b.sh(rewriteAll(round) + "; git add many; git commit -qm Round") }
	moveOn(0)
	whole := b.timeOf("sync", "s")
	random := rand.New(rand.NewPCG(5, 3))
	for round := 1; round <= killsToTry(); round++ {
		moveOn(round)
		before := b.gitFolder()
		killAtRandom(b.Box, random, whole, "sync", "s")
		if round%2 == 0 { // otherwise the next command meets whatever is still running
			b.awaitQuiet()
		}
		b.same(b.Run("diff", "s").Exits(0).Stdout, work)
		b.Run("sync", "s").Exits(0)
		b.same(b.Run("diff", "s").Exits(0).Stdout, work)
		b.same(fmt.Sprint(session.wholeFiles(round)), fmt.Sprint(killedFiles))
		b.same(session.sh("git log --format=%s main..; git status --porcelain"), "Work\n M a.txt\n?? mine.txt\n")
		b.same(b.gitFolder(), before)
	}
	b.requireAsideKept()
}

func TestKillsDuringALandWithHooksAndACheckLoseNothing(t *testing.T) {
	b := newWorkRepo(t)
	b.sh("echo staged >> a.txt; git add a.txt; echo loose >> b.txt; echo mine > mine.txt")
	const usersWork = "git status --porcelain; git diff HEAD; cat mine.txt"
	mine := b.sh(usersWork)
	work := func(round int) string {
		return fmt.Sprintf("%s; git add many; git commit -qnm Many many; echo untidy %d > last.txt",
			rewriteAll(round), round)
	}
	b.session("s", putsAside+"; "+work(0))
	b.hook("pre-commit", "if grep -qs untidy last.txt; then sed -i s/untidy/tidy/ last.txt; git add last.txt; fi")
	land := []string{"land", "s", "--yes", "--check", "grep -q ^tidy last.txt && echo report > report.txt"}
	whole := b.timeOf(land...)
	random := rand.New(rand.NewPCG(5, 4))
	for round := 1; round <= killsToTry(); round++ {
		b.nextTurn(work(round))
		killAtRandom(b.Box, random, whole, land...)
		if b.wholeFiles(round-1)+b.wholeFiles(round) != killedFiles {
			t.Fatalf("kill %d left a half-written file", round)
		}
		if round%2 == 0 {
			b.awaitQuiet()
		}
		b.Run(land...).Exits(0).Omits("Nothing is committed")
		b.awaitQuiet()
		b.same(fmt.Sprint(b.wholeFiles(round), " ", b.Git("rev-list", "--count", "HEAD"), " ", b.Read("last.txt")),
			fmt.Sprintf("%d %d tidy %d\n", killedFiles, 2*round+3, round))
		b.same(b.sh(usersWork+"; git ls-files report.txt"), mine)
	}
	b.requireAsideKept()
	b.Git("fsck", "--no-dangling")
}
