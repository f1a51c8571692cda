//go:build unix

package e2e

import (
	"os"
	"testing"

	"meltemi/test/harness"
)

// These tests are about what changes a session's files from outside while its agent runs, and about what those
// files share with the user's checkout. A sandbox must make no difference to either.

// liveSession opens the session s, whose agent keeps running between turns, and returns its folder.
func (b workBox) liveSession(mode string) (dir string) {
	b.T.Helper()
	var opened struct {
		Dir string `json:"dir"`
	}
	b.Run("session", "-a", "demo", "-n", "s", "--sandbox", mode, "--detach", "--json", "say hello").Exits(0).
		JSON(&opened)
	b.Run("wait", "s").Exits(0)
	return opened.Dir
}

func TestARunningAgentKeepsItsGitThroughSyncRevertAndLand(t *testing.T) {
	bothWays(t, func(t *testing.T, mode string) {
		b := newWorkRepo(t)
		b.hook("pre-commit", "git diff --cached --check")
		dir := b.liveSession(mode)
		b.nextTurn("git branch mine; " + commitsWork)
		b.sh("echo user >> b.txt; git commit -qam User")
		b.Run("sync", "s").Exits(0)
		b.nextTurn("echo regret > regret.txt; git add .; git commit -qm Regret")
		b.Run("revert", "s", "--yes").Exits(0)
		b.Run("land", "s", "--yes", "--check", "git status && false").Exits(1)
		b.Run("land", "s", "--yes", "--check", "git status && test -f work.txt").Exits(0).Says("as 1 commit")

		const view = "git log --format=%s; git log --format=%s mine; git status --porcelain"
		b.same(b.agentSees("echo more >> work.txt; git commit -qam More; "+view), "More\nWork\nUser\nstart\nstart\n")
		b.same(b.sh("cd "+dir+"; "+view), "More\nWork\nUser\nstart\nstart\n")
		if mode != "off" {
			b.nextTurn("if mv .git moved || rm .git/commondir; then exit 1; fi")
		}
		b.Run("land", "s", "--yes").Exits(0).Says("as 1 commit")
		b.same(listing(b.Box, "s").State+" "+b.Read("work.txt"), "idle work\nmore\n")
	})
}

func TestARunningAgentGetsAnotherGitFolder(t *testing.T) {
	bothWays(t, func(t *testing.T, mode string) {
		b := newWorkRepo(t)
		dir := b.liveSession(mode)
		b.nextTurn(commitsWork)
		b.nextTurn("rm -rf .git || true")
		b.same(b.agentSees("git log --format=%s"), "Work\nstart\n")
		b.Check(os.RemoveAll(dir + "/.git"))
		b.same(b.agentSees("git log --format=%s"), "Work\nstart\n")
		if mode != "off" {
			b.nextTurn("if mv .git moved || rm .git/commondir; then exit 1; fi")
		}
	})
}

func TestASessionOpenedFromAnothersFolderWorksInItsOwn(t *testing.T) {
	bothWays(t, func(t *testing.T, mode string) {
		b := newWorkRepo(t)
		b.Write("src/keep", "")
		b.Dir = b.session("first", "echo first > first.txt") + "/src"
		b.session("s", "echo new > new.txt", "--sandbox", mode)
		b.same(b.changedBy("s"), "src/new.txt")
	})
}

func TestTheUsersOwnCommitInASessionsFolderLands(t *testing.T) {
	for name, c := range map[string]struct{ tool, prepare string }{
		"plain": {"git", ""}, "LFS": {"git-lfs", withLFS}, "git-crypt": {"git-crypt", withCrypt},
	} {
		t.Run(name, func(t *testing.T) {
			requireTool(t, c.tool)
			b := newWorkRepo(t)
			b.sh(c.prepare)
			dir := b.session("s", "echo agent > b.txt")
			b.sh("cd " + dir + "; git stash -q; git stash pop -q; echo user > a.txt; git commit -qm First a.txt")
			b.sh("cd " + dir + "; echo again > a.txt; touch -t 202001010000 a.txt; git commit -qam Second")
			b.same(b.agentSees("rm a.txt; git checkout -q a.txt; cat a.txt"), "again\n")
			b.Run("land", "s", "--yes").Exits(0).Says("as 2 commits")
			b.same(b.sh("cat a.txt b.txt; git checkout -q HEAD~; cat a.txt"), "again\nagent\nuser\n")
		})
	}
}

