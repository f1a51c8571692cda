package e2e

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"meltemi/internal/claim"
)

// convertAll uses every session of the fixture, which converts it.
func (b workBox) convertAll() {
	b.T.Helper()
	b.Run("worktrees").Exits(0)
	for _, name := range format1Sessions {
		b.Run("checkpoints", name).Exits(0)
	}
}

// collectGarbage takes from the user's repositories every object that they do not need themselves.
func (b workBox) collectGarbage() {
	b.T.Helper()
	b.sh(`for r in . lib; do git -C $r reflog expire --expire=now --all; git -C $r gc -q --prune=now; done`)
}

func (b workBox) answersAsFormat1Did() {
	b.T.Helper()
	b.Write("../got.txt", b.answers("meltemi"))
	b.same(b.sh("diff -U8 ../answers.txt ../got.txt || true"), "")
}

// inFolderOf runs a script in a session's folder.
func (b workBox) inFolderOf(name, script string) string {
	b.T.Helper()
	return b.sh("cd ../data/worktrees/*/" + name + "-*; " + script)
}

// holdsOnlyTheUsersOwn requires that nothing of the fixture's sessions is left in the user's repository.
func (b workBox) holdsOnlyTheUsersOwn() {
	b.T.Helper()
	b.same(b.sh(`git for-each-ref --format='%(refname)' | sed 's/[0-9a-f]\{6,\}/ID/g'`),
		"refs/heads/main\nrefs/heads/meltemi/taken-ID\nrefs/heads/side\nrefs/meltemi/ID/yours-ID\n")
	b.same(b.sh("ls .git/worktrees; git -C lib worktree list | wc -l"), "review\n1\n")
	b.same(b.sh("git -C ../review status --porcelain; git fsck --no-dangling"), "")
}

func (b workBox) keepsFormat1Folders() {
	b.T.Helper()
	b.same(b.inFolderOf("loose", "git status --porcelain; git show :staged.txt; cat notes.local"),
		" M b.txt\nAM staged.txt\n?? loose.txt\nstaged\nkept\n")
	b.same(b.inFolderOf("commits", "git status --porcelain; git log -2 --format=%s"), "Second step\nFirst step\n")
	b.same(b.inFolderOf("parked", "git branch --show-current | cut -d- -f1; cat built.local"),
		"meltemi/parked\nbuilt\n")
	b.same(b.inFolderOf("switched", "git branch --show-current; git status --porcelain"), "side\n")
	b.same(b.inFolderOf("module", "git -C lib status --porcelain; cat lib/lib.txt"), " M lib.txt\nlibrary\nagent\n")
}

func TestConvertedSessionsAnswerAsBeforeAfterTheUsersGC(t *testing.T) {
	t.Parallel()
	b := newFormat1Box(t)
	before := b.everything()
	b.convertAll()
	b.same(b.everything(), before)
	b.holdsOnlyTheUsersOwn()
	b.collectGarbage()
	b.keepsFormat1Folders()
	b.same(b.sh(`git show $(git for-each-ref --format='%(refname)' refs/meltemi):a.txt`), tenLines+"private edit\n")
	b.Run("diff", "module").Says("changes inside the submodule lib")
	b.answersAsFormat1Did()
}

// format1Work is the files that each session of the fixture has changed and not landed.
var format1Work = map[string]string{
	"commits":  "commits.txt",
	"loose":    "b.txt\nloose.txt\nstaged.txt",
	"deleted":  "deleted.txt",
	"landed":   "landed.txt",
	"returned": "returned.txt",
	"switched": "switched.txt",
	"module":   "module.txt",
	"taken":    "taken.txt",
}

func TestConvertedSessionsLandOnlyTheirOwnWork(t *testing.T) {
	t.Parallel()
	b := newFormat1Box(t)
	const usersWork = "git status --porcelain; cat a.txt mine.txt here.txt"
	mine := b.sh(usersWork)
	b.convertAll()
	b.collectGarbage()
	for name, files := range format1Work {
		before := b.Git("rev-parse", "HEAD")
		b.Run("land", name, "--yes").Exits(0).Says("landed " + name + " on main")
		b.same(b.Git("diff", "--name-only", before, "HEAD"), files)
		b.same(b.sh(usersWork), mine)
	}
	b.Run("land", "parked", "overlap", "--yes").Exits(0).Omits("landed")
	b.same(b.Git("log", "--format=%s", "--", "commits.txt"), "Second step\nFirst step")
	b.same(b.Git("log", "--oneline", "-Gprivate"), "")
	b.same(b.inFolderOf("loose", "cat notes.local")+b.inFolderOf("module", "tail -1 lib/lib.txt"), "kept\nagent\n")
}

