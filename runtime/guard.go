package runtime

import (
	"cmp"
	"context"
	"os"
	"slices"

	"meltemi/internal/fault"
	"meltemi/internal/ipc"
	"meltemi/internal/scope"
	"meltemi/sessions"
	"meltemi/sessions/policy"
)

// InsideScope is the refusal to let an agent, or anything it started, give itself rights.
var InsideScope = fault.Kind{Name: "inside_scope", Code: 3001, Exit: fault.ExitRefused}

// Within returns the owners of the agent scopes that the call comes from, at this hop or an earlier
// one. It is empty for a person; 0 stands for an owner that is not known.
func (c *Caller) Within() []int {
	pid := os.Getpid()
	if c.Conn != nil {
		var err error
		pid, err = ipc.PeerPID(c.Conn)
		if err != nil {
			return append(slices.Clone(c.Scopes), 0)
		}
	}
	return slices.Concat(c.Scopes, scope.Owners(pid))
}

// CheckPerson refuses a caller inside an agent's scope. Every verb that grants rights calls it, with
// what it is about to do, such as "answer a request".
func (c *Caller) CheckPerson(doing string) error {
	if len(c.Within()) == 0 {
		return nil
	}
	return InsideScope.Errorf("a process that an agent started cannot %s", doing).
		Try("run this in a terminal of your own")
}

// CheckReach refuses a caller inside an agent's scope a session that may do more than the agent's own.
// A scope tells only its owner, so the strictest of that owner's sessions sets the limit.
func (d *Daemon) CheckReach(c *Caller, target *sessions.Header) error {
	if owners := c.Within(); len(owners) > 0 {
		return d.checkReach(owners, target)
	}
	return nil
}

// onlyRestricting drops the allows of hooks, which an agent could write for a session that it opens.
func onlyRestricting(hooks []policy.Hook) (restricting []policy.Hook) {
	for _, hook := range hooks {
		restricting = append(restricting,
			func(ctx context.Context, subject policy.Subject, action policy.Action) policy.Opinion {
				if said := hook(ctx, subject, action); said.Verdict != policy.Allow {
					return said
				}
				return policy.Opinion{}
			})
	}
	return restricting
}

func (d *Daemon) checkReach(owners []int, target *sessions.Header) error {
	parents, err := d.sessionsOf(owners)
	if err != nil {
		return err
	}
	parents = slices.DeleteFunc(parents, func(h *sessions.Header) bool { return h.ID == target.ID && len(parents) > 1 })
	if len(parents) == 0 {
		parents = []*sessions.Header{{Project: target.Project, Tree: target.Tree}}
	}
	refuse := func(format string, args ...any) error {
		return InsideScope.Errorf("a process that an agent started cannot use a session "+format, args...).
			Try("run this in a terminal of your own")
	}
	sameReach := false
	for _, parent := range parents {
		level := target.Settings.Autonomy
		limit := parent.Settings.Autonomy
		if policy.Exceeds(level, limit) {
			return refuse("with autonomy %s, which is more than its own %s",
				cmp.Or(level, policy.Safe), cmp.Or(limit, policy.Safe))
		}
		sameReach = sameReach ||
			(parent.Project == target.Project && parent.Settings.NoProject == target.Settings.NoProject &&
				(target.Worktree != nil || target.Tree == parent.Tree))
	}
	if !sameReach {
		return refuse("that works in %s, under other rules or on other files than its own", target.Tree)
	}
	return nil
}

// sessionsOf returns the live sessions of the given processes.
func (d *Daemon) sessionsOf(pids []int) (headers []*sessions.Header, err error) {
	processes, err := d.Processes()
	if err != nil {
		return nil, err
	}
	live, err := d.Live()
	for _, session := range live {
		if slices.ContainsFunc(processes, func(p Process) bool {
			return p.Endpoint == session.Endpoint && slices.Contains(pids, p.PID)
		}) {
			header, err := session.Log.Header()
			if err != nil {
				return nil, err
			}
			headers = append(headers, header)
		}
	}
	return headers, err
}
