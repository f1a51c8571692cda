// Package runtime is the daemon: it owns sessions, reads configuration, and answers on a socket.
//
// There is no daemon process as such. Whichever process opens a session owns it, and others find
// that owner through claim files in the data folder.
package runtime

import (
	"context"
	"net"
	"slices"
	"sync"

	"meltemi/fleet"
	"meltemi/internal/jsonx"
	"meltemi/sessions"
	"meltemi/sessions/policy"
)

// Role is what kind of process a daemon lives in.
type Role string

// The roles.
const (
	RoleCommand  Role = "command" // a one-shot verb or a script
	RoleShell    Role = "shell"
	RoleServe    Role = "serve"
	RoleBridge   Role = "bridge"
	RoleDetached Role = "detached"
)

// Caller is who a verb runs for, on whichever surface.
type Caller struct {
	Context context.Context
	Dir     string // canonical
	// Sink gets the events of the work as it happens; nil when nobody watches.
	Sink sessions.Sink
	// Attended says that a person sees those events and can answer requests.
	Attended bool
	// Hooks govern the sessions that this caller opens, beside the rules and init.lua.
	Hooks []policy.Hook
	// Budget, if set, is shared by the sessions that this caller opens.
	Budget *sessions.Budget
	// Opened, if set, is told of each session that this caller opens or resumes.
	Opened func(*sessions.Session)
	// Conn is the socket that the call came in on, or nil for a caller in this process.
	Conn net.Conn
	// Scopes are the owners of the agent scopes that the call came from, as earlier hops found them.
	Scopes []int
	// Forwarded says that another process found this one to be the owner, so the call goes no further.
	Forwarded bool
}

// Say sends a line of progress about the work called name to whoever watches.
func (c *Caller) Say(name, text string) {
	if c.Sink != nil {
		c.Sink([]sessions.Event{{Name: name, Record: sessions.Record{Type: sessions.RecordNotice, Text: text}}})
	}
}

// Daemon owns this process's sessions. Set its exported fields before first use.
type Daemon struct {
	Paths Paths
	Role  Role
	// Attended says that a person sees the requests of every session here, as in the shell.
	Attended bool
	// Agents, if set, resolves names in place of each project's own fleet.
	Agents *fleet.Fleet
	// Methods runs a verb for a socket client.
	Methods func(c Caller, method string, params jsonx.Raw) (any, error)
	// LoadInit runs the init.lua files for the project at dir.
	LoadInit func(dir string, files []LuaFile) (Init, error)
	// OnSession, if set, is told of every session that starts here.
	OnSession func(*sessions.Session)
	// OnChange, if set, is told when a session's summary changes. It must not block or call the session.
	OnChange func(sessions.Summary)
	// OnOffer, if set, shows a request of a session that lives elsewhere, and returns when ctx ends.
	OnOffer func(ctx context.Context, r sessions.Request)

	stopOnce, closeOnce sync.Once
	stopping            chan struct{}

	mu         sync.Mutex
	sessions   []*sessions.Session
	closed     bool
	server     *server
	governance governance
}

// NewDaemon returns a daemon that does nothing, and holds nothing, until it is used.
func NewDaemon(paths Paths) *Daemon {
	return &Daemon{Paths: paths, Role: RoleCommand, stopping: make(chan struct{})}
}

// Sessions lists the live sessions that this process owns, oldest first.
func (d *Daemon) Sessions() []*sessions.Session {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sessions = slices.DeleteFunc(d.sessions, func(s *sessions.Session) bool {
		select {
		case <-s.Done():
			return true
		default:
			return false
		}
	})
	return slices.Clone(d.sessions)
}

// Stop closes every session and asks the process to end; whoever runs the daemon waits on Stopping.
func (d *Daemon) Stop() {
	d.closeSessions()
	d.stopOnce.Do(func() { close(d.stopping) })
}

// Drain lets every session run its queue and close, unless ctx ends first.
func (d *Daemon) Drain(ctx context.Context) {
	for _, s := range d.Sessions() {
		s.Drain()
	}
	d.Outlast(ctx)
}

// Stopping is closed by Stop.
func (d *Daemon) Stopping() <-chan struct{} { return d.stopping }

// Outlast waits until every session here has ended, or ctx does, or Stop is called.
func (d *Daemon) Outlast(ctx context.Context) {
	for live := d.Sessions(); len(live) > 0; live = d.Sessions() {
		select {
		case <-live[0].Done():
		case <-ctx.Done():
			return
		case <-d.stopping:
			return
		}
	}
}

// Close ends every session, answers the clients that waited on them, and stops listening.
func (d *Daemon) Close() {
	d.closeSessions()
	d.mu.Lock()
	server := d.server
	d.server = nil
	d.mu.Unlock()
	if server != nil {
		server.close()
	}
	d.closeOnce.Do(d.governance.close)
}

// closeSessions also refuses new ones.
func (d *Daemon) closeSessions() {
	d.mu.Lock()
	d.closed = true
	d.mu.Unlock()
	var closing sync.WaitGroup
	for _, s := range d.Sessions() {
		closing.Go(s.Close)
	}
	closing.Wait()
}
