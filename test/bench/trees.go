//go:build linux

package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"meltemi/test/harness"
	"meltemi/test/offline"
	"meltemi/test/stub"
)

const (
	trackedFiles    = 20_000
	dependencyFiles = 30_000
	writtenFile     = "made.txt"
)

var treeRuns = flag.Int("runs", 7, "how many timed runs each median of the trees part is taken from")

// trees times a turn in a new tree of a large project. It runs the real Claude Code, so it cuts itself off first.
func trees(r *run) {
	if !offline.IsInside() {
		if err := offline.RunAgain([]string{fmt.Sprint("-runs=", *treeRuns), "trees"}); err != nil {
			r.Fatal("the trees part, in its own network namespace: ", err)
		}
		return
	}
	if err := offline.RaiseLoopback(); err != nil {
		r.Fatal(err)
	}
	model := stub.Start(r)
	ours := newLargeProject(r, model)
	theirs := newLargeProject(r, model)

	compareTurns("One turn of Claude Code, on 20,000 files", ours, theirs)
	compareDispatches(ours)
	ours.addDependencies()
	theirs.addDependencies()
	compareTurns("With 30,000 ignored files of dependencies, which only Meltemi copies", ours, theirs)
}

// compareTurns prints a table of Meltemi beside `claude -p -w`. Each has a project of its own, so that
// neither has to look at the other's trees.
func compareTurns(title string, ours, theirs *largeProject) {
	table(title, "`claude -p -w`", "Meltemi", "Meltemi's speed")
	for _, turn := range []struct {
		name                   string
		writes, spare, isStale bool
	}{
		{name: "Writes a file; a spare", writes: true, spare: true},
		{name: "Writes a file; a spare 200 files behind, and 2 dirty", writes: true, spare: true, isStale: true},
		{name: "Writes a file; no spare", writes: true},
		{name: "Changes nothing; a spare", spare: true},
		{name: "Changes nothing; no spare"},
	} {
		ours.useSpare(turn.spare)
		measure := func(p *largeProject, take func(writes bool) time.Duration) func() time.Duration {
			return func() time.Duration {
				if turn.isStale {
					p.moveOn()
					defer p.Git("checkout", "-q", ".")
				}
				return take(turn.writes)
			}
		}
		their, our := alternate(measure(theirs, theirs.turnOfClaude), measure(ours, ours.turnOfMeltemi))
		row(turn.name, millis(their), millis(our), ratio(their, our))
	}
}

// compareDispatches prints what five agents cost beside one. They answer at once, so the time is Meltemi's own.
func compareDispatches(p *largeProject) {
	table("`dispatch` to instant agents, on 20,000 files", "One", "Five", "Five to one")
	for _, dispatch := range []struct {
		name  string
		spare bool
	}{{"A spare", true}, {"No spare", false}} {
		p.useSpare(dispatch.spare)
		one, five := alternate(
			func() time.Duration { return p.dispatch(1) },
			func() time.Duration { return p.dispatch(5) })
		row(dispatch.name, millis(one), millis(five), ratio(five, one))
	}
}

// alternate returns the medians of two measures that take turns, so that a change in the machine's load
// falls on both. The first run of each only warms up.
func alternate(first, second func() time.Duration) (ofFirst, ofSecond time.Duration) {
	return alternateTimes(*treeRuns, first, second)
}

func alternateTimes(runs int, first, second func() time.Duration) (ofFirst, ofSecond time.Duration) {
	first()
	second()
	var firsts, seconds []time.Duration
	for range runs {
		firsts = append(firsts, first())
		seconds = append(seconds, second())
	}
	slices.Sort(firsts)
	slices.Sort(seconds)
	return firsts[runs/2], seconds[runs/2]
}

func ratio(a, b time.Duration) string { return fmt.Sprintf("%.2fx", float64(a)/float64(b)) }

func turnPrompt(writes bool) string {
	if writes {
		return stub.Script("write "+writtenFile+" text", "say finished")
	}
	return stub.Script("say finished")
}

// turnOfClaude times Claude Code in a worktree of its own making, and then removes that.
func (p *largeProject) turnOfClaude(writes bool) time.Duration {
	name := p.newName()
	outcome, took := p.timeCommand(filepath.Join(p.Root, "bin", "claude"),
		"-p", "-w", name, "--permission-mode", "acceptEdits", turnPrompt(writes))
	outcome.Says("finished")
	tree := p.Path(".claude/worktrees/" + name)
	if writes {
		p.require(tree, writtenFile)
	}
	if p.Exists(tree) {
		p.Git("worktree", "remove", "--force", "--force", tree) // the second is for a locked one
	}
	return took
}

// attempt is as much of the result of a turn as is checked here.
type attempt struct {
	Name string `json:"name"`
	Dir  string `json:"dir"`
}

// turnOfMeltemi times Claude Code under Meltemi. It checks that the run was of the kind that its row says.
func (p *largeProject) turnOfMeltemi(writes bool) time.Duration {
	spare := p.spare()
	outcome, took := p.timeCommand("meltemi",
		"session", "-a", "claude", "-n", p.newName(), "--sandbox", "required", "--json", turnPrompt(writes))
	var result attempt
	outcome.Says("finished").JSON(&result)
	if !writes {
		settle(p.Box)
		if p.Exists(result.Dir) {
			p.T.Fatalf("the untouched tree %s was not removed", result.Dir)
		}
		return took
	}
	p.require(result.Dir, writtenFile)
	if p.Exists(dependency(0)) {
		p.require(result.Dir, dependency(dependencyFiles-1))
	}
	tree, err := os.Stat(result.Dir)
	p.Check(err)
	if spare != nil && !os.SameFile(spare, tree) {
		p.T.Fatalf("%s did not take the spare", result.Name)
	}
	p.removeTree(result.Name)
	return took
}

// dispatch times a prompt that has each of that many agents write a file.
func (p *largeProject) dispatch(agents int) time.Duration {
	p.spare()
	outcome, took := p.timeCommand("meltemi", "dispatch", "write "+writtenFile+" text", "-n", p.newName(), "--json",
		"--agent", strings.Join(slices.Repeat([]string{"demo"}, agents), ","))
	var attempts []attempt
	outcome.JSON(&attempts)
	for _, a := range attempts {
		p.require(a.Dir, writtenFile)
		p.removeTree(a.Name)
	}
	return took
}

// timeCommand times a whole process, which must succeed, from a quiet start.
func (p *largeProject) timeCommand(program string, args ...string) (outcome harness.Outcome, took time.Duration) {
	settle(p.Box)
	cmd := p.Command(program, args...)
	took = timed(func() { outcome = p.Start(cmd)() })
	return outcome.Exits(0), took
}
