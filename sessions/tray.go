package sessions

import (
	"context"
	"slices"
	"sync"
	"time"

	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/rpc"
	"meltemi/sessions/dialect"
	"meltemi/sessions/policy"
)

// Request is a permission request, or a question, that waits for a person.
type Request struct {
	ID      int               `json:"id"`
	Session string            `json:"session"`
	Name    string            `json:"name"`
	Title   string            `json:"title"`           // what is asked, in full
	Reason  string            `json:"reason,omitzero"` // why the policy left it to a person
	Source  string            `json:"source,omitzero"`
	Call    *dialect.ToolCall `json:"call,omitzero"`
	Actions []policy.Action   `json:"actions,omitempty"`
	Needs   []Need            `json:"needs,omitempty"`
	Fields  []Field           `json:"fields,omitempty"` // of a question
	// Project is the project of the request's session. It is set only in another project's listing.
	Project string `json:"project,omitzero"`
}

// IsQuestion reports whether the agent asks for an answer, and not for a permission.
func (r *Request) IsQuestion() bool { return r.Call == nil && len(r.Needs) == 0 }

// SeenFrom returns r, a request in project, as it is listed in the project at root.
func (r Request) SeenFrom(root, project string) Request {
	if project != root {
		r.Project = project
	}
	return r
}

// Asking says how a session reaches a person.
type Asking struct {
	// Wait is how long a request waits while nobody attends the session.
	Wait time.Duration
	// Attended says that a person is there for as long as the session lives.
	Attended bool
	// NextID numbers a request, uniquely among all sessions.
	NextID func() (int, error)
}

// tray holds the requests that wait. The session's lock guards it, but for open.
type tray struct {
	waiting    []*waiting
	attendants int
	open       sync.WaitGroup // requests of the current turn that are not yet logged
}

type waiting struct {
	Request
	cursor   int64 // a position in the log before the request's record
	answered bool
	answer   chan personsAnswer
	settled  chan Decision
}

type personsAnswer struct {
	outcome Outcome
	reason  string
	content jsonx.Raw // the filled-in form of a question
}

func (t *tray) ids() (ids []int) {
	for _, w := range t.waiting {
		ids = append(ids, w.ID)
	}
	return ids
}

func (t *tray) find(id int) int {
	return slices.IndexFunc(t.waiting, func(w *waiting) bool { return w.ID == id })
}

func (t *tray) remove(d Decision) {
	if i := t.find(d.Request); i >= 0 {
		t.waiting[i].settled <- d
		t.waiting = slices.Delete(t.waiting, i, i+1)
	}
}

// withinTurn serves a request of the agent's under a context that ends with the current turn. It
// is called under the session's lock.
func (s *Session) withinTurn(ctx context.Context, serve func(context.Context) any) rpc.Reply {
	scope := s.ctx
	finished := func() {}
	if s.current != nil {
		scope = s.current.ctx
		if scope.Err() == nil {
			s.tray.open.Add(1)
			finished = s.tray.open.Done
		}
	}
	return func() (any, error) {
		defer finished()
		within, cancel := context.WithCancel(scope)
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		return serve(within), nil
	}
}

// Attend says that a person can see this session's requests, until leave is called.
func (s *Session) Attend() (leave func()) {
	s.update(func() { s.tray.attendants++ })
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.tray.attendants--
		if s.end == nil {
			s.announceLocked()
		}
	})
}

// askPerson puts r in the tray, waits, and fills d in with what came of it. The caller must settle d.
func (s *Session) askPerson(ctx context.Context, r *Request, d *Decision) (content jsonx.Raw) {
	d.Outcome = Denied
	d.By = ByNobody
	s.mu.Lock()
	reachable := s.tray.attendants > 0 || s.config.Asking.Wait > 0
	s.mu.Unlock()
	if !reachable {
		return nil
	}
	id, err := s.config.Asking.NextID()
	if err != nil {
		d.Reason = err.Error()
		return nil
	}
	r.ID = id
	r.Session = s.config.Header.ID
	r.Name = s.config.Header.Name
	d.Request = id
	w := &waiting{Request: *r, answer: make(chan personsAnswer, 1), settled: make(chan Decision, 1)}
	// It is announced before it is logged, so that whoever sees it can answer it.
	s.update(func() {
		w.cursor = s.Logged()
		s.tray.waiting = append(s.tray.waiting, w)
	})
	if s.record(Record{Type: RecordRequest, Request: r}) != nil {
		return nil
	}
	var expired <-chan time.Time
	for {
		s.mu.Lock()
		attended := s.tray.attendants > 0
		changed := s.changed
		s.mu.Unlock()
		if attended {
			expired = nil
		} else if expired == nil {
			expired = time.After(s.config.Asking.Wait)
		}
		select {
		case <-changed:
		case <-expired:
			return nil
		case <-ctx.Done():
			d.Outcome = Withdrawn
			d.By = ""
			d.Reason = ""
			return nil
		case a := <-w.answer:
			d.Outcome = a.outcome
			d.By = ByPerson
			d.Reason = a.reason
			return a.content
		}
	}
}

// Pending lists the requests that wait for a person.
func (s *Session) Pending() (requests []Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.tray.waiting {
		requests = append(requests, w.Request)
	}
	return requests
}

// NotPending is the failure to answer a request that does not wait.
func NotPending(id int) error {
	return fault.NotFound.Errorf("request %d is not waiting; it may have been answered or cancelled", id).
		Try("`pending` lists those that wait")
}

// Allow grants request id, once. For a question, values fill its form. It returns once the decision is logged.
func (s *Session) Allow(id int, values []string) (Decision, error) {
	return s.answer(id, func(r *Request) (personsAnswer, error) {
		content, err := fillForm(r, values)
		return personsAnswer{outcome: Allowed, content: content}, err
	})
}

// Deny refuses request id. It returns once the decision is logged.
func (s *Session) Deny(id int, reason string) (Decision, error) {
	return s.answer(id, func(*Request) (personsAnswer, error) {
		return personsAnswer{outcome: Denied, reason: reason}, nil
	})
}

func (s *Session) answer(id int, give func(*Request) (personsAnswer, error)) (Decision, error) {
	s.mu.Lock()
	i := s.tray.find(id)
	if i < 0 || s.tray.waiting[i].answered {
		s.mu.Unlock()
		return Decision{}, NotPending(id)
	}
	w := s.tray.waiting[i]
	a, err := give(&w.Request)
	w.answered = err == nil
	s.mu.Unlock()
	if err != nil {
		return Decision{}, err
	}
	w.answer <- a
	if d := <-w.settled; d.By == ByPerson && d.Outcome == a.outcome {
		return d, nil
	}
	if cause := context.Cause(s.ctx); cause != nil {
		return Decision{}, cause
	}
	return Decision{}, NotPending(id)
}
