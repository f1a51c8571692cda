//go:build unix

package worktree

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/runtime/git"
)

var (
	seedCount = flag.Int("seeds", 4, "how many seeds TestRandomHistories plays")
	firstSeed = flag.Int("first-seed", 1, "the seed that TestRandomHistories begins with")
)

// TestRandomHistories lets a user and an agent edit files and run git at random, and judges each landing,
// sync, revert and resume. For more histories than the usual few:
//
//	go test ./runtime/worktree -run RandomHistories -v -seeds 200 -first-seed 1000
//
// The files consist of slots, which are lines such as "u1=u7". Each slot has one author, the user (u) or the
// agent (a), and no value is written twice. So the right result is known without any merge: a landing changes
// exactly the slots in which the session holds a value of the agent's that has never landed.
func TestRandomHistories(t *testing.T) {
	t.Parallel()
	totals := &tally{counts: map[string]int{}}
	t.Cleanup(func() { t.Log(totals.counts) })
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			totals.add("seeds")
			newRandomRun(t, seed, totals).play()
		})
	}
}

// tally counts what has happened in all runs.
type tally struct {
	sync.Mutex
	counts map[string]int
}

func (t *tally) add(event string) {
	t.Lock()
	defer t.Unlock()
	t.counts[event]++
}

type slot struct{ file, key string }

// slots is the value of each slot in a folder.
type slots map[slot]string

func (s slots) with(newer slots) slots {
	both := maps.Clone(s)
	maps.Copy(both, newer)
	return both
}

// randomRun is one history, with what the oracle remembers of it.
type randomRun struct {
	*stage
	random *rand.Rand
	totals *tally
	// log is shown if the run fails.
	log []string
	// written counts the values so far.
	written int
	// landedValues have reached the user, in landedSlots.
	landedValues map[string]bool
	landedSlots  map[slot]bool
	// moments has the session at the start of each turn.
	moments []pastMoment
	// over says that a true conflict has ended the run.
	over bool
}

type pastMoment struct {
	Checkpoint
	all, unlanded slots
}

func newRandomRun(t *testing.T, seed int, totals *tally) *randomRun {
	r := &randomRun{
		stage:        newStage(t),
		random:       rand.New(rand.NewPCG(uint64(seed), 0)),
		totals:       totals,
		landedValues: map[string]bool{},
		landedSlots:  map[slot]bool{},
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the history:\n" + strings.Join(r.log, "\n"))
		}
	})
	// Three lines that never change lie between the slots, so that git merges each slot by itself.
	r.sh(`for file in x y z; do
			for key in u1 a1 u2 a2; do echo $key=0; for n in 1 2 3; do echo "- $file $key $n"; done; done > $file
		done
		git add -A; git commit -qm first`)
	for range 2 {
		r.userWrites()
		r.sh("git add -A; git commit -qm user")
	}
	for range 3 {
		r.userWrites()
	}
	if seed%4 == 0 {
		r.installHook()
	}
	r.note("the session starts")
	r.open()
	return r
}

func (r *randomRun) note(format string, args ...any) {
	r.log = append(r.log, fmt.Sprintf(format, args...))
}

func (r *randomRun) play() {
	moves := slices.Concat(
		slices.Repeat([]func(){r.agentWrites}, 23),
		slices.Repeat([]func(){r.agentRunsGit}, 30),
		slices.Repeat([]func(){r.userWrites}, 11),
		slices.Repeat([]func(){r.userRunsGit}, 13),
		slices.Repeat([]func(){r.land}, 10),
		slices.Repeat([]func(){r.sync}, 4),
		slices.Repeat([]func(){r.revert}, 5),
		slices.Repeat([]func(){r.endAndResume}, 4),
	)
	const length = 26
	for range length {
		pickOne(r.random, moves...)()
		if r.over {
			return
		}
	}
	r.land()
}

