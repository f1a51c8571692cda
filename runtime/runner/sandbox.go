package runner

import (
	"fmt"
	"io"
	"slices"
	"time"

	"meltemi/internal/fspath"
	"meltemi/internal/scope"
	"meltemi/runtime/sandbox"
	"meltemi/sessions"
)

// For returns a runner of commands that have another purpose than a check's.
func (r Runner) For(purpose sandbox.Purpose) Runner {
	r.purpose = purpose
	return r
}

// Seen returns the path at which the session's processes see one of its tree.
func (r Runner) Seen(path string) string {
	if r.Place == nil {
		return path
	}
	return r.Place.Seen(path)
}

// InCheckout returns the path at which they see one of the user's checkout, if they are shown that.
func (r Runner) InCheckout(path string) string {
	if r.Place == nil {
		return path
	}
	if r.purpose == sandbox.ForUser {
		return fspath.Rebase(path, r.Project, r.Place.CheckoutForUser())
	}
	return fspath.Rebase(path, r.Project, r.Place.Checkout())
}

// enclosed is a command with the sandbox that it is to run in, if it has one.
type enclosed struct {
	command scope.Command
	run     *sandbox.Run
}

func (r Runner) enclose(command scope.Command) (enclosed, error) {
	if r.Place == nil {
		return enclosed{command: command}, nil
	}
	run, err := r.startSandbox(command)
	if err != nil {
		return enclosed{}, err
	}
	return enclosed{run.Command, run}, nil
}

func (r Runner) startSandbox(command scope.Command) (*sandbox.Run, error) {
	if r.purpose == sandbox.ForUser {
		return r.Place.EncloseUsers(command)
	}
	loaded, err := r.Load()
	if err != nil {
		return nil, err
	}
	loaded.OnPorts = r.OnPorts
	return loaded.Enclose(command, r.purpose)
}

// tellOfPorts has the address of each server that the command starts written to out.
func (e enclosed) tellOfPorts(out io.Writer) {
	if e.run == nil {
		return
	}
	var told []sessions.Port
	e.run.OnPorts = func(ports []sessions.Port) {
		for _, port := range ports {
			if !slices.Contains(told, port) {
				told = append(told, port)
				fmt.Fprintf(out, "meltemi: %s\r\n", sandbox.DescribePort(port)) // the terminal may be raw
			}
		}
	}
}

// close returns the reason if the sandbox kept the command from starting.
func (e enclosed) close() error {
	if e.run == nil {
		return nil
	}
	return e.run.Close()
}

// explain adds to a failure what the sandbox blocked.
func (e enclosed) explain(exit *Exit) {
	if e.run == nil || exit.OK {
		return
	}
	exit.Blocked = e.run.Blocked(exit.Output)
	if len(exit.Blocked) > 0 {
		exit.Explanation = e.run.Explain(exit.Blocked)
	}
}

// StartIn returns the Starter of an agent that runs in a sandbox.
func (r Runner) StartIn(live *sandbox.Live) sessions.Starter {
	return func(c scope.Command) (sessions.Process, error) {
		run, err := live.Enclose(r.command(c))
		if err != nil {
			return nil, err
		}
		process, err := scope.Start(run.Command)
		if err != nil {
			_ = run.Close()
			return nil, sandbox.NotMade(err)
		}
		agent := &sandboxedAgent{process, run}
		if err := run.Started(); err != nil {
			agent.Stop(0)
			_ = process.Stdout.Close()
			return nil, err
		}
		return agent, nil
	}
}

type sandboxedAgent struct {
	*scope.Process
	run *sandbox.Run
}

func (a *sandboxedAgent) Stop(grace time.Duration) {
	a.Process.Stop(grace)
	_ = a.run.Close() // it did start
}
