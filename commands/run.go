package commands

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/internal/prose"
	"meltemi/internal/version"
	"meltemi/runtime"
	"meltemi/runtime/store"
	"meltemi/runtime/wire"
	"meltemi/sessions"
)

func runVerbs() []*Verb {
	return []*Verb{
		Define(Spec{
			Name: "shell", Summary: "Open the shell, which holds many sessions at once", Owns: true,
			Help: "Bare `meltemi` on a terminal does the same. Piped input runs line by line, waits for each " +
				"turn and stops at the first failure.",
			Examples: []string{"shell", "shell < commands.txt"},
			Access:   Anyone,
		}, outsideShell(func(c *Call) error { return c.App.Shell(c, nil) }), nil),
		Define(Spec{
			Name: "run", Summary: "Run a Lua script", Owns: true, Long: true, Passthrough: true,
			Help:     "The script's sessions end with it. Its arguments are in `arg` and `...`.",
			Examples: []string{"run flow.lua", `run examples/best-of-n.lua "fix the failing test"`},
			Access:   Anyone,
		}, func(c *Call, p runParams) (Done, error) {
			c.Budget = &sessions.Budget{Ceiling: p.MaxCost}
			return Done{}, c.App.Script(c, p.Script, p.Args)
		}, nil),
		Define(Spec{
			Name: "serve", Summary: "Answer on a socket with a stable path, until stopped", Owns: true,
			Examples: []string{"serve"},
			Access:   Person, // the server runs every client's verbs with its own rights
		}, outsideShell(serve), nil),
		Define(Spec{
			Name: "bridge", Summary: "Speak the socket's protocol on standard input and output", Owns: true,
			Help: "It connects to `serve` if that runs, and otherwise is a daemon of its own, so `ssh HOST " +
				"meltemi bridge` is remote access.",
			Examples: []string{"bridge"},
			Access:   Anyone,
		}, outsideShell(bridge), nil),
		Define(Spec{
			Name: "status", Summary: "Show the running processes, their sessions and the folders",
			Examples: []string{"status", "status --json"},
			Access:   Anyone,
		}, status, showStatus),
		Define(Spec{
			Name: "stop", Summary: "End serve and the background owners of detached sessions",
			Help:     "Their sessions close, and can be resumed. A shell is never stopped.",
			Examples: []string{"stop"},
			Access:   Person,
		}, stop, showStopped),
	}
}

type runParams struct {
	Script  string   `json:"script" arg:"SCRIPT" help:"a Lua file" complete:"file"`
	Args    []string `json:"args" arg:"[ARG...]" help:"its arguments" complete:"file"`
	MaxCost float64  `json:"max_cost,omitzero" help:"a budget in dollars, shared by all the script's sessions; give it before SCRIPT"`
}

// outsideShell makes a verb of something that takes over the whole process.
func outsideShell(run func(*Call) error) func(*Call, Done) (Done, error) {
	return func(c *Call, _ Done) (Done, error) {
		if c.Shell != nil {
			return Done{}, fault.Usage.Errorf("`%s` needs a process of its own, and this one is the shell",
				c.Verb.Name).
				Try("run `meltemi %s` in another terminal", c.Verb.Name)
		}
		return Done{}, run(c)
	}
}

func serve(c *Call) error {
	c.Daemon.Become(wire.RoleServe)
	if err := os.Chdir(c.Dir); err != nil { // the folder of a client that names none
		return err
	}
	server, err := c.Daemon.Listen()
	if err != nil {
		return err
	}
	c.Console.Err.Line("listening on %s", server.Endpoint())
	select {
	case <-c.Context.Done():
	case <-c.Daemon.Stopping():
	}
	c.Daemon.Close()
	return nil
}

func bridge(c *Call) error {
	server := cmp.Or(endpoint(), wire.ServeEndpoint(c.Daemon.Store.Paths))
	if joined, err := wire.Bridge(c.Context, server, c.Console.In, c.Console.Out.To); joined {
		return err
	}
	c.Daemon.Become(wire.RoleBridge)
	served := make(chan struct{})
	go func() {
		defer close(served)
		c.Daemon.ServeStreams(c.Context, c.Console.In, c.Console.Out.To, c.Dir)
	}()
	select {
	case <-served:
	case <-c.Context.Done():
	}
	return c.Context.Err()
}

// StatusReport is the result of `status`.
type StatusReport struct {
	Version  string `json:"version"`
	Contract int    `json:"contract"`
	store.Paths
	Endpoint  string                  `json:"endpoint"` // where `serve` listens, or would
	Serving   bool                    `json:"serving"`
	Processes []runtime.ProcessReport `json:"processes"`
}

func status(c *Call, _ Done) (StatusReport, error) {
	processes, err := c.Daemon.Processes()
	isServe := func(p runtime.ProcessReport) bool { return p.Role == wire.RoleServe }
	return StatusReport{
		Version:   version.Number,
		Contract:  wire.Version,
		Paths:     c.Daemon.Store.Paths,
		Endpoint:  wire.ServeEndpoint(c.Daemon.Store.Paths),
		Serving:   slices.ContainsFunc(processes, isServe),
		Processes: processes,
	}, err
}

func showStatus(console *Console, r StatusReport) {
	serving := view.Dim("(not running)")
	if r.Serving {
		serving = view.Green("(running)")
	}
	console.Out.Line("meltemi %s, socket contract %d\nconfig  %s\ndata    %s\nserve   %s %s",
		r.Version, r.Contract, r.Config, r.Data, r.Endpoint, serving)
	var rows [][]any
	for _, p := range r.Processes {
		rows = append(rows, []any{p.PID, p.Role, view.Age(time.Since(p.Started)), prose.List(p.Sessions)})
	}
	if rows != nil {
		console.Out.Line("")
		console.Out.Table([]string{"PID", "ROLE", "AGE", "SESSIONS"}, rows)
	}
}

// Stopped is the result of `stop`.
type Stopped struct {
	Stopped []runtime.ProcessReport `json:"stopped"`
}

func stop(c *Call, _ Done) (Stopped, error) {
	stopped, err := c.Daemon.StopBackground(c.Context, &c.Caller)
	return Stopped{stopped}, err
}

func showStopped(console *Console, r Stopped) {
	if len(r.Stopped) == 0 {
		console.Out.Line("Nothing to stop: neither serve nor a detached session is running.")
	}
	for _, p := range r.Stopped {
		console.Out.Line("%s", view.Join(", which closed ", view.Sprintf("stopped %s (process %d)", p.Role, p.PID),
			view.Text(prose.List(p.Sessions))))
	}
}

// RunDetached is the life of a background owner: one call on its standard streams, then as long as its sessions last.
func (a *App) RunDetached(ctx context.Context) {
	a.Daemon.Become(wire.RoleDetached)
	a.Daemon.ServeStreams(ctx, os.Stdin, os.Stdout, "")
	a.Daemon.WaitForSessions(ctx)
}
