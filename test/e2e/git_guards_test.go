package e2e

import (
	"os"
	"testing"
)

// These tests are about what stands between a session's work and the user's files, history and remotes.

func TestLandNamesWhatItReplacesAndKeepsACopy(t *testing.T) {
	for name, c := range map[string]struct{ user, agent, file string }{
		"an edited line":    {"sed -i s/^5$/user/ a.txt", "sed -i s/^user$/agent/ a.txt", "a.txt"},
		"an untracked file": {"echo user > mine.txt", "echo agent > mine.txt", "mine.txt"},
		"a binary file":     {`printf 'user\0' > mine.bin`, `printf 'agent\0' > mine.bin`, "mine.bin"},
		"a deleted file":    {"echo user > mine.txt", "rm mine.txt", "mine.txt"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newWorkRepo(t)
			b.sh(c.user)
			mine := b.Read(c.file)
			b.session("s", c.agent+"; echo work > work.txt")
			named := "Replaces what you had not committed in " + c.file
			b.Run("land", "s", "--take-removals").Exits(1).Says(named)
			b.Run("land", "s", "--take-removals", "--yes").Exits(0).Says(named, "git show refs/meltemi/saved/s-")
			b.Run("prune", "--older-than", "0", "--yes").Exits(0).Says("pruned 1 session")
			b.Git("gc", "-q", "--prune=now")
			b.same(b.sh("git show $(git for-each-ref --format='%(refname)' refs/meltemi/saved):"+c.file), mine)
		})
	}
}

const refusesSecrets = "! git diff --cached | grep '^+SECRET'"

func TestHooksJudgeACommitThatTheAgentDidNotVerify(t *testing.T) {
	b := newWorkRepo(t)
	b.hook("pre-commit", refusesSecrets)
	b.session("s", "echo SECRET > key; git add key; git commit -qnm Key; "+commitsWork)
	before := b.everything() + b.gitFolder()
	b.Run("land", "s", "--yes").Exits(1).Says("a commit hook refused", "+SECRET")
	b.Run("land", "s", "--yes", "--branch", "side").Exits(1).Says("+SECRET")
	b.same(b.everything()+b.gitFolder(), before)
	b.same(b.agentSees("git log --format=%s; git status --porcelain"), "Work\nKey\nstart\n")
}

func TestASecretThatWasAddedAndRemovedNeverArrives(t *testing.T) {
	b := newWorkRepo(t)
	b.hook("pre-commit", refusesSecrets)
	b.session("s", "echo SECRET > key; git add key; git commit -qnm Key; git rm -q key; git commit -qm Oops; "+
		commitsWork)
	b.Run("land", "s", "--yes").Exits(0).Says("as 1 commit, 1 file")
	b.same(b.sh("git cat-file --batch-all-objects --batch | grep -a SECRET || cat work.txt"), "work\n")
}

func TestWhatAFormatterRewritesIsWhatLands(t *testing.T) {
	const format = "sed -i s/untidy/tidy/ $(git diff --cached --name-only); "
	const stage = "git add $(git diff --cached --name-only)"
	for name, c := range map[string]struct{ hook, agent string }{
		"the last commit": {format + stage, commitsWork + "; echo untidy > new.txt"},
		"an earlier commit": {
			format + stage,
			"echo untidy > new.txt; git add new.txt; git commit -qnm New new.txt; echo work > work.txt",
		},
		"and stages everything": {format + "git add -A", "echo work > work.txt; echo untidy > new.txt"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newWorkRepo(t)
			b.sh("echo untidy >> a.txt; echo untidy notes > mine.txt")
			head := b.Git("rev-parse", "HEAD")
			b.session("s", c.agent)
			b.hook("pre-commit", c.hook)
			b.Run("land", "s", "--yes", "--check", "grep -x tidy new.txt").Exits(0)
			b.same(b.changedSince(head), "A\tnew.txt\nA\twork.txt")
			b.same(b.sh("git show HEAD:new.txt; tail -qn1 new.txt a.txt mine.txt; git status --porcelain"),
				"tidy\ntidy\nuntidy\nuntidy notes\n M a.txt\n?? mine.txt\n")
			b.Run("worktrees").Says("No worktrees")
		})
	}
}

func TestTheMessageHookJudgesAndAmendsEveryMessage(t *testing.T) {
	b := newWorkRepo(t)
	b.session("bad", commitsWork)
	b.session("good", "for n in 1 2; do echo $n > n.txt; git add n.txt; git commit -qm \"fix: $n\"; done")
	b.hook("commit-msg", `grep -q ^fix: "$1" || { echo name the kind; exit 1; }; printf '\nSeen: yes\n' >> "$1"`)
	b.Run("land", "bad", "--yes").Exits(1).Says("name the kind")
	b.Run("land", "bad", "--yes", "-m", "fix: work").Exits(0)
	b.Run("land", "good", "--yes").Exits(0).Says("as 2 commits")
	b.same(b.Git("log", "-3", "--format=%s %b"), "fix: 2 Seen: yes\n\nfix: 1 Seen: yes\n\nfix: work Seen: yes")
}

func TestTheAgentsPushAsksWhileFilesOfTheUsersAreCarried(t *testing.T) {
	for name, c := range map[string]struct{ user, named, settle string }{
		"edited":         {"echo user >> a.txt; echo x > notes.txt", "a.txt", "git checkout -q .; rm notes.txt"},
		"untracked":      {"echo user > notes.txt", "notes.txt", "git add .; git commit -qm Notes"},
		"only staged":    {"echo user > key; git add key; rm key", "key", "git commit -qm Key; git checkout -q key"},
		"in a submodule": {"echo user > lib/notes.txt", "lib/notes.txt", "rm lib/notes.txt"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newSubmoduleRepo(t)
			b.Check(os.Remove(b.Path("../config/init.lua")))
			b.letSessionsWrite("remote")
			b.sh("git init -q --bare ../remote; git remote add origin ../remote; " + c.user)
			b.Run("session", "-a", "demo", "-n", "s", "--autonomy", "autonomous", "write work.txt work").Exits(0)
			const push = "run git push -q origin HEAD:refs/heads/work"
			b.Run("direct", "s", push).Says("files that you have not committed", c.named, "meltemi push s")
			b.same(b.Git("ls-remote", "origin"), "")

			b.sh(c.settle)
			b.Run("sync", "s").Exits(0)
			b.Run("direct", "s", push).Exits(0).Omits("not committed")
			b.same(b.sh("git ls-remote origin | cut -f2"), "refs/heads/work\n")
		})
	}
}
