package sandbox

import (
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"meltemi/internal/fspath"
	"meltemi/internal/prose"
	"meltemi/internal/scope"
	"meltemi/sessions"
	"meltemi/sessions/grant"
)

// Live is the sandbox of a session whose agent runs. It is a sessions.Sandbox.
type Live struct {
	*Sandbox
	Launch Launch
	// Session must be set before the agent starts.
	Session *sessions.Session

	origins  origins
	verdicts verdicts

	mu        sync.Mutex // guards the rest
	run       *Run
	turnBegan time.Time
	unpinned  []string  // the pins that were missing then
	reported  grant.Set // blocks that the person has been told of
	news      []string  // for the agent's next prompt
	toldPorts []sessions.Port
}

// Launch is what a sandbox must know of the agent's launch.
type Launch struct {
	Programs []string
	Piloted  bool // an adapter of Meltemi's starts the agent's program
	Trusted  bool // the project's own agent settings apply
	// Serve takes a client of the session's endpoint.
	Serve func(net.Conn)
}

// Enclose prepares the agent's run.
func (l *Live) Enclose(command scope.Command) (*Run, error) {
	if err := l.resetAgentsSettings(); err != nil {
		return nil, NotMade(err)
	}
	r, err := l.newRun(command, ForAgent)
	if err != nil {
		return nil, err
	}
	r.programs = append(r.programs, l.Launch.Programs...)
	r.trusted = l.Launch.Trusted
	r.serve = l.Launch.Serve
	r.network.judge = l
	l.mu.Lock()
	defer l.mu.Unlock()
	l.run = r
	l.verdicts.begin(l.Session.Refused())
	l.origins = origins{run: r, piloted: l.Launch.Piloted, allowed: map[string]allowance{}}
	go r.build()
	return r, nil
}

// Wanted implements sessions.Sandbox.
func (l *Live) Wanted() (things grant.Set, why string) {
	things = l.Sandbox.Wanted()
	var reasons []string
	for _, thing := range things {
		reasons = append(reasons, l.Agent.Bundles[string(thing)])
	}
	return things, strings.Join(reasons, "; ")
}

// Change implements sessions.Sandbox.
func (l *Live) Change(add, revoke grant.Set) (own grant.Set, err error) {
	if err := MakeWritable(add); err != nil {
		return nil, err
	}
	before := l.Own()
	own = before.With(add...).Without(revoke...)
	l.setOwn(own)
	l.verdicts.grantsChanged(add, revoke)
	l.mu.Lock()
	run := l.run
	l.reported = l.reported.Without(add...)
	l.mu.Unlock()
	if run == nil || run.Started() != nil {
		return own, nil //nolint:nilerr // the grants are for the next launch
	}
	if err := run.applyGrants(); err != nil {
		l.setOwn(before.Without(revoke...))
		l.verdicts.grantsChanged(nil, add)
		_ = run.applyGrants() // the first failure says more
		return nil, err
	}
	return own, nil
}

// Prepare implements sessions.Sandbox.
func (l *Live) Prepare() error { return l.run.Prepare() }

// BeforePrompt implements sessions.Sandbox.
func (l *Live) BeforePrompt() {
	l.origins.beforePrompt()
	l.verdicts.forget()
	l.run.network.look()
	l.mu.Lock()
	defer l.mu.Unlock()
	const clockLag = 10 * time.Millisecond // of the times that files are given
	l.turnBegan = time.Now().Add(-clockLag)
	l.unpinned = l.missingPins()
}

// News implements sessions.Sandbox.
func (l *Live) News(isFirst bool) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	news := l.news
	l.news = nil
	if isFirst {
		news = slices.Insert(news, 0, l.run.briefing())
	}
	if len(news) == 0 {
		return ""
	}
	return "<sandbox>\n" + strings.Join(news, "\n") + "\n</sandbox>"
}

// tell says something to the person now, and to the agent with its next prompt.
func (l *Live) tell(text string) {
	l.mu.Lock()
	l.news = append(l.news, "The user was told: "+text+".")
	l.mu.Unlock()
	l.Session.Notice(text)
}

// Allowed implements sessions.Sandbox.
func (l *Live) Allowed(call string, reaching []string) { l.origins.allow(call, reaching) }

// Finished implements sessions.Sandbox.
func (l *Live) Finished(call, output string) {
	l.origins.forget(call)
	l.report(l.run.blockedIn(output))
}

func (l *Live) report(blocked grant.Set) {
	l.mu.Lock()
	blocked = blocked.Without(l.reported...)
	l.reported = l.reported.With(blocked...)
	l.mu.Unlock()
	if len(blocked) > 0 {
		l.tell(l.Explain(blocked))
	}
}

// AfterTurn implements sessions.Sandbox.
func (l *Live) AfterTurn() {
	l.origins.forget("")
	l.run.network.look()
	l.mu.Lock()
	began := l.turnBegan
	l.turnBegan = time.Time{}
	unpinned := l.unpinned
	l.mu.Unlock()
	if began.IsZero() { // no prompt was sent
		return
	}
	if paths := l.run.privateWrites(began); len(paths) > 0 {
		l.tell(l.run.describePrivate(paths))
	}
	for _, path := range unpinned {
		if fspath.Exists(path) {
			l.tell(path + " was made during this turn, and the agent may obey it also outside the sandbox; check it")
		}
	}
	if folders := l.run.takeNotCopied(); len(folders) > 0 {
		l.tell(prose.List(folders) +
			" is read-only in the sandbox, because the disk of Meltemi's data takes no overlay")
	}
}

func (r *Run) takeNotCopied() (folders []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	folders = r.notCopied
	r.notCopied = nil
	return folders
}
