package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// changedBy lists the files in a session's diff, one to a line.
func (b workBox) changedBy(name string, paths ...string) string {
	b.T.Helper()
	var diff struct {
		Files []struct {
			Path string `json:"path"`
		} `json:"files"`
	}
	b.Run(append([]string{"diff", "--json", name}, paths...)...).Exits(0).JSON(&diff)
	var changed []string
	for _, file := range diff.Files {
		changed = append(changed, file.Path)
	}
	return strings.Join(changed, "\n")
}

// conflicted is a file whose name, in the prompt about conflicts, has the demo agent run resolve-conflicts.
const conflicted = "a ;; @run resolve-conflicts ;; .txt"

// newConflict is a project whose session s has changed the line that the user has since changed too.
func newConflict(t *testing.T, flags ...string) (b workBox, dir string) {
	b = newWorkRepo(t)
	b.Git("mv", "a.txt", conflicted)
	b.Git("commit", "-q", "--amend", "--no-edit")
	b.resolveWhenAsked("true")
	dir = b.session("s", "sed -i 1s/1/session/ a*; git commit -qam 'Name the session'", flags...)
	b.Run("wait", "s").Exits(0)
	b.sh("sed -i 1s/1/user/ a*; git commit -qam user")
	return b, dir
}

// resolveWhenAsked makes the demo agent answer the prompt about conflicts by running a script.
func (b workBox) resolveWhenAsked(script string) {
	b.Write("../bin/resolve-conflicts", "#!/bin/sh -e\n"+script+"\n")
}

const keepBoth = `sed -i '/^[<=>|]\{7\}/d; /^1$/d' a*`

func TestSyncBringsTheUsersCommitsAndFiles(t *testing.T) {
	for name, flags := range map[string][]string{"ended": nil, "live": {"--detach"}} {
		t.Run(name, func(t *testing.T) {
			b := newWorkRepo(t)
			b.session("s", "echo own > own.txt; git add .; git commit -qm Own; echo loose > loose.txt", flags...)
			b.Run("wait", "s").Exits(0)
			b.Run("sync", "s").Exits(0).Says("s is up to date with main")
			b.sh("echo committed >> a.txt; git commit -qam user; echo edit >> b.txt")
			before := b.everything()
			b.Run("sync", "s").Exits(0).Says("synced s with main, 2 files +2 -0")
			b.Run("sync", "s").Exits(0).Says("up to date")
			b.same(b.everything(), before)
			b.same(b.Run("exec", "s", "--", "git log --format=%s; git status --porcelain").Exits(0).Stdout,
				"Own\nuser\nstart\n M b.txt\n?? loose.txt\n")
			b.same(b.changedBy("s"), "loose.txt\nown.txt")
			b.Run("land", "s", "--yes").Exits(0).Says("as 2 commits")
			b.same(b.Git("status", "--porcelain"), "M b.txt")
		})
	}
}

func TestSyncHasTheAgentResolveAConflict(t *testing.T) {
	for state, flags := range map[string][]string{"ended": nil, "live": {"--detach"}} {
		t.Run(state, func(t *testing.T) {
			b, _ := newConflict(t, flags...)
			b.resolveWhenAsked(keepBoth)
			b.Run("land", "s", "--yes").Exits(1).Says(conflicted, "sync s")
			b.Run("sync", "s").Exits(0).Says("its agent resolved " + conflicted)
			b.Run("land", "s", "--yes").Exits(0)
			b.same(b.sh("head -3 a*; git log -1 --format=%s; git status --porcelain"),
				"user\nsession\n2\nName the session\n")
		})
	}
}

func TestSyncLeavesConflictsThatNobodyResolved(t *testing.T) {
	b, dir := newConflict(t)
	b.Run("sync", "s", "--no-agent").Exits(1).Says("has conflicts with main in "+conflicted, "revert s 2")
	b.same(b.Git("-C", dir, "status", "--porcelain"), `UU "`+conflicted+`"`)
	marked := b.Read(dir + "/" + conflicted)
	b.sh("echo later >> b.txt; git commit -qam later")
	b.Run("sync", "s", "--no-agent").Exits(1).Says(conflicted)
	b.Run("sync", "s").Exits(1).Says("has conflicts") // its agent changes nothing
	b.same(b.Read(dir+"/"+conflicted), marked)
	b.Run("land", "s", "--yes").Exits(1).Says("unresolved conflicts in "+conflicted, "sync s")

	b.Run("revert", "s", "2", "--yes").Exits(0)
	b.same(b.sh("cd "+dir+"; git status --porcelain; git log --format=%s; head -1 a*"),
		"Name the session\nstart\nsession\n")
	b.resolveWhenAsked(keepBoth + "; git add a*")
	b.Run("sync", "s").Exits(0)
	b.Run("land", "s", "--yes").Exits(0)
	b.same(b.sh("head -2 a*; tail -1 b.txt"), "user\nsession\nlater\n")
}

func TestSyncRefusesASessionInPlaceOrInATurn(t *testing.T) {
	b := newWorkRepo(t)
	b.session("here", "true", "--here")
	b.Run("sync", "here").Exits(2).Says("works in place")
	b.Run("session", "-a", "demo", "-n", "busy", "--detach", "say begun ;; sleep 1h").Exits(0)
	b.Eventually("its turn", func() bool { return strings.Contains(b.Run("sessions", "--json").Stdout, `"running"`) })
	b.Run("sync", "busy").Says("in the middle of a turn")
}

func TestConflictsAreForeseen(t *testing.T) {
	b, _ := newConflict(t)
	b.Run("worktrees").Exits(0).Says("CONFLICTS WITH", "your branch")
	b.Run("direct", "s", "say hello").Exits(0).Says("conflicts with your branch: "+conflicted, "sync s")
	b.session("one", "sed -i 1s/1/one/ b.txt")
	b.Run("session", "-a", "demo", "-n", "far", b.doing("sed -i 9s/9/far/ b.txt")).Exits(0).Omits("conflicts")
	b.Run("session", "-a", "demo", "-n", "two", b.doing("sed -i 1s/1/two/ b.txt")).Exits(0).
		Says("conflicts with one: b.txt")
	b.same(b.foreseen(), "[{far []} {one [{two [b.txt]}]} {s [{ ["+conflicted+"]}]} {two [{one [b.txt]}]}]")
	b.Run("land", "one", "--yes").Exits(0)
	b.Run("worktrees", "remove", "s", "--yes").Exits(0)
	b.same(b.foreseen(), "[{far []} {two [{ [b.txt]}]}]")
}

func TestAConflictWithTheUsersIsNotBlamedOnAnotherSession(t *testing.T) {
	b := newWorkRepo(t)
	b.session("old", "sed -i 1s/1/old/ a.txt")
	b.sh("sed -i 1s/1/user/ a.txt; git commit -qam user")
	b.session("new", "sed -i 9s/9/new/ a.txt")
	b.same(b.foreseen(), "[{new []} {old [{ [a.txt]}]}]")
}

// foreseen is each worktree's name, and those it conflicts with and where.
func (b workBox) foreseen() string {
	b.T.Helper()
	var rows []struct {
		Name      string `json:"name"`
		Conflicts []struct {
			With  string   `json:"with"`
			Paths []string `json:"paths"`
		} `json:"conflicts"`
	}
	b.Run("worktrees", "--json").Exits(0).JSON(&rows)
	return fmt.Sprint(rows)
}
