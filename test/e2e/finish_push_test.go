package e2e

import (
	"strings"
	"testing"
)

// addRemote gives the project a bare origin that has its branch.
func (b workBox) addRemote() {
	b.T.Helper()
	b.sh("git init -q --bare ../remote.git; git remote add origin ../remote.git; git push -qu origin main")
}

// onRemote runs git in the bare origin.
func (b workBox) onRemote(args ...string) string {
	b.T.Helper()
	return b.Git(append([]string{"-C", b.Root + "/remote.git"}, args...)...)
}

// remoteHasNothingPrivate searches every object of the origin, whether or not a branch leads to it.
func (b workBox) remoteHasNothingPrivate() {
	b.T.Helper()
	if strings.Contains(b.onRemote("cat-file", "--batch-all-objects", "--batch"), "private") {
		b.T.Fatal("something private has reached the remote")
	}
}

// newPrivateWork is a project with an origin, and with work of every kind that the origin must not get.
func newPrivateWork(t *testing.T) workBox {
	b := newWorkRepo(t)
	b.addRemote()
	b.sh(`echo private commit > unpushed.txt; git add .; git commit -qm 'private message'; git tag -am private v1
		git config push.followTags true; echo private edit >> a.txt; echo private file > mine.txt
		echo private staged >> b.txt; git add b.txt`)
	return b
}

func TestPushPublishesOnlyTheSessionsWork(t *testing.T) {
	b := newPrivateWork(t)
	before := b.everything()
	b.session("s", "sed -i 1s/1/one/ a.txt; git add -A; git commit -qm 'Spell one'; echo new > new.txt")
	b.Run("push", "s").Exits(1).Says("would be pushed to origin/meltemi/s as 2 commits", "new.txt")
	b.same(b.onRemote("branch", "--list", "meltemi/*"), "")
	b.Run("push", "s", "--yes").Exits(0).Says("pushed s to origin/meltemi/s as 2 commits")
	b.same(b.onRemote("diff", "--numstat", "main", "meltemi/s"), "1\t1\ta.txt\n1\t0\tnew.txt")
	b.Run("push", "s", "--yes").Exits(0).Says("has all of s already")

	first := b.onRemote("rev-parse", "meltemi/s")
	b.Run("direct", "s", b.doing("echo more >> new.txt; git add -A; git commit -qm More")).Exits(0)
	b.Run("push", "s", "--yes").Exits(0).Says("as 1 commit").Omits("replaces")
	b.same(b.onRemote("rev-parse", "meltemi/s^"), first)
	b.remoteHasNothingPrivate()
	b.same(b.everything(), before)

	b.Run("land", "s", "--yes").Exits(0)
	b.same(b.sh("head -1 a.txt; tail -1 a.txt; cat new.txt"), "one\nprivate edit\nnew\nmore\n")
}

func TestPushAfterSyncReplacesOnlyWhatTheSessionPushed(t *testing.T) {
	b := newWorkRepo(t)
	b.addRemote()
	b.session("s", "echo new > new.txt; git add .; git commit -qm New")
	b.Run("push", "s", "--yes").Exits(0)
	b.sh("echo public >> b.txt; git commit -qam public; git push -q; echo private >> a.txt; git commit -qam private")
	b.Run("sync", "s").Exits(0)
	b.Run("push", "s", "--yes").Exits(0).Says("replaces what the session pushed")
	b.same(b.onRemote("log", "--format=%s", "meltemi/s"), "New\npublic\nstart")
	b.remoteHasNothingPrivate()

	b.sh(`git clone -qb meltemi/s ../remote.git ../colleague; cd ../colleague
		git commit -q --allow-empty -m Theirs; git push -q; cd ../project; git push -q; git fetch -q`)
	b.Run("sync", "s").Exits(0)
	b.Run("push", "s", "--yes").Exits(1).Says("--branch")
	b.same(b.onRemote("log", "-1", "--format=%s", "meltemi/s"), "Theirs")
	b.Run("land", "s", "--yes").Exits(0).Says("as 1 commit")
}

func TestPushMakesABranchAgainThatWasDeletedOnTheRemote(t *testing.T) {
	b := newWorkRepo(t)
	b.addRemote()
	b.session("s", "echo new > new.txt")
	b.Run("push", "s", "--yes").Exits(0)
	b.Git("push", "-q", "origin", ":meltemi/s")
	b.Run("push", "s", "--yes").Exits(0).Says("pushed s")
	b.same(b.onRemote("show", "meltemi/s:new.txt"), "new")
}

