package runtime

import (
	"testing"
	"time"

	"meltemi/internal/duration"
	"meltemi/runtime/wire"
	"meltemi/sessions"
)

// longWait keeps a request waiting for as long as any test needs.
const longWait = duration.Duration(time.Hour)

func TestAWatcherHearsOfLiveSessionsAndThenOfEachChange(t *testing.T) {
	r := newRig(t)
	r.open(Options{Name: "over"}).Close()
	s := r.open(Options{Name: "s", Tuning: Tuning{AskWait: longWait}})
	told := r.watch(r.daemon)
	r.equal("changes at first", len(told), 1)
	r.equal("it is this process's own", told.until("s", sessions.Idle).Own == s, true)

	r.enqueue("run make")
	id := told.until("s", sessions.Waiting).Summary.Pending[0]
	asker, err := r.daemon.FindAsker(r.caller, id)
	r.check(err)
	answered, err := asker.Deny(t.Context(), DenyRequest{ID: id})
	r.check(err)
	r.equal("outcome", answered.Outcome, sessions.Denied)
	r.equal("turns", told.until("s", sessions.Idle).Summary.Turns, 1)
	s.Close()
	told.until("s", sessions.Closed)
	r.equal("changes after the end", len(told), 0)
}

func TestAWatcherHearsOfOtherOwnersWhicheverStartedFirst(t *testing.T) {
	r := newRig(t)
	r.open(Options{Name: "earlier"})
	told := r.watch(r.newDaemon())
	r.equal("it is the watcher's own", told.until("earlier", sessions.Idle).Own != nil, false)

	r.daemon = r.newDaemon()
	later := r.open(Options{Name: "later"})
	r.equal("log", told.until("later", sessions.Idle).Log, later.Log())
	r.daemon.Close()
	told.until("later", sessions.Closed)
}

func TestOnlyAnOwnerWithoutATerminalOffersItsRequests(t *testing.T) {
	for role, offered := range map[wire.Role]int{wire.RoleDetached: 1, wire.RoleShell: 0} {
		t.Run(string(role), func(t *testing.T) {
			r := newRig(t)
			r.daemon.Become(role)
			r.open(Options{Name: "s", Tuning: Tuning{AskWait: longWait}})
			r.enqueue("run make")
			told := r.watch(r.newDaemon())
			r.equal("offered", len(told.until("s", sessions.Waiting).Offered), offered)
		})
	}
}
