package repl

import (
	"bufio"
	"errors"
	"strings"
	"sync"

	"meltemi/commands"
	"meltemi/internal/fault"
	"meltemi/internal/userfile"
	"meltemi/runtime"
	"meltemi/scripting"
	"meltemi/sessions"
)

// piped is the shell without a terminal: it runs one line at a time, and stops at the first failure.
type piped struct{ *interpreter }

func runPiped(c *commands.Call, first func(*commands.Call) error) error {
	p := &piped{}
	p.interpreter = newInterpreter(c, p)
	console := *c.Console
	p.base.Console = &console
	console.InShell = true
	console.In = nil
	watched, finish := p.base.Watching(commands.WatchNotices)
	defer finish()
	p.lua = sync.OnceValue(func() *scripting.Prompt { return scripting.NewPrompt(watched) })
	if first != nil {
		if err := first(p.base); err != nil {
			return err
		}
	}

	input := bufio.NewScanner(userfile.Decoded(c.Console.In))
	input.Buffer(nil, sessions.MaxPrompt)
	for {
		scanned := make(chan bool, 1)
		go func() { scanned <- input.Scan() }()
		select {
		case <-c.Context.Done():
			return c.Context.Err()
		case more := <-scanned:
			if errors.Is(input.Err(), bufio.ErrTooLong) {
				return fault.TooLarge.Errorf("a line is longer than the limit of %d MiB", sessions.MaxPrompt>>20).
					Try("shorten it")
			} else if !more {
				return input.Err()
			}
		}
		if err := p.run(p.base, strings.TrimSuffix(input.Text(), "\r")); errors.Is(err, errExit) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (*piped) Interactive() bool         { return false }
func (*piped) Show(runtime.Handle, bool) {}
func (*piped) Listed([]sessions.Request) {}
func (p *piped) Detach()                 { p.setAttached(nil) }
func (*piped) Shown(int) error           { return nil }

func (p *piped) Attach(session runtime.Handle) error {
	p.setAttached(session.Found().Header)
	return nil
}

func (*piped) Background(_ string, c *commands.Call, work func(*commands.Call) error) error {
	return work(c)
}
