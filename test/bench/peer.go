//go:build linux

package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"meltemi/test/harness"
	"meltemi/test/offline"
)

// peer runs meltemi and acpx on the same work.
func peer(r *run) {
	ours := newBox(r, 200)
	theirs := harness.New(r)
	node := offline.Installed("node/bin/node")
	acpx := func(args ...string) []string {
		return append([]string{
			offline.Installed("node_modules/acpx/dist/cli.js"), "--agent", "puppet",
			"--approve-all", "--ttl", "60",
		}, args...)
	}
	compare := func(work string, bare, our, their time.Duration) {
		alone := ""
		if bare > 0 {
			alone = millis(bare)
		}
		row(work, alone, millis(our), millis(their), fmt.Sprintf("%.1fx", float64(their)/float64(our)))
	}
	oneShot := func(work, prompt string, runs int) {
		var bare time.Duration
		if !strings.HasPrefix(prompt, "ask") {
			bare = median(runs, process(ours,
				`{"id":1,"method":"session/prompt","params":{"prompt":[{"text":"`+prompt+`"}]}}`, "puppet"))
		}
		compare(work, bare, median(3*runs, process(ours, "", "meltemi", "session", prompt)),
			median(runs, process(theirs, "", node, acpx("exec", prompt)...)))
	}

	table("Work", "Bare agent", "Meltemi", "acpx", "Ratio")
	oneShot("One-shot turn", "hello", 15)
	ours.Run("session", "-n", "warm", "--detach").Exits(0)
	process(theirs, "", node, acpx("sessions", "new")...)()
	compare("Prompt to a warm session, until the answer", 0,
		median(45, untilAnswer(ours, "meltemi", "direct", "warm", "say pong")),
		median(9, untilAnswer(theirs, node, acpx("say pong")...)))
	ours.Run("stop").Exits(0)
	oneShot("100,000 updates in one turn", "flood 100000", 7)
	oneShot("1,000 permission requests", "ask 1000 go test ./...", 7)

	listing := median(9, process(theirs, "", node, acpx("sessions", "list", "--local")...))
	storeSessions(ours, 10_000)
	compare("`sessions` with 10,000 stored (acpx: one)", 0,
		median(15, process(ours, "", "meltemi", "sessions")), listing)
	compare("`sessions --all`, printing all 10,000", 0,
		median(15, process(ours, "", "meltemi", "sessions", "--all")), listing)

	const theirSessions = 5
	for i := 1; i < theirSessions; i++ {
		process(theirs, "", node, acpx("sessions", "new", "--name", strconv.Itoa(i))...)()
		process(theirs, "", node, acpx("prompt", "-s", strconv.Itoa(i), "hello")...)()
	}
	process(theirs, "", node, acpx("hello")...)()
	their := megabytes(theirs) / theirSessions
	our := memoryPerSession(r)
	row("Memory for each warm session", "", fmt.Sprintf("%.1f MB", our), fmt.Sprintf("%.0f MB", their),
		fmt.Sprintf("%.1fx", their/our))
	for _, pid := range theirs.Processes() {
		if p, err := os.FindProcess(pid); err == nil {
			_ = p.Kill()
		}
	}
}

// untilAnswer times a process until it prints "pong".
func untilAnswer(b *harness.Box, program string, args ...string) func() time.Duration {
	return func() time.Duration {
		cmd := b.Command(program, args...)
		output, err := cmd.StdoutPipe()
		b.Check(err)
		took := timed(func() {
			b.Check(cmd.Start())
			for seen, text := "", bufio.NewReader(output); !strings.HasSuffix(seen, "pong"); {
				next, err := text.ReadByte()
				b.Check(err)
				seen += string(rune(next))
			}
		})
		b.Check(cmd.Wait())
		return took
	}
}

// storeSessions copies one real log until the project has n more.
func storeSessions(b *harness.Box, n int) {
	var model struct {
		Session string `json:"session"`
	}
	b.Run("session", "-n", "stored", "--json", "flood 20").Exits(0).JSON(&model)
	paths, _ := filepath.Glob(b.Path("../data/sessions/*/*" + model.Session + "*"))
	text := b.Read(paths[0])
	for i := range n - 1 {
		rename := strings.NewReplacer(model.Session, fmt.Sprintf("%012x", i), "stored",
			fmt.Sprint("stored-", i)).Replace
		b.Write(rename(paths[0]), rename(text))
	}
}

func memoryPerSession(r *run) float64 {
	const sessions = 50
	b := newBox(r, 200)
	client := serve(b)
	for range sessions {
		client.call("session", `{"prompt":"flood 100"}`)
	}
	return megabytes(b) / sessions
}

// megabytes adds up the proportional set size of the sandbox's processes, the agents aside.
func megabytes(b *harness.Box) (total float64) {
	for _, pid := range b.Processes() {
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
		rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
		if _, after, found := strings.Cut(string(rollup), "\nPss:"); found && string(name) != "puppet\n" {
			kibibytes, _ := strconv.ParseFloat(strings.Fields(after)[0], 64)
			total += kibibytes * 1024 / 1e6
		}
	}
	return total
}
