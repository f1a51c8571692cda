package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"meltemi/test/harness"
)

var format1Binary = flag.String("format-1-binary", "",
	"a meltemi that writes format 1, with which to write "+format1Worktrees+" anew")

const (
	// format1Worktrees holds a user's folders, with a session in each state that format 1 knew.
	format1Worktrees = "testdata/worktrees-of-format-1"
	// format1Answers is what the release that wrote them said of those sessions.
	format1Answers = format1Worktrees + "/answers.txt"
)

// format1Sessions leaves out outdated, to whose second checkpoint that release refused to go back.
var format1Sessions = []string{
	"commits", "loose", "parked", "deleted", "landed", "returned", "switched", "module", "overlap", "taken", "removed",
	"here",
}

// format1History makes the fixture. In it, `turn NAME SCRIPT` has an agent run a script.
const format1History = `
turn() {
	echo "set -e; $2" > ../turn.sh
	if meltemi log $1 > /dev/null 2>&1; then meltemi direct $1 "run sh $PWD/../turn.sh"
	else meltemi session -a demo -n $1 $3 "run sh $PWD/../turn.sh"; fi
}
folder() { echo ../data/worktrees/*/$1-*; }
export GIT_TEMPLATE_DIR=
git init -q ../library; echo library > ../library/lib.txt; git -C ../library add .; git -C ../library commit -qm library
git init -q; git -c protocol.file.allow=always submodule -q add ../library lib; git add .; git commit -qm start
echo private edit >> a.txt; echo private file > mine.txt

turn returned 'true'
turn outdated 'echo older >> b.txt'
meltemi worktrees remove outdated --yes
turn overlap 'sed -i 1s/1/one/ a.txt'
meltemi land overlap --yes
turn landed 'echo first > landed.txt; git add landed.txt; git commit -qm "Add landed"; echo x > landed.local'
meltemi land landed --yes
turn landed 'echo second >> landed.txt'
echo newer >> b.txt; git commit -qm newer b.txt
turn returned 'echo back > returned.txt'
turn outdated 'echo again > outdated.txt'
git pack-refs --all
turn commits 'echo 1 > commits.txt; git add commits.txt; git commit -qm "First step"'
turn commits 'echo 2 >> commits.txt; git commit -qam "Second step"'
turn loose 'echo staged > staged.txt; git add staged.txt; echo more >> staged.txt; echo loose > loose.txt'
turn loose 'sed -i 2s/2/two/ b.txt; echo kept > notes.local'
turn parked 'echo built > built.local'
turn deleted 'echo saved > deleted.txt; git add deleted.txt; git commit -qm "Add deleted"'
rm -rf $(folder deleted)
turn switched 'git switch -qc side; echo side > switched.txt; git add switched.txt; git commit -qm "On the side"'
turn module 'echo agent >> lib/lib.txt; echo outer > module.txt'
turn taken 'echo taken > taken.txt; git add taken.txt; git commit -qm "Add taken"'
git worktree add -q --force ../review $(git -C $(folder taken) branch --show-current)
turn removed 'echo removed > removed.txt'
meltemi worktrees remove removed --yes
turn here 'echo private 1 > here.txt' --here
turn here 'echo private 2 >> here.txt'
git repack -adkqn
`

func TestWriteWorktreesOfFormat1(t *testing.T) {
	if *format1Binary == "" {
		t.Skip("only with -format-1-binary")
	}
	b := newWorkBox(t)
	b.Check(os.Symlink(*format1Binary, b.Path("../bin/meltemi")))
	b.sh(format1History)
	b.Check(os.RemoveAll(format1Worktrees))
	for _, folder := range []string{"config", "data", "project", "review"} {
		copyPortably(b.Box, filepath.Join(b.Root, folder), filepath.Join(format1Worktrees, folder), 0)
	}
	copied := newFormat1Box(t)
	b.Check(os.WriteFile(format1Answers, []byte(copied.answers(*format1Binary)), 0o600))
}

func newFormat1Box(t *testing.T) workBox {
	b := workBox{harness.New(t)}
	copyPortably(b.Box, format1Worktrees, b.Root, 1)
	b.Check(os.Mkdir(b.Path("../review/lib"), 0o700)) // a fixture has no empty folders
	return b
}

// answers is what a meltemi says of every session's changes and checkpoints, and what going back to each gives.
func (b workBox) answers(program string) string {
	b.T.Helper()
	var all strings.Builder
	run := func(args ...string) harness.Outcome { return b.Start(b.Command(program, args...))().Exits(0) }
	note := func(args ...string) {
		fmt.Fprintf(&all, "$ %s\n%s", strings.Join(args, " "), run(args...).Stdout)
	}
	for _, name := range format1Sessions {
		note("diff", name)
		var checkpoints []struct {
			Number int    `json:"number"`
			Reason string `json:"reason"`
			Turn   int    `json:"turn"`
		}
		run("checkpoints", name, "--json").JSON(&checkpoints)
		fmt.Fprintf(&all, "$ checkpoints %s\n%v\n", name, checkpoints)
		for _, checkpoint := range checkpoints {
			note("diff", name, "--since", strconv.Itoa(checkpoint.Number))
		}
		for _, checkpoint := range checkpoints {
			run("revert", name, strconv.Itoa(checkpoint.Number), "--yes")
			fmt.Fprintf(&all, "$ revert %s %d\n", name, checkpoint.Number)
			note("diff", name)
		}
	}
	return all.String()
}
