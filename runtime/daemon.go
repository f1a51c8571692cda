// Package runtime is the daemon: it opens and resumes sessions, owns them while they live, and reaches
// those that other processes own.
//
// There is no daemon process as such. Whichever process opens a session owns it, and others find
// that owner through claim files in the data folder.
package runtime

import (
	"context"
	"slices"
	"sync"

	"meltemi/fleet"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/runtime/govern"
	"meltemi/runtime/project"
	"meltemi/runtime/sandbox"
	"meltemi/runtime/store"
	"meltemi/runtime/wire"
	"meltemi/runtime/work"
	"meltemi/sessions"
)

// Config is what a daemon needs from the packages above it.
type Config struct {
	Paths store.Paths
	// Verbs runs a verb in d, for a socket client.
	Verbs func(ctx context.Context, d *Daemon, caller Caller, verb string, params jsonx.Raw) (any, error)
	// LoadInit runs a project's init.lua files.
	LoadInit govern.LoadInit

	// Agents, if set, resolves names in place of each project's own fleet.
	Agents *fleet.Fleet
	// StartAgent, if set, stands in for the process of every agent.
	StartAgent sessions.Starter
}

// Daemon owns this process's sessions. Its exported fields are the parts that need no session of its own.
type Daemon struct {
	Store    *store.Store
	Projects project.Loader
	Governor *govern.Governor
	Files    *work.Files

	config   Config
	watchers watchers

	stopping  chan struct{} // closed by Stop
	emptied   chan struct{} // closed by Close, once every session has ended
	stopOnce  sync.Once
	closeOnce sync.Once

	mu     sync.Mutex // guards the rest; it is never held while a session is called
	role   wire.Role
	owned  []*owned
	closed bool
	server *wire.Server
}

// owned is a session of this process.
type owned struct {
	*sessions.Session
	governed *govern.Governed
	sandbox  *sandbox.Sandbox // nil if it has none
}

// NewDaemon returns a daemon that does nothing, and holds nothing, until it is used.
func NewDaemon(config Config) *Daemon {
	d := &Daemon{
		Store:    &store.Store{Paths: config.Paths},
		Projects: project.Loader{Paths: config.Paths},
		config:   config,
		stopping: make(chan struct{}),
		emptied:  make(chan struct{}),
		role:     wire.RoleCommand,
	}
	d.Governor = govern.New(d.Store, d.Projects, config.LoadInit)
	d.Files = &work.Files{Store: d.Store, Projects: d.Projects, Governor: d.Governor}
	return d
}

// Apart returns a daemon like d that has other folders, and so none of its rules, Lua or sessions.
func (d *Daemon) Apart(paths store.Paths, agents *fleet.Fleet) *Daemon {
	config := d.config
	config.Paths = paths
	config.Agents = agents
	return NewDaemon(config)
}

// Become sets the role of a process that is not a plain command. Call it before any session opens.
func (d *Daemon) Become(role wire.Role) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.role = role
}

func (d *Daemon) currentRole() wire.Role {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.role
}

// Sessions lists the live sessions that this process owns, oldest first.
func (d *Daemon) Sessions() (live []*sessions.Session) {
	for _, o := range d.ownedNow() {
		live = append(live, o.Session)
	}
	return live
}

func (d *Daemon) ownedNow() []*owned {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(d.owned), func(o *owned) bool { return o.Ended() })
}

// own adds a session to the daemon until the session ends. It reports false if the daemon is closing.
func (d *Daemon) own(o *owned) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.owned = append(d.owned, o)
	go func() {
		<-o.Done()
		o.governed.End()
		d.mu.Lock()
		defer d.mu.Unlock()
		d.owned = slices.DeleteFunc(d.owned, func(other *owned) bool { return other == o })
	}()
	return !d.closed
}

// Stop closes every session and asks the process to end; whoever runs the daemon waits on Stopping.
func (d *Daemon) Stop() {
	d.closeSessions()
	d.stopOnce.Do(func() { close(d.stopping) })
}

// Stopping is closed by Stop.
func (d *Daemon) Stopping() <-chan struct{} { return d.stopping }

// Drain lets every session run its queue and close, and init.lua's handlers act on how they ended,
// unless ctx ends first.
func (d *Daemon) Drain(ctx context.Context) {
	inits := d.Governor.Inits()
	for _, init := range inits {
		init.Settle(ctx)
	}
	for _, s := range d.Sessions() {
		s.Drain()
	}
	d.WaitForSessions(ctx)
	for _, init := range inits {
		if ctx.Err() == nil {
			init.AwaitHandlers(ctx)
		}
	}
}

// WaitForSessions waits until every session here has ended, or ctx does, or Stop is called.
func (d *Daemon) WaitForSessions(ctx context.Context) {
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
	d.closeOnce.Do(func() {
		d.closeSessions()
		close(d.emptied)
		d.mu.Lock()
		server := d.server
		d.mu.Unlock()
		if server != nil {
			server.Close()
		}
		d.Governor.Close()
	})
}

var errShuttingDown = fault.Refused.Errorf("this meltemi is shutting down").Try("run the command again")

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
