//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"

	"meltemi/test/harness"
)

// verbs times the verbs on a small repository, through every surface.
func verbs(r *run) {
	b := newBox(r, 200)
	writeFiles(b, 20)
	writeSpecs(b, 5)
	b.Repository()
	addRemote(b)
	socket := serve(b)
	edit := editor(b, "work")
	editForNewBranch := func() {
		edit()
		b.Git("update-ref", "-d", "refs/heads/finished")
	}
	socket.call("session", `{"name":"warm","agent":"demo","prompt":"say hello"}`)
	table(append([]string{"Verb, in a repository of 20 files"}, surfaces...)...)
	for _, i := range []invocation{
		call("session", "prompt:hello"), call("session", "prompt:hello", "here=true"),
		call("direct", "session:warm", "prompt:say hello"), call("wait", "session:warm"), call("queue", "session:warm"),
		call("cancel", "session:warm"), call("options", "session:warm"),
		call("set-option", "session:warm", "id:effort", "value:low"),
		call("sessions"), call("log", "session:work"), call("export", "session:work"), call("usage"),
		call("status"), call("pending"),
		call("policy check", "command=go test ./... | tail"), call("policy list"),
		call("policy test"), call("policy replay"),
		call("fleet"), call("models", "agent:demo"), call("doctor"), call("skills"), call("plugins"),
		call("unlink", "name:claude-bench").after(func() { b.Run("link", "claude-code", "bench").Exits(0) }),
		call("diff", "session:work"), call("checkpoints", "session:work"), call("worktrees"),
		call("path", "session:work"),
		// In Lua it is a method of a session's handle, so the time includes getting one.
		call("exec", "session:work", "command:exit 0").
			inLua(`assert(require("meltemi").wait("work"):exec("exit 0").ok)`),
		call("sync", "session:work").after(committer(b)), call("push", "session:work", "yes=true").after(edit),
		call("land", "session:work", "branch=finished", "yes=true").after(editForNewBranch),
		call("revert", "session:work", "yes=true").after(edit), call("land", "session:work", "yes=true").after(edit),
		call("dispatch", "prompt:write new.txt text", "agent=demo,demo,demo", "check=exit 0"),
		call("validate"), call("specs"), call("changes"), call("project"),
	} {
		cells := []string{i.label()}
		for _, took := range i.times(b, socket, 7, len(surfaces)) {
			cells = append(cells, millis(took))
		}
		row(cells...)
	}
}

// label is the verb, with the flags that change its work.
func (i invocation) label() string {
	label := i.verb
	for _, param := range i.params {
		name, _, _ := strings.Cut(param, "=")
		if slices.Contains([]string{"here", "all", "turns", "format", "stat", "branch"}, name) {
			label += " --" + strings.TrimSuffix(strings.Replace(param, "=", " ", 1), " true")
		}
	}
	return "`" + label + "`"
}

// editor opens a session of the demo agent, and returns the function that has it change a file.
func editor(b *harness.Box, name string) func() {
	edits := 0
	b.Run("session", "-a", "demo", "-n", name, "--autonomy", "edits", "write edited.txt first").Exits(0)
	return func() {
		edits++
		b.Run("direct", name, fmt.Sprint("write edited.txt version ", edits)).Exits(0)
	}
}

// committer returns the function that makes a commit of the user's, for a session to catch up with.
func committer(b *harness.Box) func() {
	commits := 0
	return func() {
		commits++
		b.Write(sourceFile(0), fmt.Sprintf("// version %d\n", commits))
		b.Git("commit", "-q", "-m", "move on", sourceFile(0))
	}
}

// addRemote pushes the project to a new bare repository beside it.
func addRemote(b *harness.Box) {
	b.Git("init", "-q", "--bare", "../remote.git")
	b.Git("remote", "add", "origin", b.Path("../remote.git"))
	b.Git("push", "-q", "-u", "origin", "main")
}

func sourceFile(i int) string { return fmt.Sprintf("src/pkg%d/file%d.go", i/50, i) }

