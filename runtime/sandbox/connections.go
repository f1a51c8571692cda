package sandbox

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"

	"meltemi/internal/enclosure"
	"meltemi/sessions"
	"meltemi/sessions/grant"
	"meltemi/sessions/policy"
)

// A Live is the judge of its agent's run. It has the session decide, which may ask a person.

// verdicts remembers what was decided, so that the many connections of one download are decided once.
type verdicts struct {
	mu      sync.Mutex
	known   map[verdictKey]error // of this turn; nil allows
	gates   map[grant.Thing]*sync.Mutex
	refused grant.Set // by the person, who is not asked again
	// changes counts those of the session's grants, and revocations those that took something away.
	changes, revocations int
}

// verdictKey is what a verdict holds for.
type verdictKey struct {
	address     string
	from        origin
	policy      *policy.Policy
	revocations int
}

func (v *verdicts) begin(refused grant.Set) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.known = map[verdictKey]error{}
	v.gates = map[grant.Thing]*sync.Mutex{}
	v.refused = refused
}

func (v *verdicts) forget() {
	v.mu.Lock()
	defer v.mu.Unlock()
	clear(v.known)
}

// grantsChanged drops the verdicts that may no longer be right.
func (v *verdicts) grantsChanged(added, revoked grant.Set) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.changes++
	if len(revoked) > 0 {
		v.revocations++
	}
	v.refused = v.refused.Without(added...)
	maps.DeleteFunc(v.known, func(_ verdictKey, refusal error) bool { return refusal != nil })
}

// gate is held while a connection that takes thing is decided, so that one answer serves all that wait.
func (v *verdicts) gate(thing grant.Thing) *sync.Mutex {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.gates[thing] == nil {
		v.gates[thing] = &sync.Mutex{}
	}
	return v.gates[thing]
}

func (l *Live) permit(ctx context.Context, from origin, address string) error {
	thing, _ := grant.ToReach(address)
	v := &l.verdicts
	gate := v.gate(thing)
	gate.Lock()
	defer gate.Unlock()

	key := verdictKey{address: address, from: from, policy: l.Policy()}
	v.mu.Lock()
	key.revocations = v.revocations
	refusal, isKnown := v.known[key]
	changes := v.changes
	wasRefused := slices.Contains(v.refused, thing)
	v.mu.Unlock()
	if isKnown {
		return refusal
	}

	decision := l.Session.Connect(ctx, sessions.Outbound{
		Address: address, Covered: from == fromAllowed, Refused: wasRefused,
	})
	if decision.Outcome != sessions.Allowed {
		ruling := policy.Ruling{Actions: decision.Actions}
		refusal = l.refusal(address, &ruling)
		l.report(ruling.Needs())
	}

	v.mu.Lock()
	defer v.mu.Unlock()
	v.refused = v.refused.With(decision.Refuses()...)
	if refusal == nil || changes == v.changes { // a grant may have overtaken a refusal
		v.known[key] = refusal
	}
	return refusal
}

func (l *Live) origin(conn net.Conn) origin {
	socket, err := l.run.box.FarEnd(conn)
	if err != nil {
		return fromCommand
	}
	return l.origins.of(socket)
}

func (l *Live) isAgents(socket enclosure.Socket) bool { return l.origins.mayBeAgents(socket) }

// portsChanged tells of each address once, however often its server is restarted.
func (l *Live) portsChanged(ports []sessions.Port) {
	l.Session.SetPorts(ports)
	for _, port := range ports {
		l.mu.Lock()
		isNews := !slices.Contains(l.toldPorts, port)
		if isNews {
			l.toldPorts = append(l.toldPorts, port)
		}
		l.mu.Unlock()
		if isNews {
			l.tell(DescribePort(port))
		}
	}
}

// DescribePort says where the person reaches a port of the sandbox.
func DescribePort(port sessions.Port) string {
	return fmt.Sprintf("the session's port %d is at %s", port.Port, port.URL)
}