func pickOne[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

var slotLine = regexp.MustCompile(`(?m)^(\w+)=(\w+)$`)

func (r *randomRun) read(folder string) slots {
	names, err := fspath.Names(folder)
	r.check(err)
	found := slots{}
	for _, name := range names {
		if name == ".git" {
			continue
		}
		text, err := os.ReadFile(filepath.Join(folder, name))
		r.check(err)
		for _, match := range slotLine.FindAllStringSubmatch(string(text), -1) {
			found[slot{name, match[1]}] = match[2]
		}
	}
	return found
}

// unlanded returns the session's values that are the agent's and have never landed.
func (r *randomRun) unlanded() slots {
	found := r.read(r.session.Tree)
	maps.DeleteFunc(found, func(_ slot, value string) bool { return value[0] != 'a' || r.landedValues[value] })
	return found
}

func (r *randomRun) expectSlots(what string, got, want slots) {
	r.Helper()
	for at := range got.with(want) {
		if got[at] != want[at] {
			r.Errorf("%s: %v is %q, want %q", what, at, got[at], want[at])
		}
	}
	if r.Failed() {
		r.FailNow()
	}
}

// write puts a new value in one of an author's slots, or in a new file.
func (r *randomRun) write(author, folder string) {
	r.written++
	value := fmt.Sprint(author, r.written)
	at := slot{value, author + "0"}
	text := at.key + "=" + value + "\n"
	if r.random.IntN(10) >= 3 {
		at = slot{pickOne(r.random, "x", "y", "z"), author + pickOne(r.random, "1", "2")}
		old, err := os.ReadFile(filepath.Join(folder, at.file))
		r.check(err)
		text = regexp.MustCompile("(?m)^"+at.key+"=.*$").ReplaceAllString(string(old), at.key+"="+value)
	}
	r.note("%s: %s=%s in %s", author, at.key, value, at.file)
	r.check(os.WriteFile(filepath.Join(folder, at.file), []byte(text), 0o600))
}

func (r *randomRun) userWrites() { r.write("u", r.root) }

func (r *randomRun) agentWrites() { r.rememberedTurn(func() { r.write("a", r.session.Tree) }) }

// rememberedTurn is a turn whose checkpoint a later revert may go back to.
func (r *randomRun) rememberedTurn(act func()) {
	r.turn(func() {
		r.moments = append(r.moments, pastMoment{r.lastCheckpoint(), r.read(r.session.Tree), r.unlanded()})
		r.note("checkpoint %d", r.lastCheckpoint().Number)
		act()
	})
}

func (r *randomRun) lastCheckpoint() Checkpoint {
	all, err := r.session.Checkpoints(r.Context())
	r.check(err)
	return all[len(all)-1]
}

// unlessFirstCommit keeps the next command from taking away the commit that has the files.
const unlessFirstCommit = "git rev-parse -q --verify HEAD~1 && "

// tryGit runs commands that may well fail, as a commit with nothing to commit does, and abandons any conflict.
func tryGit(in project, script string) {
	in.sh("set +e; " + script + `; test -z "$(git ls-files -u)" || git reset -q --hard`)
}

func (r *randomRun) userRunsGit() {
	script := pickOne(r.random,
		"git add -A; git commit -qm user",
		"git commit -qam user",
		"git checkout -q .",
		"git clean -qfd",
		unlessFirstCommit+"{ git revert --no-edit HEAD || git revert --abort; }",
		unlessFirstCommit+"git commit -qa --amend -m amended",
		"git reflog expire --expire=now --all; git gc -q --prune=now",
	)
	r.note("u: %s", script)
	tryGit(r.project, script)
}

func (r *randomRun) agentRunsGit() {
	const commitAll = "git add -A; git commit -qm agent"
	script := pickOne(r.random,
		commitAll, commitAll, commitAll, commitAll,
		"git commit -qam agent",
		"git stash -u",
		"git stash",
		"git stash pop || git reset -q --hard",
		"git checkout -q .",
		"git clean -qfd",
		"git reset -q --hard HEAD~1",
		"git reset -q --soft HEAD~1",
		fmt.Sprintf("git switch -c branch-%d main", r.turns),
		unlessFirstCommit+"git commit -a --amend -m amended",
		"git rebase --autostash main || git rebase --abort",
		"git merge --no-edit main || git merge --abort",
	)
	r.rememberedTurn(func() {
		r.note("a: %s", script)
		tryGit(r.inTree(), script)
	})
}

var (
	agentsValueInPatch = regexp.MustCompile(`(?m)=(a\d+)$`)
	usersSlotInPatch   = regexp.MustCompile(`(?m)^[+-]u\d=.*`)
)

func (r *randomRun) land() {
	r.note("land")
	before := r.read(r.root)
	work := r.unlanded()
	head := oneLine(r.sh("git rev-parse HEAD"))
	_, err := r.session.Land(r.Context(), LandOptions{Handover: agreed})
	if paths := conflictsOf(err); len(paths) > 0 {
		r.expectSlots("the user's files after a refusal", r.read(r.root), before)
		r.endAtConflict(paths, work)
		return
	}
	r.check(err)
	r.totals.add("lands")
	r.expectSlots("the user's files after a landing", r.read(r.root), before.with(work))
	patches := r.sh("git log -p " + head + "..")
	r.expect("the user's lines in the landed commits", usersSlotInPatch.FindString(patches), "")
	for at, value := range work {
		r.landedSlots[at] = true
		r.landedValues[value] = true
	}
	for _, match := range agentsValueInPatch.FindAllStringSubmatch(patches, -1) {
		r.landedValues[match[1]] = true
	}
}

func conflictsOf(err error) []string {
	if !fault.Conflict.Is(err) {
		return nil
	}
	conflicts, _ := fault.From(err).Done.(git.Conflicts)
	return conflicts.Paths
}

// endAtConflict accepts a conflict only in a slot that has landed before: the user may have taken that value
// back, or the agent may have gone back to before it.
func (r *randomRun) endAtConflict(paths []string, work slots) {
	for _, path := range paths {
		isContested := func(at slot) bool { return at.file == path && r.landedSlots[at] }
		if !slices.ContainsFunc(slices.Collect(maps.Keys(work)), isContested) {
			r.Fatalf("a false conflict in %s", path)
		}
	}
	r.totals.add("early ends")
	r.over = true
}

func (r *randomRun) sync() {
	r.note("sync")
	users := r.read(r.root)
	work := r.unlanded()
	synced, err := r.session.Sync(r.Context())
	r.check(err)
	r.expectSlots("the user's files after a sync", r.read(r.root), users)
	if len(synced.Conflicts) > 0 {
		r.endAtConflict(synced.Conflicts, work)
		return
	}
	r.totals.add("syncs")
	r.expectSlots("the session after a sync", r.read(r.session.Tree), users.with(work))
}

func (r *randomRun) revert() {
	if len(r.moments) == 0 {
		return
	}
	past := pickOne(r.random, r.moments...)
	r.rememberedTurn(func() {}) // whose checkpoint says whether anything has landed since
	now := r.moments[len(r.moments)-1]
	r.note("revert to %d", past.Number)
	reversal, err := r.session.Revert(r.Context(), past.Number, agreed.Confirm)
	if past.Epoch == now.Epoch {
		r.check(err)
		r.totals.add("reverts")
		r.expectSlots("the session after a revert", r.read(r.session.Tree), past.all)
		return
	}
	if len(conflictsOf(err)) > 0 {
		r.totals.add("reverts over a landing, refused")
	} else {
		r.check(err)
		r.totals.add("reverts over a landing")
		r.judgeRevertOverLanding(past)
	}
	// The oracle knows nothing of taking a value back, so the history goes on from before this revert.
	if reversal.Undo != 0 {
		_, err = r.session.Revert(r.Context(), reversal.Undo, agreed.Confirm)
		r.check(err)
	}
	r.expectSlots("the session after a revert was undone", r.read(r.session.Tree), now.all)
}

// judgeRevertOverLanding expects the work of that time to be back, and no change to a slot of the user's.
func (r *randomRun) judgeRevertOverLanding(past pastMoment) {
	got := r.read(r.session.Tree)
	r.expectSlots("the session after a revert over a landing", got, got.with(past.unlanded))
	diff, err := r.session.Diff(r.Context(), DiffOptions{})
	r.check(err)
	r.expect("the user's lines in the diff", usersSlotInPatch.FindString(diff.Patch), "")
}

// endAndResume ends the session in one of three ways, lets the user go on, and brings the session back.
func (r *randomRun) endAndResume() {
	r.rememberedTurn(func() {})
	r.end()
	files := r.read(r.session.Tree)
	work := r.unlanded()
	kept := 0
	var err error
	switch pickOne(r.random, "close", "land", "remove") {
	case "close":
		r.note("end and close")
		_, err = r.session.Close(r.Context())
	case "land":
		r.note("end")
		r.land()
		work = nil
	case "remove":
		r.note("end and remove")
		kept, err = r.session.Remove(r.Context(), "")
	}
	r.check(err)
	if r.over {
		return
	}
	stayed := fspath.Exists(r.session.Tree)
	if !stayed && kept == 0 {
		r.expectSlots("the work that went with the worktree", work, slots{})
	}
	r.userWrites()
	r.note("resume")
	r.open()
	r.totals.add("resumes")
	if !stayed {
		r.expectSlots("a worktree that was made again", r.read(r.session.Tree), r.read(r.root))
	}
	if kept != 0 {
		r.note("revert to %d", kept)
		_, err = r.session.Revert(r.Context(), kept, agreed.Confirm)
		r.check(err)
		r.expectSlots("the session after its removal was undone", r.read(r.session.Tree), files)
	}
}
