package sandbox

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"meltemi/internal/enclosure"
	"meltemi/internal/prose"
	"meltemi/internal/scope"
	"meltemi/sessions"
	"meltemi/sessions/grant"
	"meltemi/sessions/policy"
)

// Live is the sandbox of a session whose agent runs. It is a sessions.Sandbox.
type Live struct {
	*Sandbox
	Launch Launch
	// Session must be set before the agent starts.
	Session *sessions.Session

	origins origins

	mu        sync.Mutex // guards the rest
	run       *Run
	turnBegan time.Time
	unpinned  []string                // the pins that were missing then
	verdicts  map[verdictKey]*verdict // of this turn
	refused   grant.Set               // by the person, who is not asked again
	reported  grant.Set               // blocks that the person has been told of
	news      []string                // for the agent's next prompt
	ports     []sessions.Port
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
	l.verdicts = map[verdictKey]*verdict{}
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
	l.mu.Lock()
	run := l.run
	l.refused = l.refused.Without(add...)
	l.reported = l.reported.Without(add...)
	maps.DeleteFunc(l.verdicts, func(_ verdictKey, v *verdict) bool { return v.isGiven() })
	l.mu.Unlock()
	if run == nil || run.Started() != nil {
		return own, nil
	}
	if err := run.applyGrants(); err != nil {
		l.setOwn(before.Without(revoke...))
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
	l.run.network.look()
	l.mu.Lock()
	defer l.mu.Unlock()
	const clockLag = 10 * time.Millisecond // of the times that files are given
	l.turnBegan = time.Now().Add(-clockLag)
	l.unpinned = l.missingPins()
	clear(l.verdicts)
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
		if isFile(path) {
			l.tell(path + " was made during this turn, and the agent obeys it also outside the sandbox; check it")
		}
	}
	if folders := l.run.takeNotCopied(); len(folders) > 0 {
		l.tell(prose.List(folders) + " is read-only in the sandbox, because the disk of Meltemi's data takes no overlay")
	}
}

func (r *Run) takeNotCopied() (folders []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	folders = r.notCopied
	r.notCopied = nil
	return folders
}

func (l *Live) origin(conn net.Conn) origin {
	socket, err := l.run.box.FarEnd(conn)
	if err != nil {
		return fromCommand
	}
	return l.origins.of(socket)
}

func (l *Live) isAgents(socket enclosure.Socket) bool { return l.origins.mayBeAgents(socket) }

func (l *Live) portsChanged(ports []sessions.Port) {
	l.mu.Lock()
	known := l.ports
	l.ports = ports
	l.mu.Unlock()
	l.Session.SetPorts(ports)
	for _, port := range ports {
		if !slices.Contains(known, port) {
			l.tell(fmt.Sprintf("the session's port %d is at %s", port.Port, port.URL))
		}
	}
}

// verdictKey is what a verdict on a connection holds for. The many connections of one download are decided once.
type verdictKey struct {
	thing  grant.Thing
	from   origin
	policy *policy.Policy
}

type verdict struct {
	given chan struct{}
	err   error
}

func (v *verdict) isGiven() bool {
	select {
	case <-v.given:
		return true
	default:
		return false
	}
}

func (l *Live) permit(ctx context.Context, from origin, address string) error {
	thing, _ := grant.ToReach("tcp://" + address)
	key := verdictKey{thing, from, l.Policy()}
	l.mu.Lock()
	v, isKnown := l.verdicts[key]
	if !isKnown {
		v = &verdict{given: make(chan struct{})}
		l.verdicts[key] = v
	}
	wasRefused := slices.Contains(l.refused, thing) && from != fromAllowed
	l.mu.Unlock()
	if !isKnown {
		v.err = l.decide(ctx, address, thing, from, wasRefused)
		close(v.given)
	}
	<-v.given
	return v.err
}

func (l *Live) decide(ctx context.Context, address string, thing grant.Thing, from origin, wasRefused bool) error {
	if wasRefused {
		return l.refusal(address, policy.Opinion{})
	}
	decision := l.Session.Connect(ctx, address, from == fromAllowed)
	if decision.Outcome == sessions.Allowed {
		return nil
	}
	if len(decision.Actions) > 0 && decision.Actions[0].Verdict == policy.Deny {
		return l.refusal(address, decision.Actions[0].Opinion)
	}
	if decision.By == sessions.ByPerson {
		l.mu.Lock()
		l.refused = l.refused.With(thing)
		l.mu.Unlock()
	}
	l.report(grant.Set{thing})
	return l.refusal(address, policy.Opinion{})
}
