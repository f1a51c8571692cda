//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"meltemi/test/harness"
	"meltemi/test/offline"
)

// sandbox prints what the sandbox costs: the same work with it and without, taking turns.
func sandbox(r *run) {
	b := newBox(r, 200)
	furnishHome(b)
	writeTests(b)
	b.Repository()
	for _, test := range []string{goTest, npmTest} { // as the user has, so their caches are warm
		b.Start(b.Command("sh", "-c", test))().Exits(0)
	}
	names := 0
	open := func(mode string, more ...string) string {
		names++
		name := fmt.Sprint("s", names)
		args := []string{"session", "-a", "demo", "-n", name, "--autonomy", "autonomous", "--sandbox", mode}
		b.Run(append(args, more...)...).Exits(0)
		return name
	}
	table("The sandbox's cost", "Without", "With", "Added")
	compare := func(work string, runs int, measure func(mode string) time.Duration) {
		without, with := alternateTimes(runs,
			func() time.Duration { return measure("off") }, func() time.Duration { return measure("required") })
		more := (with - without).Seconds()
		added := fmt.Sprintf("%+.1f ms, %+.1f%%", 1000*more, 100*more/without.Seconds())
		row(work, millis(without), millis(with), added)
	}
	compare("A whole session of one turn", 41, func(mode string) time.Duration {
		return timed(func() { open(mode, "say hello") })
	})
	live := map[string]string{"off": open("off", "--detach"), "required": open("required", "--detach")}
	runIn := func(session, line string) time.Duration {
		return timed(func() { b.Run("direct", session, "run "+line).Exits(0).Omits("failed") })
	}
	compare("A turn in a live session", 41, func(mode string) time.Duration { return runIn(live[mode], "true") })
	compare("`exec`", 41, func(mode string) time.Duration {
		return timed(func() { b.Run("exec", live[mode], "--", "true").Exits(0) })
	})
	for _, test := range []string{goTest, npmTest} {
		compare("`"+test+"`", 21, func(mode string) time.Duration { return runIn(live[mode], test) })
	}
	compare("The first `go test` of a session", 7, func(mode string) time.Duration {
		session := open(mode, "--detach")
		defer b.Run("close", session)
		return runIn(session, goTest)
	})
}

const (
	goTest  = "go test -count=1 ./..."
	npmTest = "npm test"
)

// furnishHome gives the home what a developer's has: folders of tools and of work, and logins to hide.
func furnishHome(b *harness.Box) {
	for i := range 40 {
		b.Write(fmt.Sprintf("../home/.tool%d/settings", i), "")
	}
	for i := range 15 {
		b.Write(fmt.Sprintf("../home/work%d/file", i), "")
	}
	for _, decoy := range strings.Fields(`.ssh/key .aws/credentials .gnupg/key .kube/config .docker/config.json .netrc
		.config/gh/hosts.yml .bash_history .mozilla/profile .claude/x .codex/x .gemini/x`) {
		b.Write("../home/"+decoy, "")
	}
}

// writeTests makes a project with four Go packages and four Node test files, and puts their tools on PATH.
func writeTests(b *harness.Box) {
	goCommand, err := exec.LookPath("go")
	b.Check(err)
	for _, tool := range []string{goCommand, offline.Installed("node/bin/node"), offline.Installed("node/bin/npm")} {
		b.Check(os.Symlink(tool, filepath.Join(b.Root, "bin", filepath.Base(tool))))
	}
	b.Env = append(b.Env, "GOTOOLCHAIN=local", "CGO_ENABLED=0", "npm_config_update_notifier=false")
	b.Write("go.mod", "module sample\n\ngo 1.22\n")
	b.Write("package.json", `{"scripts":{"test":"node --test"}}`)
	for i := range 4 {
		b.Write(fmt.Sprintf("p%d/p_test.go", i), "package p\n\nimport (\n\"encoding/json\"\n\"testing\"\n)\n\n"+
			"func TestIt(t *testing.T) { if !json.Valid([]byte(`1`)) { t.Fail() } }\n")
		b.Write(fmt.Sprintf("test/t%d.test.js", i), "require('node:test')('it', () => require('node:assert').ok(1))\n")
	}
}
