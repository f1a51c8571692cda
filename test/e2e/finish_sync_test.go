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

// newConflict is a project whose session s has changed the line that the user has since changed too.
func newConflict(t *testing.T) (b workBox, dir string) {
	b = newWorkRepo(t)
	dir = b.session("s", "sed -i 1s/1/session/ a.txt; git commit -qam 'Name the session'")
	b.sh("sed -i 1s/1/user/ a.txt; git commit -qam user")
	return b, dir
}

// resolveWhenAsked makes the demo agent answer the prompt about conflicts by running a script.
func (b workBox) resolveWhenAsked(script string) {
	b.Write("../config/init.lua", b.Read("../config/init.lua")+fmt.Sprintf(`
		require("meltemi").on("prompt", function(event)
			if event.prompt:find("Resolve the merge conflicts", 1, true) and event.prompt:find("a.txt", 1, true) then
				return %q
			end
		end)`, b.doing(script)))
}

const keepBoth = `sed -i '/^[<=>|]\{7\}/d; /^1$/d' a.txt`

func TestSyncBringsTheUsersCommitsAndFiles(t *testing.T) {
	for name, flags := range map[string][]string{"ended": nil, "live": {"--detach"}} {
		t.Run(name, func(t *testing.T) {
			b := newWorkRepo(t)
			b.Run(append([]string{"session", "-a", "demo", "-n", "s",
				b.doing("echo own > own.txt; git add .; git commit -qm Own; echo loose > loose.txt")}, flags...)...).Exits(0)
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
	for _, state := range []string{"ended", "live"} {
		t.Run(state, func(t *testing.T) {
			b, _ := newConflict(t)
			b.resolveWhenAsked(keepBoth)
			if state == "live" {
				b.Run("resume", "s", "--detach").Exits(0)
			}
			b.Run("land", "s", "--yes").Exits(1).Says("a.txt", "sync s")
			b.Run("sync", "s").Exits(0).Says("its agent resolved a.txt")
			b.Run("land", "s", "--yes").Exits(0)
			b.same(b.sh("head -3 a.txt; git log -1 --format=%s; git status --porcelain"),
				"user\nsession\n2\nName the session\n")
		})
	}
}

func TestSyncLeavesConflictsThatNobodyResolved(t *testing.T) {
	b, dir := newConflict(t)
	b.Run("sync", "s", "--no-agent").Exits(1).Says("has conflicts with main in a.txt", "revert s 2")
	b.same(b.Git("-C", dir, "status", "--porcelain"), "UU a.txt")
	marked := b.Read(dir + "/a.txt")
	b.sh("echo later >> b.txt; git commit -qam later")
	b.Run("sync", "s", "--no-agent").Exits(1).Says("a.txt")
	b.Run("sync", "s").Exits(1).Says("has conflicts") // the demo agent only talks
	b.same(b.Read(dir+"/a.txt"), marked)
	b.Run("land", "s", "--yes").Exits(1).Says("unresolved conflicts in a.txt", "sync s")

	b.Run("revert", "s", "2", "--yes").Exits(0)
	b.same(b.sh("cd "+dir+"; git status --porcelain; git log --format=%s; head -1 a.txt"),
		"Name the session\nstart\nsession\n")
	b.resolveWhenAsked(keepBoth + "; git add a.txt")
	b.Run("sync", "s").Exits(0)
	b.Run("land", "s", "--yes").Exits(0)
	b.same(b.sh("head -2 a.txt; tail -1 b.txt"), "user\nsession\nlater\n")
}

func TestSyncRefusesASessionInPlaceOrInATurn(t *testing.T) {
	b := newWorkRepo(t)
	b.session("here", "true", "--here")
	b.Run("sync", "here").Exits(2).Says("works in place")
	b.Run("session", "-a", "demo", "-n", "busy", "--detach", "say begun ;; sleep 1h").Exits(0)
	b.Eventually("its turn", func() bool { return strings.Contains(b.Run("sessions").Stdout, "working") })
	b.Run("sync", "busy").Says("in the middle of a turn")
}

func TestConflictsAreForeseen(t *testing.T) {
	b, _ := newConflict(t)
	b.Run("worktrees").Exits(0).Says("CONFLICTS WITH", "your branch")
	b.Run("direct", "s", "say hello").Exits(0).Says("conflicts with your branch: a.txt", "sync s")
	b.session("one", "sed -i 1s/1/one/ b.txt")
	b.Run("session", "-a", "demo", "-n", "far", b.doing("sed -i 9s/9/far/ b.txt")).Exits(0).Omits("conflicts")
	b.Run("session", "-a", "demo", "-n", "two", b.doing("sed -i 1s/1/two/ b.txt")).Exits(0).
		Says("conflicts with one: b.txt")
	b.same(b.foreseen(), "[{far []} {one [{two [b.txt]}]} {s [{ [a.txt]}]} {two [{one [b.txt]}]}]")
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