func TestASecondPushKeepsWhatALandingHasTakenOutOfTheSession(t *testing.T) {
	b := newWorkRepo(t)
	b.addRemote()
	b.session("s", "echo first > first.txt")
	b.Run("push", "s", "--yes").Exits(0)
	b.Run("land", "s", "--yes").Exits(0)
	b.Run("direct", "s", b.doing("echo second > second.txt")).Exits(0)
	b.Run("push", "s", "--yes").Exits(0)
	b.same(b.onRemote("diff", "--name-only", "main", "meltemi/s"), "first.txt\nsecond.txt")
}

func TestPushRefusesWhatItCannotDoCleanly(t *testing.T) {
	b := newPrivateWork(t)
	b.session("builds", "echo agent >> mine.txt")
	b.Run("push", "builds", "--yes").Exits(1).Says("not committed or not pushed", "mine.txt")
	b.session("s", "echo new > new.txt")
	b.Run("push", "s", "--yes", "--remote", "nowhere").Says(`no remote "nowhere"`, "origin")
	for name, says := range map[string]string{"main/x": "clash with refs/heads/main", "refs/heads/x": "plain name"} {
		b.Run("land", "s", "--yes", "--branch", name).Says(says)
	}
	b.Run("push", "s", "--yes", "--branch", "a..b").Exits(2)
	b.Run("push", "s", "--yes", "--check", "false").Exits(1).Says("the check")
	b.Run("push", "s", "--yes", "--pr").Says("--pr needs gh or glab")
	b.session("here", "true", "--here")
	b.Run("push", "here", "--yes").Exits(2).Says("works in place")
	b.same(b.onRemote("for-each-ref", "--format=%(refname)"), "refs/heads/main")
	b.remoteHasNothingPrivate()
}

func TestPushOpensAPullRequest(t *testing.T) {
	for program, want := range map[string]string{
		"gh": "pr\ncreate\n--head=topic\n--title=Add new\n--body=Because.\n--base=main\n",
		"glab": "mr\ncreate\n--yes\n--source-branch=topic\n--title=Add new\n" +
			"--description=Because.\n--target-branch=main\n",
	} {
		t.Run(program, func(t *testing.T) {
			b := newPrivateWork(t)
			b.session("s", "echo new > new.txt; git add new.txt; git commit -qm 'Add new' -m Because. new.txt")
			b.Write("../bin/"+program, "#!/bin/sh\necho not signed in >&2; exit 4\n")
			b.Run("push", "s", "--pr", "--branch", "topic", "--yes").Exits(1).Says("topic is pushed", "not signed in")

			b.Write("../bin/"+program, "#!/bin/sh\nprintf '%s\\n' \"$@\" > ../asked; echo https://forge.invalid/1\n")
			b.Run("push", "s", "--pr", "--branch", "topic").Exits(1).Says(program + " opens a pull request")
			if b.Exists("../asked") {
				t.Fatal("a preview opened a pull request")
			}
			b.Run("push", "s", "--pr", "--branch", "topic", "--yes").Exits(0).Says("https://forge.invalid/1")
			b.same(b.Read("../asked"), want)
			b.remoteHasNothingPrivate()
		})
	}
}

func TestAPullRequestThatWasNotOpenedIsAFailure(t *testing.T) {
	b := newPrivateWork(t)
	b.session("s", "echo new > new.txt")
	b.Write("../bin/gh", "#!/bin/sh\necho 'a pull request already exists: https://forge.invalid/7' >&2; exit 1\n")
	b.Run("push", "s", "--pr", "--yes").Exits(0).Says("https://forge.invalid/7")
	b.Write("../bin/gh", "#!/bin/sh\necho 'remote fork already exists' >&2; exit 1\n")
	b.Run("push", "s", "--pr", "--yes").Exits(1).Says("remote fork")
}

func TestLandOnABranchTouchesNothingElse(t *testing.T) {
	b := newWorkRepo(t)
	b.sh("echo private >> a.txt; echo private > mine.txt; git branch other")
	b.session("s", "sed -i 1s/1/one/ a.txt; git add -A; git commit -qm One")
	before := b.everything()
	b.Run("land", "s", "--branch", "topic").Exits(1).Says("would land on the branch topic")
	b.same(b.Git("branch", "--list", "topic"), "")
	b.Run("land", "s", "--branch", "other", "--yes").Exits(1).Says("already a branch other")
	b.Run("land", "s", "--branch", "topic", "--yes").Exits(0).Says("landed s on the branch topic as 1 commit")
	b.Run("direct", "s", b.doing("echo new > new.txt; git add new.txt; git commit -qm New")).Exits(0)
	b.Run("land", "s", "--branch", "topic", "--yes").Exits(0).Says("as 1 commit")
	b.same(b.Git("log", "--format=%s", "topic"), "New\nOne\nstart")
	b.same(b.Git("log", "--oneline", "-Gprivate", "topic"), "")
	b.same(b.everything(), before)
	b.same(b.changedBy("s"), "a.txt\nnew.txt")
}
