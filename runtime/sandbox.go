package runtime

import (
	"cmp"
	"net"
	"strings"

	"meltemi/fleet"
	"meltemi/internal/fault"
	"meltemi/runtime/access"
	"meltemi/runtime/sandbox"
	"meltemi/runtime/wire"
	"meltemi/sessions"
)

// chooseSandbox gives a new session the best that it can have, and notes why if that is less than was to be expected.
func (d *Daemon) chooseSandbox(r *run, mode sandbox.Mode, canAsk bool) error {
	obstacle, err := d.trySandbox(r, mode, canAsk)
	switch {
	case err != nil || obstacle == nil:
		return err
	case mode == sandbox.Required:
		return fault.Refused.Errorf("a sandbox is required, and %s", obstacle.Reason).
			Try("%s", cmp.Or(obstacle.Remedy, "pass --sandbox off to do without"))
	case !obstacle.Expected:
		note := "this session has no sandbox, and asks before it runs a command, because " + obstacle.Reason
		r.notes = append(r.notes, strings.TrimSuffix(note+"; "+cmp.Or(obstacle.Hint, obstacle.Remedy), "; "))
	}
	return nil
}

func (d *Daemon) trySandbox(r *run, mode sandbox.Mode, canAsk bool) (*sandbox.Obstacle, error) {
	if r.header.Worktree == nil {
		return &sandbox.Obstacle{
			Reason:   "a session that works in place has none",
			Remedy:   "work in a git repository, without --here",
			Expected: true,
		}, nil
	}
	if obstacle := cmp.Or(mode.Obstacle(), sandbox.Undeclared(&r.agent.Entry)); obstacle != nil {
		return obstacle, nil
	}
	box, err := d.Governor.NewSandbox(r.project, r.header, &r.agent, nil)
	if err != nil {
		return nil, err
	}
	env, _ := r.agent.Environ() // the launch reports what is wrong with it
	if obstacle := cmp.Or(sandbox.Try(), box.Obstacle(env, canAsk)); obstacle != nil {
		return obstacle, nil
	}
	r.header.Sandbox = sessions.TierMeltemi
	r.sandbox = box
	return nil, nil
}

// canAsk reports whether a person would see a question that a new session asks before its agent starts.
func (d *Daemon) canAsk(c *Caller, options Options) bool {
	return d.currentRole() == wire.RoleShell || options.AskWait > 0 || (c.Attended && !options.Unwatched)
}

// enliven returns the sandbox of a run whose launch has been composed.
func (d *Daemon) enliven(r *run, launch fleet.Launch) *sandbox.Live {
	r.sandbox.Conceal = d.Files.Concealer(r.header)
	entry := &r.agent.Entry
	origin := wire.Origin{
		Principal: access.Principal{Sessions: []string{r.header.ID}, Confined: true},
		Dir:       r.header.Seen(r.header.Dir),
	}
	return &sandbox.Live{Sandbox: r.sandbox, Launch: sandbox.Launch{
		Programs: launch.Programs,
		Piloted:  entry.Builtin != "" && entry.ID != fleet.Demo,
		Trusted:  r.project.Trusted,
		Serve: func(client net.Conn) {
			if server, err := d.Listen(); err == nil {
				server.ServeConfined(client, origin)
			}
		},
	}}
}