func TestConvertedSessionsPushAndBranchOnlyTheirOwnWork(t *testing.T) {
	t.Parallel()
	b := newFormat1Box(t)
	b.addRemote()
	for name, files := range format1Work {
		b.Run("push", name, "--yes").Exits(0).Says("pushed " + name)
		b.Run("land", name, "--branch", "copy-of-"+name, "--yes").Exits(0)
		for _, branch := range []string{"origin/meltemi/" + name, "copy-of-" + name} {
			b.same(b.Git("diff", "--name-only", "main..."+branch), files)
			b.same(b.Git("log", "--oneline", "-Gprivate", branch), "")
		}
	}
}

// The start commit of format 1 holds the user's uncommitted files, so an agent's own push would publish them.
func TestConvertedSessionsKnowWhichFilesOfTheUsersTheyCarry(t *testing.T) {
	t.Parallel()
	b := newFormat1Box(t)
	b.Run("revert", "removed", "2", "--yes").Exits(0)
	b.Check(os.Remove(b.Path("../config/init.lua")))
	for _, name := range []string{"commits", "switched", "deleted", "removed"} {
		b.Run("direct", name, "run git push origin HEAD").Says("mine.txt")
	}
}

func TestACheckpointOfFormat1ThatConflictsWithNewerFilesUndoesNoneOfThem(t *testing.T) {
	t.Parallel()
	b := newFormat1Box(t)
	b.Run("revert", "outdated", "2", "--yes").Exits(0)
	b.Run("diff", "outdated").Exits(0).Says("+older").Omits("newer", "landed.txt")
	b.Run("land", "outdated", "--yes").Exits(1).Says("b.txt", "sync outdated")
}

func TestConvertedSessionsGoOnAndSync(t *testing.T) {
	t.Parallel()
	b := newFormat1Box(t)
	b.sh("echo later > later.txt; git add later.txt; git commit -qm later")
	for name, files := range format1Work {
		b.Run("direct", name, b.doing("git log -1; test -f mine.txt")).Exits(0).Omits("exit status")
		b.Run("sync", name).Exits(0).Says("synced")
		b.same(b.changedBy(name), files)
		b.same(b.inFolderOf(name, "cat later.txt; git log --oneline -Gprivate"), "later\n")
	}
}

func TestPruneTakesSessionsOfFormat1OutOfTheUsersRepository(t *testing.T) {
	t.Parallel()
	b := newFormat1Box(t)
	b.Run("prune", "--older-than", "0", "--yes").Exits(0).Says("pruned 4 sessions", "kept deleted", "kept module")
	b.holdsOnlyTheUsersOwn()
}

func TestASessionThatAnOlderMeltemiHasOpenIsNotConverted(t *testing.T) {
	t.Parallel()
	b := newFormat1Box(t)
	id := strings.TrimSpace(b.sh(`basename $(grep -l '"name":"loose"' ../data/checkpoints/*) .json`))
	owner, err := claim.Take(b.Path("../data/live/loose.json"), map[string]string{
		"session": id, "name": "loose", "state": "idle", "project": b.Dir,
	})
	b.Check(err)
	for _, args := range [][]string{{"diff", "loose"}, {"land", "loose", "--yes"}, {"sync", "loose"}} {
		b.Run(args...).Says("opened by an older meltemi")
	}
	b.Run("worktrees").Exits(0).Says("loose is still open")
	b.same(b.inFolderOf("loose", "head -c 7 .git"), "gitdir:")
	owner.Release()
	b.same(b.changedBy("loose"), format1Work["loose"])
}

func TestKillsDuringConversionLoseNothing(t *testing.T) {
	t.Parallel()
	measured := newFormat1Box(t)
	began := time.Now()
	measured.Run("checkpoints", "module").Exits(0)
	whole := time.Since(began)

	b := newFormat1Box(t)
	before := b.everything()
	random := rand.New(rand.NewPCG(6, 1))
	for _, name := range format1Sessions {
		for range max(1, killsToTry()/3) {
			killAtRandom(b.Box, random, whole, "checkpoints", name)
		}
	}
	b.awaitQuiet()
	b.convertAll()
	b.same(b.everything(), before)
	b.holdsOnlyTheUsersOwn()
	asides, err := filepath.Glob(b.Path("../data/worktrees/*/*.meltemi-git"))
	b.Check(err)
	b.same(strings.Join(asides, " "), "")
	b.collectGarbage()
	b.keepsFormat1Folders()
	b.answersAsFormat1Did()
}
