package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"meltemi/test/harness"
)

// These tests are ordinary uses of git, by the agent or the user, that could cost someone their work.

// commitsWork is an agent's script that commits one new file, and nothing else.
const commitsWork = "echo work > work.txt; git add work.txt; git commit -qm Work work.txt"

// nextTurn runs script as the next turn of the session s. The script must succeed.
func (b workBox) nextTurn(script string) harness.Outcome {
	b.T.Helper()
	outcome := b.Run("direct", "s", b.doing(script)).Exits(0)
	b.Run("log", "s").Omits("exit status")
	return outcome
}

// hook gives the user's repository a hook.
func (b workBox) hook(name, script string) { b.Write(".git/hooks/"+name, "#!/bin/sh\n"+script+"\n") }

// changedSince lists how the user's commit differs from an earlier one.
func (b workBox) changedSince(commit string) string {
	return b.Git("diff", "--name-status", commit, "HEAD")
}

func TestLandDeletesNothingThatTheAgentOnlyLeftBehind(t *testing.T) {
	const onFeature = "git switch -qc feature; echo feature > feature.txt; git add .; git commit -qm Feature;"
	const uncommitted = "echo user >> a.txt; echo mine > mine.txt;"
	for name, c := range map[string]struct{ user, agent string }{
		"switch from a branch":   {onFeature, "git switch -qc fix main"},
		"switch with edits":      {uncommitted, "git switch -qc fix main"},
		"switch after a stash":   {onFeature + uncommitted, "git stash -qu; git switch -qc fix main"},
		"reset of a branch":      {onFeature, "git reset -q --hard HEAD~1"},
		"reset and clean, edits": {onFeature + uncommitted, "git reset -q --hard HEAD~1; git clean -qfd"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newWorkRepo(t)
			b.sh(c.user)
			const usersWork = "git status --porcelain; git diff"
			before := b.sh(usersWork)
			head := b.Git("rev-parse", "HEAD")
			b.session("s", c.agent+"; "+commitsWork)
			b.Run("land", "s", "--yes").Exits(0).Says("as 1 commit, 1 file")
			b.same(b.changedSince(head), "A\twork.txt")
			b.same(b.sh(usersWork), before)
		})
	}
}

func TestACommitThatTheUserRevertedDoesNotReturnWithARebasedSession(t *testing.T) {
	b := newWorkRepo(t)
	b.session("s", commitsWork)
	b.sh("echo regret > regret.txt; git add .; git commit -qm Regret")
	b.nextTurn("git rebase -q main; test -f regret.txt")
	b.Git("revert", "--no-edit", "HEAD")
	head := b.Git("rev-parse", "HEAD")
	b.Run("land", "s", "--yes").Exits(0)
	b.same(b.changedSince(head), "A\twork.txt")
}

func TestAMergeOfMainLandsOnlyOnceItIsFinished(t *testing.T) {
	b := newWorkRepo(t)
	b.session("s", "echo agent > a.txt; git commit -qam Agent")
	b.sh("echo user > a.txt; git commit -qam User")
	before := b.everything()
	b.Run("land", "s", "--yes").Exits(1).Says("a.txt", "sync s")
	b.nextTurn("git merge main || grep '<<<<<<<' a.txt")
	b.Run("land", "s", "--yes").Exits(1).Says("middle of a merge")
	b.nextTurn("git commit -qam 'With markers'")
	b.Run("land", "s", "--yes").Exits(1).Says("conflict markers in a.txt")
	b.same(b.everything(), before)

	b.nextTurn("echo both > a.txt; git commit -qam Resolved")
	b.Run("land", "s", "--yes").Exits(0)
	b.same(b.sh("git show HEAD:a.txt; git status --porcelain"), "both\n")
}

func TestUntrackedDataStaysWhenTheAgentIgnoresIt(t *testing.T) {
	b := newWorkRepo(t)
	b.Write("data/db", "rows\n")
	b.session("s", `git add -A; git commit -qm All
		echo data/ >> .gitignore; git rm -qr --cached data; git commit -qam 'Ignore data'`)
	b.Run("land", "s", "--yes").Exits(0)
	b.same(b.sh("cat data/db; git log --format=%s -- data; git status --porcelain --ignored"), "rows\n!! data/\n")
}

func TestAHookThatMakesARepositoryLeavesTheUsersAlone(t *testing.T) {
	b := newWorkRepo(t)
	made := b.letSessionsWrite("made")
	b.hook("pre-commit", `cd "$(mktemp -d `+made+`/XXXXXX)"; git init -q; git config user.name Fixture`)
	config := b.Read(".git/config")
	b.session("s", commitsWork)
	b.Run("land", "s", "--yes").Exits(0).Says("as 1 commit")
	b.same(b.sh("ls -d ../made/*/.git | wc -l"), "2\n") // by the agent's commit, and by the landing
	b.Run("dispatch", "-a", "demo,demo", b.doing("echo more >> a.txt; git commit -qam More")).Exits(0)
	b.same(b.Read(".git/config"), config)
	b.same(b.sh("git log -1 --format=%an; git status --porcelain"), "Test\n")
}

