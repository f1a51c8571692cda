package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

const killedFiles = 30

// rewriteAll is a script that gives every one of the files the content of a round.
func rewriteAll(round int) string {
	return fmt.Sprintf("mkdir -p many; for i in $(seq %d); do seq -f 'round %d line %%g' 2000 > many/$i; done",
		killedFiles, round)
}

// wholeFiles counts the files that have the content of a round, to their last line.
func (b workBox) wholeFiles(round int) (n int) {
	for i := range killedFiles {
		text := b.Read(fmt.Sprintf("many/%d", i+1))
		if strings.HasSuffix(text, fmt.Sprintf("round %d line 2000\n", round)) && strings.Count(text, "\n") == 2000 {
			n++
		}
	}
	return n
}

// awaitQuiet waits for every process to end, and allows no lock to be left in the user's repository.
func (b workBox) awaitQuiet() {
	b.T.Helper()
	awaitNoProcess(b.Box)
	b.same(b.sh("find .git -name '*.lock'"), "")
}

func TestKillsDuringLandLoseNothing(t *testing.T) {
	b := newWorkRepo(t)
	b.sh("echo staged >> a.txt; git add a.txt; echo loose >> b.txt; echo mine > mine.txt")
	const usersWork = "git status --porcelain; git diff HEAD; cat mine.txt"
	mine := b.sh(usersWork)
	b.session("s", rewriteAll(0))
	began := time.Now()
	b.Run("land", "s", "--yes").Exits(0)
	whole := time.Since(began)
	random := rand.New(rand.NewPCG(5, 1))
	finished := 0
	for round := 1; round <= killsToTry(); round++ {
		b.Run("direct", "s", b.doing(rewriteAll(round))).Exits(0)
		killAtRandom(b.Box, random, whole, "land", "s", "--yes")
		if b.wholeFiles(round-1)+b.wholeFiles(round) != killedFiles {
			t.Fatalf("kill %d left a half-written file", round)
		}
		if round%2 == 0 { // otherwise the next command meets whatever is still running
			b.awaitQuiet()
		}
		if strings.Contains(b.Run("land", "s", "--yes").Exits(0).Omits("Nothing is committed").Stdout, "cut short") {
			finished++
		}
		b.awaitQuiet()
		b.same(fmt.Sprint(b.wholeFiles(round), " ", b.Git("rev-list", "--count", "HEAD")),
			fmt.Sprint(killedFiles, " ", round+2))
		b.same(b.sh(usersWork), mine)
	}
	b.Git("fsck", "--no-dangling")
	t.Logf("%d of %d kills came while the user's files were changing", finished, killsToTry())
}

func TestLandThatIsKilledInAHookLeavesTheSessionWhole(t *testing.T) {
	b := newWorkRepo(t)
	dir := b.session("s", "echo new > new.txt; git branch mine")
	committing := b.letSessionsWrite("meeting") + "/committing"
	b.hook("pre-commit", "touch "+committing+"; exec sleep 1000")
	land := b.Command("meltemi", "land", "s", "--yes")
	wait := b.Start(land)
	b.Eventually("the hook", func() bool { return b.Exists(committing) })
	b.Check(land.Process.Kill())
	wait()
	b.awaitQuiet()
	b.sh("rm .git/hooks/pre-commit; touch " + dir + "/.git/index.lock") // as a git of the hook's would leave it
	b.Run("diff", "s").Exits(0).Says("+new")
	b.Run("direct", "s", b.doing("git rev-parse mine; git add new.txt")).Exits(0).Omits("exit status")
	b.Run("land", "s", "--yes").Exits(0)
	b.same(b.Read("new.txt"), "new\n")
	b.awaitQuiet()
}

func TestKillsDuringDispatchLeaveTheProjectAlone(t *testing.T) {
	b := newWorkRepo(t)
	b.sh(rewriteAll(0) + "; git add many; git commit -qm many; echo loose >> b.txt")
	before := b.everything()
	dispatch := []string{
		"dispatch", "-a", "demo,demo", "--check", "setsid sleep 1002 & test -f new.txt", "write new.txt text",
	}
	began := time.Now()
	b.Run(dispatch...).Exits(0)
	whole := time.Since(began)
	random := rand.New(rand.NewPCG(5, 2))
	for range killsToTry() {
		killAtRandom(b.Box, random, whole, dispatch...)
		b.awaitQuiet()
		b.same(b.everything(), before)
		var left []struct {
			Name  string `json:"name"`
			Files []struct {
				Path string `json:"path"`
			} `json:"files"`
		}
		b.Run("worktrees", "--json").Exits(0).Omits(`"error"`).JSON(&left)
		for _, w := range left {
			if len(w.Files) == 0 {
				continue
			}
			b.same(fmt.Sprint(w.Files), "[{new.txt}]") // half a checkout is never taken for work
			b.Run("worktrees", "remove", w.Name, "--yes").Exits(0)
		}
		b.Run("prune", "--older-than", "0", "--yes").Exits(0).Omits("kept")
		b.same(b.sh("git for-each-ref --format='%(refname)'; git worktree list | wc -l; find ../data/worktrees "+
			"-mindepth 2"), "refs/heads/main\n1\n")
		b.awaitQuiet()
	}
	b.Run(dispatch...).Exits(0)
}

// Each command runs with a little more room than the last, on a file system of its own, until it succeeds.
func TestFullDiskChangesNothing(t *testing.T) {
	mount, err := exec.LookPath("mount")
	if err != nil {
		t.Skip(err)
	}
	const edit = `meltemi session -a demo -n s 'run sed -i 1d a.txt b.txt' `
	for name, c := range map[string]struct{ prepare, command, lines string }{
		"land":   {edit, "land s --yes", "19"},
		"revert": {edit + "--here", "revert s 1 --yes", "21"},
		"checkpoint": {
			"export MELTEMI_DATA_DIR=$PWD/../data",
			"session -a demo -n s --here 'say hello' && meltemi checkpoints s | grep 'turn 1'", "21",
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newWorkRepo(t)
			b.Write("../full.sh", `mkdir ../disk; "$1" -t tmpfs -o size=2m none ../disk || exit 77
				cp -a . ../disk/project; cd ../disk/project; echo user >> b.txt
				`+c.prepare+`
				state() { cat a.txt b.txt; git rev-parse HEAD; git ls-files -s; find . -name '*.lock'; }
				before=$(state)
				for room in $(seq 0 4 400); do
					head -c ${room}K /dev/zero > ../room; cat /dev/zero >> ../filler 2> /dev/null || rm ../room
					if said=$(exec 2>&1; meltemi `+c.command+`); then break; fi
					case $said in *'free some disk space'*) ;; *) echo "$said"; exit 1;; esac
					test "$(state)" = "$before"; rm ../filler
				done
				rm ../filler; test $room -gt 0; git fsck --no-dangling 2> /dev/null
				echo "lines: $(cat a.txt b.txt | wc -l)"`)
			cmd := b.Command("sh", "-e", "../full.sh", mount)
			cmd.SysProcAttr = &syscall.SysProcAttr{
				Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
				UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
				GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
			}
			said, err := cmd.CombinedOutput()
			if cmd.ProcessState == nil || cmd.ProcessState.ExitCode() == 77 {
				t.Skipf("this system gives no private mounts: %v %s", err, said)
			}
			if err != nil || !strings.HasSuffix(string(said), "lines: "+c.lines+"\n") {
				t.Fatalf("%v:\n%s", err, said)
			}
		})
	}
}
