package e2e

import (
	"testing"
)

const (
	// commitsInLibrary is an agent's script that commits inside the submodule, and then commits the pointer.
	commitsInLibrary = "echo agent > lib/new.txt; git -C lib add new.txt; git -C lib commit -qm Inside; " +
		"git commit -qm Pointer lib"
	// movesLibrary is a user's script that commits inside the submodule.
	movesLibrary = "echo user > lib/user.txt; git -C lib add user.txt; git -C lib commit -qm Moved"
)

// newSubmoduleRepo has the submodule lib, which is checked out, and unused, which is not. Both come from ../library.
func newSubmoduleRepo(t *testing.T) workBox {
	b := newWorkRepo(t)
	b.sh(`git config --global protocol.file.allow always; git clone -q . ../library
		git submodule -q add ../library lib; git submodule -q add "$(dirname "$PWD")/library" unused
		git commit -qm Submodules; git submodule -q deinit unused`)
	return b
}

func TestACommitInsideASubmoduleLandsWithItsPointer(t *testing.T) {
	for name, agent := range map[string]string{
		"pointer committed":  commitsInLibrary,
		"pointer left loose": commitsInLibrary + "; git reset -q HEAD~",
		"git folder moved":   "git submodule -q absorbgitdirs; " + commitsInLibrary,
	} {
		t.Run(name, func(t *testing.T) {
			b := newSubmoduleRepo(t)
			b.hook("pre-commit", "true")
			b.session("s", agent)
			b.sh("echo user >> b.txt; git commit -qam User")
			b.Run("sync", "s").Exits(0)
			b.Run("land", "s", "--yes").Exits(0).Says("as 1 commit").Omits("left out")
			b.same(b.sh("cat lib/new.txt; git status --porcelain"), "agent\n")
			b.Run("prune", "--older-than", "0", "--yes").Exits(0).Says("pruned 1 session")
			b.sh(`cd lib; git switch -q main; git reflog expire --expire=now --all; git gc -q --prune=now`)
			b.same(b.sh("git submodule -q update --no-fetch; cat lib/new.txt"), "agent\n")
		})
	}
}

func TestAPointerThatCannotTakeItsCommitAlongIsHeldBack(t *testing.T) {
	const inUnused = `git submodule -q update --init unused; git -C unused commit -q --allow-empty -m Inside
		git commit -qm Pointer unused`
	for reason, c := range map[string]struct{ before, agent, after string }{
		"its commit exists only in the session":       {agent: inUnused},
		"you no longer have it checked out":           {agent: commitsInLibrary, after: "git submodule -q deinit lib"},
		"its commits may hold your uncommitted edits": {before: "echo user >> lib/a.txt", agent: commitsInLibrary},
		"your copy of it has changes of its own":      {agent: commitsInLibrary, after: "echo user >> lib/a.txt"},
		"its commit is in neither your copy nor the session's": {
			agent: "rm -rf lib; git clone -q $(git config -f .gitmodules submodule.unused.url) lib; " +
				commitsInLibrary + "; mv lib/.git $OUTSIDE; echo \"gitdir: $OUTSIDE/.git\" > lib/.git",
		},
		"it has submodules of its own": {
			before: "git -C lib submodule -q add ../library deep; git -C lib commit -qm Deep; git commit -qam Deep",
			agent:  "test -f lib/deep/a.txt; " + commitsInLibrary,
		},
		"its own commit hooks have not judged its commits": {
			agent: commitsInLibrary,
			after: "printf '#!/bin/sh\\n' > .git/modules/lib/hooks/pre-commit; chmod +x .git/modules/lib/hooks/*",
		},
	} {
		t.Run(reason, func(t *testing.T) {
			b := newSubmoduleRepo(t)
			b.Env = append(b.Env, "OUTSIDE="+b.letSessionsWrite("outside"))
			b.sh(c.before)
			dir := b.session("s", c.agent+"; "+commitsWork)
			b.sh(c.after)
			head := b.Git("rev-parse", "HEAD")
			b.Run("land", "s", "--yes").Exits(0).Says("the new pointer of the submodule", reason)
			b.same(b.changedSince(head), "A\twork.txt")

			// The commit inside is still work that has not landed.
			b.Run("prune", "--older-than", "0", "--yes").Exits(0).Says("kept s")
			b.same(b.sh("cd "+dir+"; git submodule -q foreach git log -1 --format=%s | grep Inside"), "Inside\n")
		})
	}
}

