//go:build linux

// Bench times meltemi as whole processes, and prints Markdown tables.
//
//	go run ./test/bench [-runs N] [peer] [shell] [verbs] [scale] [trees]
//
// The peer part runs acpx beside it, and the trees part the real Claude Code, on the model stub and with
// loopback as its only network. Both need test/real/install.sh to have run. The other parts use the
// puppet and demo agents. Every part has a scratch home and an environment made from nothing.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"meltemi/test/harness"
)

func main() {
	flag.Parse()
	_ = os.Setenv("CGO_ENABLED", "0") // as a release is built
	defer harness.Build()()
	for _, part := range []struct {
		name string
		run  func(*run)
	}{{"peer", peer}, {"shell", shell}, {"verbs", verbs}, {"scale", scale}, {"trees", trees}, {"sandbox", sandbox}} {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), part.name) {
			within(part.run)
		}
	}
}

// run is as much of a test as the harness needs.
type run struct {
	testing.TB
	ctx      context.Context
	cleanups []func()
}

func within(work func(*run)) {
	ctx, cancel := context.WithCancel(context.Background())
	r := &run{ctx: ctx}
	defer func() {
		cancel()
		for _, cleanup := range slices.Backward(r.cleanups) {
			cleanup()
		}
	}()
	work(r)
}

func (*run) Helper()                           {}
func (r *run) Context() context.Context        { return r.ctx }
func (r *run) Cleanup(f func())                { r.cleanups = append(r.cleanups, f) }
func (*run) Error(args ...any)                 { panic(fmt.Sprint(args...)) }
func (*run) Fatal(args ...any)                 { panic(fmt.Sprint(args...)) }
func (*run) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

const puppetConfig = "[agent]\nid = \"puppet\"\n[[fleet.custom]]\nid = \"puppet\"\ncommand = [\"puppet\"]\n"

// newBox has the puppet as its agent, under the given number of rules and one hook.
func newBox(r *run, rules int) *harness.Box {
	b := harness.New(r)
	r.Cleanup(func() { settle(b) }) // before its folder is deleted
	b.Write("../config/config.toml", puppetConfig)
	var text strings.Builder
	for i := range rules - 1 {
		if i%4 == 0 {
			fmt.Fprintf(&text, "[[rule]]\neffect = \"deny\"\npath = \"private%d/**\"\n", i)
		} else {
			fmt.Fprintf(&text, "[[rule]]\neffect = %q\ncommand = \"tool%d run\"\n",
				[]string{"allow", "ask", "deny"}[i%3], i)
		}
	}
	b.Write("../config/permissions.toml", text.String()+"[[rule]]\neffect = \"allow\"\ncommand = \"go test\"\n")
	b.Write("../config/init.lua",
		`require("meltemi").on("permission", function(a) if a.program == "curl" then return "deny" end end)`)
	return b
}

// median runs measure once to warm up, and then n times.
func median(n int, measure func() time.Duration) time.Duration {
	times := make([]time.Duration, n+1)
	for i := range times {
		times[i] = measure()
	}
	slices.Sort(times[1:])
	return times[1+n/2]
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// process times a whole process, which must succeed. Its output goes to the null device.
func process(b *harness.Box, input, program string, args ...string) func() time.Duration {
	return func() time.Duration {
		cmd := b.Command(program, args...)
		if input != "" {
			cmd.Stdin = strings.NewReader(input)
		}
		var err error
		took := timed(func() { err = cmd.Run() })
		if err != nil {
			again := b.Command(program, args...)
			again.Stdin = strings.NewReader(input)
			b.T.Fatalf("%v: %s", err, b.Start(again)())
		}
		return took
	}
}

func millis(d time.Duration) string {
	switch ms := d.Seconds() * 1000; {
	case ms < 1:
		return fmt.Sprintf("%.2f ms", ms)
	case ms < 20:
		return fmt.Sprintf("%.1f ms", ms)
	case ms < 2000:
		return fmt.Sprintf("%.0f ms", ms)
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

func table(header ...string) {
	fmt.Println()
	row(header...)
	fmt.Println(strings.Repeat("|---", len(header)) + "|")
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }
