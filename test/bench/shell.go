//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// shell measures the terminal shell under load, and at rest.
func shell(r *run) {
	table("In one shell", "Measured")
	b := newBox(r, 200)
	terminal := b.Terminal("shell")
	terminal.Await("meltemi>")
	row("Open 200 sessions and finish a turn in each", millis(timed(func() {
		for i := range 200 {
			terminal.Enter(fmt.Sprint("session -n s", i))
		}
		terminal.Enter("@all hello")
		b.Eventually("200 turns", func() bool { return strings.Count(terminal.Raw(), "finished in") == 200 })
	})))
	row("Memory with those 200, supervisors included", fmt.Sprintf("%.0f MB", megabytes(b)))
	time.Sleep(2 * time.Second)
	before := cpuTime(terminal.Cmd.Process.Pid)
	time.Sleep(10 * time.Second)
	row("CPU used in 10 idle seconds", millis(cpuTime(terminal.Cmd.Process.Pid)-before))

	var names []string
	for i := 1; i < 20; i++ {
		names = append(names, fmt.Sprint("s", i))
	}
	terminal.Enter("@" + strings.Join(names, ",") + " stream 200")
	terminal.Enter("@s0 stream 200")
	terminal.Await("w29\n")
	var echoes []time.Duration
	for key := '一'; key < '一'+300; key++ { // each is drawn for the first time
		seen := len(terminal.Raw())
		echoes = append(echoes, timed(func() {
			for terminal.Type(string(key)); !strings.ContainsRune(terminal.Raw()[seen:], key); {
				time.Sleep(200 * time.Microsecond)
			}
		}))
		time.Sleep(time.Duration(5+key%17) * time.Millisecond)
	}
	slices.Sort(echoes)
	row("Echo of 300 keys while 20 sessions stream 200 updates a second each",
		fmt.Sprintf("median %s, 99th percentile %s", millis(echoes[150]), millis(echoes[296])))
	terminal.Type("\x03")
	terminal.Enter("exit")
	terminal.Enter("exit")
	terminal.Wait()

	b = newBox(r, 200)
	client := serve(b)
	cycle := func(n int) string {
		for range n {
			client.call("session", `{"name":"s","prompt":"flood 100"}`)
			client.call("close", `["s"]`)
		}
		open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", b.Processes()[0]))
		return fmt.Sprintf("%.0f MB, %d descriptors", megabytes(b), len(open))
	}
	row("`serve` after opening and closing 200 sessions, and 1,000 more", cycle(200)+"; "+cycle(1000))
}

// cpuTime is what all of a process's threads have run for.
func cpuTime(pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, path := range threads {
		if stat, err := os.ReadFile(path); err == nil {
			nanoseconds, _ := strconv.Atoi(strings.Fields(string(stat))[0])
			total += time.Duration(nanoseconds)
		}
	}
	return total
}