func TestAPointerThatWasHeldBackLandsOnceItCan(t *testing.T) {
	b := newSubmoduleRepo(t)
	b.session("s", commitsInLibrary+"; "+commitsWork)
	b.sh("echo user >> lib/a.txt")
	b.Run("land", "s", "--yes").Exits(0).Says("changes of its own")
	b.sh("git -C lib checkout -q a.txt")
	b.Run("land", "s", "--yes").Exits(0).Says("as 1 commit").Omits("left out")
	b.same(b.sh("cat lib/new.txt; git status --porcelain"), "agent\n")
}

func TestAPointerToAnUnpushedCommitIsNotPushed(t *testing.T) {
	b := newSubmoduleRepo(t)
	b.sh("git init -q --bare ../remote; git remote add origin ../remote; git push -qu origin main")
	b.session("s", commitsInLibrary+"; "+commitsWork)
	b.Run("push", "s", "--yes").Exits(0).Says("its commit has not been pushed")
	b.same(b.sh("cd ../remote; git log --all --not main --format= --name-only"), "work.txt\n")
}

func TestAPointerThatTheUserMovesReachesTheSessionBySync(t *testing.T) {
	b := newSubmoduleRepo(t)
	b.session("s", commitsWork)
	b.sh(movesLibrary + "; git commit -qam Pointer")
	head := b.Git("rev-parse", "HEAD")
	b.Run("sync", "s").Exits(0)
	b.same(b.agentSees("cat lib/user.txt; git status --porcelain; git -C lib log -1 --format=%s"), "user\nMoved\n")
	b.Run("land", "s", "--yes").Exits(0).Omits("left out")
	b.same(b.changedSince(head), "A\twork.txt")
	b.Run("worktrees").Says("No worktrees")
}

func TestASubmoduleThatASyncCannotMoveDoesNotTakeThePointerBack(t *testing.T) {
	for name, c := range map[string]struct{ agent, user string }{
		"edited by the agent": {"echo agent >> lib/a.txt", movesLibrary + "; git add lib"},
		"cloned by the agent": {
			"git submodule -q update --init unused",
			`git -C ../library commit -q --allow-empty -m Moved
			git update-index --cacheinfo 160000,$(git -C ../library rev-parse HEAD),unused`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newSubmoduleRepo(t)
			b.session("s", c.agent+"; "+commitsWork)
			b.sh(c.user + "; git commit -qm Pointer")
			head := b.Git("rev-parse", "HEAD")
			b.Run("sync", "s").Exits(0)
			b.Run("land", "s", "--yes").Exits(0).Says("the session was given that commit")
			b.same(b.changedSince(head), "A\twork.txt")
		})
	}
}

func TestASubmoduleThatTheAgentAddsSurvivesASyncAndLands(t *testing.T) {
	b := newSubmoduleRepo(t)
	b.session("s", "git submodule -q add "+b.Path("../library")+" added")
	b.sh("echo user >> b.txt; git commit -qam User")
	head := b.Git("rev-parse", "HEAD")
	b.Run("sync", "s").Exits(0)
	b.Run("land", "s", "--yes").Exits(0)
	b.same(b.changedSince(head), "M\t.gitmodules\nA\tadded")
	b.same(b.sh("git submodule -q update --init added; cat added/a.txt"), tenLines)
}

func TestSubmoduleUpdateInASessionLeavesTheUserAlone(t *testing.T) {
	const update = "git submodule -q update --init"
	for name, c := range map[string]struct{ setup, agent string }{
		"by the agent": {"true", update},
		"by setup":     {update, "true"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newSubmoduleRepo(t)
			b.Write("../config/config.toml", "[project]\nsetup = '"+c.setup+"'\n")
			before := b.gitFolder()
			b.session("s", c.agent+"; cat lib/a.txt unused/a.txt > both.txt")
			b.same(b.gitFolder(), before)
			b.Run("land", "s", "--yes").Exits(0).Says("as 1 commit, 1 file +20 -0")
			b.Run("prune", "--older-than", "0", "--yes").Exits(0)
			b.same(b.sh("git status --porcelain; git -C lib status --porcelain; ls unused"), "")
		})
	}
}