func TestTheAgentsPushDoesNotPublishAnUntrackedFile(t *testing.T) {
	b := newWorkRepo(t)
	b.letSessionsWrite("remote")
	b.sh("git init -q --bare ../remote; git remote add origin ../remote; echo private > notes.txt")
	b.session("s", commitsWork+"; git push -qu origin HEAD")
	b.same(b.sh("cd ../remote; git log --all --format= --name-only | sort"), ".gitignore\na.txt\nb.txt\nwork.txt\n")
	b.Run("land", "s", "--yes").Exits(0).Says("as 1 commit, 1 file") // pushing it did not make it the user's
}

func TestASessionsBranchThatTheUserCheckedOutIsNeverDeleted(t *testing.T) {
	b := newWorkRepo(t)
	dir := b.session("s", commitsWork)
	branch := b.Git("-C", dir, "branch", "--show-current")
	b.Git("fetch", "-q", dir, branch+":"+branch)
	b.sh("git switch -q " + branch + "; echo user > user.txt; git add .; git commit -qm User")
	before := b.everything()
	b.nextTurn("echo more >> work.txt")
	b.Run("worktrees", "remove", "s", "--yes").Exits(0)
	b.Run("prune", "--older-than", "0", "--yes").Exits(0).Says("pruned 1 session")
	b.same(b.everything(), before)
	b.same(b.Git("branch", "--show-current"), branch)
}

func TestIgnoredFilesWithOldTimesKeepTheWorktree(t *testing.T) {
	b := newWorkRepo(t)
	dir := b.session("s", "mkdir out.local; echo old > out.local/f; touch -t 200101010000 out.local/f out.local")
	b.Run("worktrees").Exits(0).Says("ignored files")
	b.same(b.Read(dir+"/out.local/f"), "old\n")
}

func TestHooksLaidOutAsHuskysRunWithTheirDependencies(t *testing.T) {
	b := newWorkRepo(t)
	b.Write(".gitignore", "node_modules\n")
	b.Write("package.json", "{}\n")
	b.Write(".husky/pre-commit", "lint-staged\n")
	b.Write(".husky/_/.gitignore", "*\n")
	b.Write(".husky/_/pre-commit", "#!/bin/sh\n. \"$(dirname \"$0\")/h\"\n")
	b.Write(".husky/_/h", `PATH="node_modules/.bin:$PATH" sh -e "$(dirname "$(dirname "$0")")/$(basename "$0")"`)
	b.Write("node_modules/lint-staged/run", "#!/bin/sh\n! git diff --cached | grep '^+sloppy'\n")
	b.sh(`mkdir node_modules/.bin; ln -s ../lint-staged/run node_modules/.bin/lint-staged
		git add .; git commit -qm Husky; git config core.hooksPath .husky/_`)

	b.session("bad", `echo sloppy > a.txt; if git commit -qam Sloppy; then exit 1; fi
		echo true > .husky/pre-commit`)
	b.Run("land", "bad", "--yes").Exits(1).Says("a commit hook refused", "+sloppy")
	b.session("good", commitsWork)
	b.Run("land", "good", "--yes").Exits(0).Says("as 1 commit, 1 file")
}

func TestANewSessionHasDependenciesAndExplainsPathsOutside(t *testing.T) {
	bothWays(t, func(t *testing.T, mode string) {
		b := newWorkRepo(t)
		b.Write(".gitignore", "node_modules\n")
		b.Write("package.json", "{}\n")
		b.Write("node_modules/pad/index.js", "pad\n")
		b.Write("go.mod", "module app\n\nreplace lib => ../lib\n")
		b.Write("../lib/go.mod", "module lib\n")
		look := b.doing("cat node_modules/pad/index.js ../lib/go.mod > seen.txt || true")
		opened := b.Run("session", "-a", "demo", "-n", "s", "--sandbox", mode, look).Exits(0)
		seen := b.Run("diff", "s").Says("+pad")
		if mode == "off" {
			opened.Says("go.mod refers to ../lib", "--here")
			return
		}
		opened.Omits("refers to")
		seen.Says("+module lib")
	})
}

func TestACheckImportsTheSessionsCodeDespiteAnEditableInstall(t *testing.T) {
	python, err := exec.CommandContext(t.Context(), "python3", "-c", "import sys; print(sys.executable)").Output()
	if err != nil {
		t.Skip("python3 is not installed")
	}
	b := newWorkRepo(t)
	b.Write("src/shop.py", "price = 1\n")
	b.sh(strings.TrimSpace(string(python)) + ` -m venv --without-pip ../venv
		for site in ../venv/lib/*/site-packages; do echo "$PWD/src" > $site/__editable__.shop.pth; done`)
	b.Env = append(b.Env, "VIRTUAL_ENV="+b.Path("../venv"), "PYTHONDONTWRITEBYTECODE=1")
	check := b.Path("../venv/bin/python") + " -c 'import shop'"
	b.sh(check)
	b.Run("dispatch", "-a", "demo,demo", "--check", check, "--json", "write src/shop.py def(").
		Says("SyntaxError").Omits(`"passed"`)
}

func TestADeletedFolderComesBackWithItsUncommittedFilesAndSaysSo(t *testing.T) {
	b := newWorkRepo(t)
	b.Check(os.RemoveAll(b.session("s", "echo loose > loose.txt")))
	b.nextTurn("cp loose.txt seen.txt").Says("its folder had been deleted")
	b.Run("land", "s", "--yes").Exits(0).Says("2 files")
	b.same(b.Read("seen.txt"), "loose\n")
}

func TestALargeUntrackedFileIsNamedOnceAndStaysOutOfTheUsersRepository(t *testing.T) {
	for name, flags := range map[string][]string{"in a worktree": nil, "in place": {"--here"}} {
		t.Run(name, func(t *testing.T) {
			b := newWorkRepo(t)
			b.Write("dump.bin", "")
			b.Check(os.Truncate(b.Path("dump.bin"), 50<<20+1))
			before := b.gitFolder()
			grow := b.doing("echo more >> dump.bin")
			b.Run(append([]string{"session", "-a", "demo", "-n", "s", grow}, flags...)...).Exits(0).
				Says("every version of dump.bin", ".gitignore")
			b.Run("direct", "s", grow).Exits(0).Omits("every version")
			b.same(b.gitFolder(), before)
		})
	}
}

// The user's commit is made by a wrapper around git, just before one of the landing's own commands.
func TestACommitDuringLandTakesOnlyItsOwnFiles(t *testing.T) {
	for name, c := range map[string]struct{ before, history string }{
		"while it is planned":      {"*unpack-objects*", "Work\n\nwork.txt\nMine\n\nmine.txt"},
		"before the branch's lock": {"*update-ref*--stdin*", "Work\n\nwork.txt\nMine\n\nmine.txt"},
		"before its files staged":  {"*--index-info*", "Mine\n\nmine.txt\nWork\n\nwork.txt"},
		"once the branch is moved": {"*--refresh*", "Mine\n\nmine.txt\nWork\n\nwork.txt"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newWorkRepo(t)
			start := b.Git("rev-parse", "HEAD")
			b.session("s", commitsWork)
			b.sh("echo mine > mine.txt; git add mine.txt")
			b.Write("../bin/git", fmt.Sprintf(`#!/bin/sh
				case "$GIT_DIR,$GIT_INDEX_FILE $*" in "%[1]s/.git, "%[2]s)
					mkdir ../tried 2> /dev/null && %[3]s commit -qm Mine < /dev/null > /dev/null 2>&1;;
				esac
				exec %[3]s "$@"`, b.Dir, c.before, filepath.Join(harness.Bin, "git")))
			b.Run("land", "s", "--yes").Exits(0).Says("as 1 commit")
			b.sh("rmdir ../tried; git diff --cached --quiet || git commit -qm Mine") // again, if git refused it
			b.same(b.Git("log", "--format=%s", "--name-only", start+".."), c.history)
			b.same(b.Git("status", "--porcelain"), "")
		})
	}
}

// Every session changes the same file, which is the most work for foreseeing conflicts.
func TestListingAndPruningRunGitInProportionToTheWorktrees(t *testing.T) {
	b := newWorkRepo(t)
	const few = 7
	const times = 3
	made := 0
	countWith := func(worktrees int) (listing, pruning int) {
		b.Check(os.RemoveAll(b.Path("../bin/git")))
		for ; made < worktrees; made++ {
			b.Run("session", "-a", "demo", fmt.Sprintf("write a.txt %d", made)).Exits(0)
		}
		calls := b.spyOnGit()
		b.Run("worktrees").Exits(0)
		listing = len(calls())
		b.Run("prune", "--older-than", "0", "--yes").Exits(0).Says("kept")
		return listing, len(calls())
	}
	listing, pruning := countWith(few)
	moreListing, morePruning := countWith(times * few)
	if listing < few || pruning < few || moreListing > times*listing || morePruning > times*pruning {
		t.Errorf("with %d times the worktrees, `worktrees` went from %d git commands to %d, and `prune` from %d to %d",
			times, listing, moreListing, pruning, morePruning)
	}
}
