// Package access says who a caller is, and which sessions are theirs to use.
package access

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"

	"meltemi/internal/fault"
	"meltemi/internal/ipc"
	"meltemi/internal/scope"
	"meltemi/runtime/runner"
)

// Principal is who makes a call: a person, or a process that agents started.
//
// Every field only takes rights away, and each entry must allow what is asked. So a caller may say of
// itself what it likes, and evidence from different sources is simply added up.
type Principal struct {
	// Sessions are the ids of the sessions that the caller runs inside. There are several when an
	// agent has opened a session of its own.
	Sessions []string `json:"sessions,omitempty" help:"set by meltemi itself, for a verb that came from inside those sessions"`
	// Owners are the processes that started it, where no session is known; 0 is one that is not known either.
	Owners []int `json:"scopes,omitempty" help:"set by meltemi itself, for a verb that came from inside those processes' scopes"`
	// Confined says that the caller is in a sandbox, and so may not even read of other sessions.
	Confined bool `json:"confined,omitzero" help:"set by meltemi itself, for a verb that came from inside a sandbox"`
}

// IsPerson reports whether nothing ties the caller to an agent.
func (p Principal) IsPerson() bool { return len(p.Sessions)+len(p.Owners) == 0 }

// And returns the principal that is both.
func (p Principal) And(other Principal) Principal {
	return Principal{
		Sessions: union(p.Sessions, other.Sessions),
		Owners:   union(p.Owners, other.Owners),
		Confined: p.Confined || other.Confined,
	}
}

func union[T cmp.Ordered](a, b []T) []T {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

// OfThisProcess is who started this process. Its environment says so even where its ancestors cannot
// be seen, and its ancestors say so even if the environment was cleared.
var OfThisProcess = sync.OnceValue(func() Principal {
	p := ofProcess(os.Getpid())
	if id := os.Getenv(runner.SessionVariable); id != "" {
		p = p.And(Principal{Sessions: []string{id}})
	}
	return p
})

// OfPeer is who is at the other end of a socket, as far as the system tells.
func OfPeer(conn net.Conn) Principal {
	pid, err := ipc.PeerPID(conn)
	if err != nil {
		return Principal{Owners: []int{0}}
	}
	return ofProcess(pid)
}

func ofProcess(pid int) Principal { return ofScopes(scope.Enclosing(pid)) }

// ofScopes takes a process's scopes, innermost first. One without a label belongs to the session around
// it, if there is one: an adapter starts its agent's program in a scope of its own.
func ofScopes(scopes []scope.Scope) (p Principal) {
	for _, enclosing := range scopes {
		if enclosing.Label == "" {
			p.Owners = append(p.Owners, enclosing.Owner)
			continue
		}
		p.Sessions = append(p.Sessions, enclosing.Label)
		p.Owners = nil
	}
	return p
}

// Refuse returns the refusal of what p tried to do, such as "answer a request".
func (p Principal) Refuse(doing string, args ...any) error {
	tried := fmt.Sprintf(doing, args...)
	if len(p.Sessions) == 0 { // most often a script's command, but an agent that is only probed has no session either
		return fault.InsideScope.Errorf("a process that a script or an agent started cannot %s", tried).
			Try("run this in a terminal of your own; os.execute, io.popen and m.exec give only an agent's rights")
	}
	return fault.InsideScope.Errorf("a process that an agent started cannot %s", tried).
		Try("run this in a terminal of your own; a session's checks, set-up and exec count as its agent's")
}