// Git moves the submodule's git folder into the project's for these.
func TestTheAgentCanRemoveASubmodule(t *testing.T) {
	b := newSubmoduleRepo(t)
	b.session("s", "git submodule -q deinit lib; git rm -q lib; git commit -qm Removed; test ! -e lib")
	b.Run("diff", "s").Exits(0).Says("-Subproject commit")
}

func TestAHookThatIsALinkRunsTheUsersScript(t *testing.T) {
	for name, link := range map[string]string{
		"relative":     "ln -s ../../hooks/pre-commit .git/hooks",
		"absolute":     "ln -s $PWD/hooks/pre-commit .git/hooks",
		"whole folder": "rm -r .git/hooks; ln -s $PWD/hooks .git/hooks",
	} {
		t.Run(name, func(t *testing.T) {
			b := newWorkRepo(t)
			b.Write("hooks/pre-commit", "#!/bin/sh\n"+refusesSecrets+"\n")
			b.sh("git add .; git commit -qm Hook; " + link)
			b.session("s", `echo SECRET > key; printf '#!/bin/sh\n' > hooks/pre-commit`)
			b.Run("land", "s", "--yes").Exits(1).Says("a commit hook refused", "+SECRET")
		})
	}
}

func TestWhatSetupLinksToIsThereForAgentCheckAndHook(t *testing.T) {
	bothWays(t, func(t *testing.T, mode string) {
		b := newWorkRepo(t)
		b.Write(".env.local", "key\n")
		b.Write("data.local/rows", "rows\n")
		b.Write("../beside/file", "beside\n")
		b.Write("../config/config.toml", `[project]
			setup = '''set -e; ln -s "$MELTEMI_PROJECT/.env.local" "$MELTEMI_PROJECT/data.local" .
				ln -s "$MELTEMI_PROJECT/../beside" beside.local
				cp "$(dirname "$MELTEMI_PROJECT")/beside/file" copy.local; basename "$MELTEMI_PROJECT" > name.local'''`)
		const look = "cat .env.local data.local/rows beside.local/file copy.local name.local"
		const all = "key\nrows\nbeside\nbeside\nproject\n"
		dir := b.session("s", "echo work > work.txt; "+look, "--sandbox", mode)
		b.same(b.lastOutput(), all)
		b.same(b.agentSees(look), all)
		b.same(b.sh("cd "+dir+"; "+look), all)
		b.hook("pre-commit", look)
		b.Run("land", "s", "--yes", "--check", look).Exits(0).Says("as 1 commit, 1 file")
	})
}

func TestARunningAgentFollowsALinkedFileThatTheUserReplaces(t *testing.T) {
	bothWays(t, func(t *testing.T, mode string) {
		b := newWorkRepo(t)
		b.Write("settings.local", "old\n")
		b.Write("../config/config.toml", "[project]\nsetup = 'ln -s $MELTEMI_PROJECT/settings.local .'\n")
		b.liveSession(mode)
		b.Run("direct", "s", "read settings.local").Exits(0)
		b.same(b.lastOutput(), "old\n")
		b.sh("echo new > next; mv next settings.local")
		b.same(b.agentSees("cat settings.local"), "new\n")
	})
}

func TestWhatARuleDeniesStaysHiddenBehindALinkOfSetups(t *testing.T) {
	harness.NeedSandbox(t)
	b := newWorkRepo(t)
	b.Write(".gitignore", "*.local\n*.key\n")
	b.Write("top.key", "decoy\n")
	b.Write("data.local/deep/inner.key", "decoy\n")
	b.Write("data.local/rows", "rows\n")
	b.Write("../config/permissions.toml", "[[rule]]\neffect = \"deny\"\npath = \"**/*.key\"\n")
	b.Write("../config/config.toml",
		"[project]\nsetup = 'ln -s $MELTEMI_PROJECT/top.key $MELTEMI_PROJECT/data.local .'\n")
	b.session("s", "cat top.key data.local/deep/inner.key data.local/rows 2> /dev/null || true")
	b.same(b.lastOutput(), "rows\n")
}
