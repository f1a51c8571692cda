package sessions_test

import (
	"path/filepath"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"meltemi/fleet/autonomy"
	"meltemi/internal/fspath"
	"meltemi/sessions"
	"meltemi/sessions/policy"
	"meltemi/test/pipeagent"
)

// rig is one session's log and agent, with the configuration that its next run gets.
type rig struct {
	*testing.T
	agent    *pipeagent.Agent
	config   sessions.Config
	policy   *policy.Policy
	requests chan int // the id of each request, once it waits for a person
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	tree := fspath.Canonical(t.TempDir())
	r := &rig{
		T:        t,
		agent:    pipeagent.New(),
		policy:   &policy.Policy{Subject: policy.Subject{Dir: tree, Tree: tree, Autonomy: autonomy.Safe}},
		requests: make(chan int, 16),
	}
	var lastID atomic.Int64
	announced := map[int]bool{}
	r.config = sessions.Config{
		Header: sessions.Header{
			Version: sessions.FormatVersion, ID: "id", Name: "s", Agent: "piped", Entry: "piped",
			Project: tree, Tree: tree, Dir: tree,
		},
		Log:           sessions.Log(filepath.Join(t.TempDir(), "log.jsonl")),
		Start:         r.agent.Start,
		Workspace:     sessions.Untracked{},
		Policy:        func() *policy.Policy { return r.policy },
		Asking:        sessions.Asking{Attended: true, NextID: func() (int, error) { return int(lastID.Add(1)), nil }},
		HandshakeWait: time.Hour,
		LeverWait:     time.Hour,
		Changed: func(now sessions.Summary) {
			for _, id := range now.Pending {
				if !announced[id] {
					announced[id] = true
					r.requests <- id
				}
			}
		},
	}
	return r
}

// start opens the session, or resumes it if it has run before.
func (r *rig) start() *sessions.Session {
	r.Helper()
	s, err := sessions.New(r.config)
	r.check(err)
	s.Start()
	r.Cleanup(s.Close)
	r.check(s.Ready(r.Context()))
	return s
}

func (r *rig) enqueue(s *sessions.Session, prompt string) *sessions.Turn {
	r.Helper()
	turn, err := s.Enqueue(sessions.Prompt{Text: prompt})
	r.check(err)
	return turn
}

// result waits for a turn, which must not fail.
func (r *rig) result(turn *sessions.Turn) sessions.Result {
	r.Helper()
	result, err := turn.Result()
	r.check(err)
	return result
}

func (r *rig) ask(s *sessions.Session, prompt string) sessions.Result {
	r.Helper()
	return r.result(r.enqueue(s, prompt))
}

// logged returns the log's events from cursor on.
func (r *rig) logged(cursor int64) (all []sessions.Event) {
	r.Helper()
	r.check(r.config.Log.Replay(&r.config.Header, cursor, func(events []sessions.Event) {
		all = append(all, events...)
	}))
	return all
}

func (r *rig) decisions() (all []sessions.Decision) {
	r.Helper()
	for _, event := range r.logged(0) {
		if event.Type == sessions.RecordDecision {
			all = append(all, *event.Decision)
		}
	}
	return all
}

func (r *rig) history() sessions.History {
	r.Helper()
	past, err := r.config.Log.History()
	r.check(err)
	return past
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}
