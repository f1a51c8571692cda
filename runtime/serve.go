package runtime

import (
	"context"
	"fmt"
	"io"
	"slices"

	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/runtime/wire"
)

// Listen opens this process's socket, unless it is open.
func (d *Daemon) Listen() (_ *wire.Server, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil, errShuttingDown
	}
	if d.server == nil {
		d.server, err = wire.Listen(d.Store.Paths, d.role, service{d})
	}
	return d.server, err
}

// ServeStreams speaks the socket's protocol on r and w, until r ends and its calls are answered.
func (d *Daemon) ServeStreams(ctx context.Context, r io.Reader, w io.Writer, dir string) {
	wire.ServeStreams(ctx, r, w, dir, d.currentRole(), service{d})
}

// service is the daemon as its clients see it.
type service struct{ daemon *Daemon }

func (s service) Call(ctx context.Context, from wire.Origin, method string, params jsonx.Raw) (any, error) {
	caller := Caller{Origin: from, KeepsSessions: true}
	if method == wire.MethodWatch && !from.Principal.Confined {
		return nil, s.daemon.serveWatch(ctx, &caller)
	}
	return s.daemon.config.Verbs(ctx, s.daemon, caller, method, params)
}

func (s service) NeighbourStarted() { s.daemon.watchers.lookAround() }

// ProcessReport is a running meltemi with the names of its sessions.
type ProcessReport struct {
	wire.Process
	Sessions []string `json:"sessions"`

	projects []string // the projects that Sessions belong to
}

// Processes lists every meltemi that listens, oldest first, without contacting any.
func (d *Daemon) Processes() (reports []ProcessReport, err error) {
	processes, err := wire.Processes(d.Store.Paths)
	if err != nil {
		return nil, err
	}
	live, err := d.Store.Live()
	for _, process := range processes {
		report := ProcessReport{Process: process}
		for _, session := range live {
			if session.Endpoint == process.Endpoint {
				report.Sessions = append(report.Sessions, session.Name)
				report.projects = append(report.projects, session.Project)
			}
		}
		reports = append(reports, report)
	}
	return reports, err
}

func (d *Daemon) isSelf(process wire.Process) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.server != nil && d.server.Endpoint() == process.Endpoint
}

// Reload applies edits of the policy to the sessions here, and to those of the caller's project in
// every other process. It returns their names.
func (d *Daemon) Reload(ctx context.Context, c *Caller) (Reloaded, error) {
	names, err := d.Governor.Reload()
	if err == nil && len(names) == 0 {
		err = d.Governor.Check(c.Dir)
	}
	if err != nil {
		failure := fault.From(fmt.Errorf("%w; the old policy stays in force", err))
		if fault.NotTrusted.Is(err) {
			failure = failure.Try("accept them with `trust`, then `reload` again")
		}
		return Reloaded{}, failure
	}
	reloaded := Reloaded{names}
	if c.Forwarded {
		return reloaded, nil
	}
	processes, err := d.Processes()
	root := d.Projects.Root(c.Dir)
	for _, process := range processes {
		if d.isSelf(process.Process) || !slices.Contains(process.projects, root) {
			continue
		}
		var there Reloaded
		err := wire.Call{From: c.Origin, Method: "reload", Result: &there}.Forward(ctx, process.Endpoint)
		if err != nil && !fault.Unreachable.Is(err) {
			return reloaded, fault.From(err).After(reloaded)
		}
		reloaded.Sessions = append(reloaded.Sessions, there.Sessions...)
	}
	return reloaded, err
}

// Reloaded is the result of `reload`.
type Reloaded struct {
	Sessions []string `json:"sessions"`
}

// StopBackground ends `serve` and the owners of detached sessions, and returns them.
func (d *Daemon) StopBackground(ctx context.Context, c *Caller) ([]ProcessReport, error) {
	inBackground := func(role wire.Role) bool { return role == wire.RoleServe || role == wire.RoleDetached }
	if c.Forwarded {
		if inBackground(d.currentRole()) {
			d.Stop()
		}
		return nil, nil
	}
	processes, err := d.Processes()
	processes = slices.DeleteFunc(processes, func(p ProcessReport) bool { return !inBackground(p.Role) })
	for _, process := range processes {
		if d.isSelf(process.Process) {
			defer d.Stop()
			continue
		}
		err := wire.Call{From: c.Origin, Method: "stop"}.Forward(ctx, process.Endpoint)
		if err != nil && !fault.Unreachable.Is(err) {
			return processes, err
		}
	}
	return processes, err
}