func writeFiles(b *harness.Box, n int) {
	for i := range n {
		b.Write(sourceFile(i), strings.Repeat(fmt.Sprintf("// line of file %d\n", i), 40))
	}
}

func writeSpecs(b *harness.Box, n int) {
	for i := range n {
		var spec strings.Builder
		for j := range 5 {
			fmt.Fprintf(&spec,
				"### Requirement: Rule %d.%d\nThe server SHALL obey.\n\n#### Scenario: Case %[1]d.%[2]d\n- **WHEN** "+
					"asked\n- **THEN** it obeys\n\n", i, j)
		}
		b.Write(fmt.Sprintf(".meltemi/specs/area-%d/spec.md", i), spec.String())
	}
}

// scale times large inputs against a tenth of them.
func scale(*run) {
	compareSizes("files", 50_000, func(r *run, n int) (*harness.Box, []invocation) {
		b := newBox(r, 200)
		// A spare would hide how a checkout grows, and `serve` would prepare one in the middle of a later run.
		b.Write("../config/config.toml", puppetConfig+noSpare)
		writeFiles(b, n)
		b.Repository()
		settle(b)
		edit := editor(b, "work")
		return b, []invocation{
			call("session", "prompt:hello"), call("session", "prompt:hello", "here=true"),
			call("direct", "session:work", "prompt:say hello"),
			call("diff", "session:work"), call("checkpoints", "session:work"),
			call("sync", "session:work").after(committer(b)),
			call("land", "session:work", "yes=true").after(edit),
		}
	})
	compareSizes("MB of log", 500, func(r *run, n int) (*harness.Box, []invocation) {
		b := newBox(r, 200)
		const turn = "flood 77000" // 10 MB
		b.Pipe("session -n long\n"+strings.Repeat("@long "+turn+"\n", n/10), "shell").Exits(0)
		b.Run("direct", "long", "hello").Exits(0)
		return b, []invocation{
			call("log", "session:long").onConsole(), call("log", "session:long", "turns=1"),
			call("export", "session:long").onConsole(), call("export", "session:long", "format=jsonl").onConsole(),
			call("usage"), call("wait", "session:long"), call("direct", "session:long", "prompt:resume").after(func() {
				b.Run("close", "long")
			}),
		}
	})
	compareSizes("rules", 5000, func(r *run, n int) (*harness.Box, []invocation) {
		return newBox(r, n), []invocation{
			call("policy check", "command=go test ./... | tail"), call("session", "prompt:ask 100 go test ./..."),
		}
	})
	compareSizes("sessions", 10_000, func(r *run, n int) (*harness.Box, []invocation) {
		b := newBox(r, 200)
		storeSessions(b, n)
		return b, []invocation{call("sessions", "all=true"), call("usage"), call("session", "prompt:hello")}
	})
	compareSizes("specs", 1000, func(r *run, n int) (*harness.Box, []invocation) {
		b := newBox(r, 200)
		writeSpecs(b, n)
		return b, []invocation{call("validate"), call("specs")}
	})
}

// compareSizes prints the times at size n, each with how many times longer it is than at a tenth of that.
func compareSizes(unit string, n int, prepare func(*run, int) (*harness.Box, []invocation)) {
	table(append([]string{fmt.Sprintf("With %d %s", n, unit)}, surfaces...)...)
	var tenth [][]float64
	for _, size := range []int{n / 10, n} {
		within(func(r *run) {
			b, invocations := prepare(r, size)
			socket := serve(b)
			for k, i := range invocations {
				cells := []string{i.label()}
				seconds := []float64(nil)
				for surface, took := range i.times(b, socket, 3, len(surfaces)-i.skipped) {
					seconds = append(seconds, took.Seconds())
					if size == n {
						cells = append(cells, fmt.Sprintf("%s (%.1fx)", millis(took), took.Seconds()/tenth[k][surface]))
					}
				}
				tenth = append(tenth, seconds)
				if size == n {
					row(append(cells, slices.Repeat([]string{"past the limit"}, i.skipped)...)...)
				}
			}
		})
	}
}
