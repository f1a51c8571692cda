package scripting

import (
	"context"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	lua "github.com/yuin/gopher-lua"

	"meltemi/commands"
	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/sessions"
)

// handlerGrace is how long the handlers of ended sessions may keep a process from leaving.
const handlerGrace = 30 * time.Second

// events are a state's handlers and the sessions that they hear of. Handlers read the log, so none
// can slow a session, and without any no log is read.
type events struct {
	handlers map[string][]*lua.LFunction // guarded by the state's lock

	mu     sync.Mutex
	wanted map[string]bool // replaced, never changed
	feeds  []*feed
}

// feed is how far one session's events have been handled. events.mu guards it.
type feed struct {
	session  *sessions.Session
	followed bool
	opened   bool
	turn     int
	over     bool
	advanced chan struct{} // closed by the next change
}

type inHandlerKey struct{}

func (e *events) wants() map[string]bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.wanted
}

func (e *events) any() bool { return len(e.wants()) > 0 }

// on is m.on(event, handler).
func (s *state) on(L *lua.LState) int {
	name, known := L.CheckString(1), append(eventNames(), "permission")
	if !slices.Contains(known, name) {
		raise(L, fault.Usage.Errorf("there is no event %q", name).Try("%s", fault.Suggest(name, known)))
	}
	handler, e := L.CheckFunction(2), &s.events
	if name == "permission" {
		s.governs = true
		s.hooks.add(handler)
		return 0
	}
	if e.handlers == nil {
		e.handlers = map[string][]*lua.LFunction{}
	}
	e.handlers[name] = append(e.handlers[name], handler)
	e.mu.Lock()
	defer e.mu.Unlock()
	wanted := map[string]bool{name: true}
	maps.Copy(wanted, e.wanted)
	e.wanted = wanted
	for _, f := range e.feeds {
		if f.followed || hasEnded(f.session) {
			continue
		}
		if log, err := os.Stat(string(f.session.Log())); err == nil { // a late handler hears only what comes after it
			f.followed, f.opened = true, true
			go s.follow(f, log.Size())
		}
	}
	return 0
}

// watch has the state's handlers, present and future, hear of a session that has just started.
func (s *state) watch(session *sessions.Session) {
	e := &s.events
	e.mu.Lock()
	defer e.mu.Unlock()
	f := &feed{session: session, followed: len(e.wanted) > 0, advanced: make(chan struct{})}
	e.feeds = append(slices.DeleteFunc(e.feeds, func(f *feed) bool { return f.over || !f.followed && hasEnded(f.session) }), f)
	if f.followed {
		go s.follow(f, session.Started())
	}
}

func (s *state) follow(f *feed, offset int64) {
	advance := func(change func()) {
		s.events.mu.Lock()
		defer s.events.mu.Unlock()
		change()
		close(f.advanced)
		f.advanced = make(chan struct{})
	}
	defer advance(func() { f.over = true })
	ctx := context.WithValue(s.life, inHandlerKey{}, true)
	n := narrator{source: Source{Agent: f.session.Header().Agent}}
	err := f.session.Follow(ctx, offset, func(records []sessions.Event) {
		var told []event
		wanted := s.events.wants()
		for i := range records {
			told = n.take(told, &records[i], wanted)
		}
		s.dispatch(ctx, told)
		advance(func() {
			for i := range records {
				if r := &records[i]; r.Type == sessions.RecordResult || r.Type == sessions.RecordDropped {
					f.turn = max(f.turn, r.Turn)
				} else if r.Type == sessions.RecordOpened {
					f.opened = true
				}
			}
		})
	})
	if err != nil && ctx.Err() == nil {
		s.handlerFailed(err)
	}
}

func (s *state) dispatch(ctx context.Context, told []event) {
	if len(told) == 0 || s.acquire(ctx) != nil {
		return
	}
	defer s.release()
	for _, e := range told {
		for _, handler := range s.events.handlers[e.name] {
			if _, err := s.protect(ctx, handler, nil, e.arguments(s.root)...); err != nil && ctx.Err() == nil {
				s.handlerFailed(s.asFault(ctx, err))
			}
		}
	}
}

// handlerFailed ends a script. init.lua and the shell go on, and say so.
func (s *state) handlerFailed(err error) {
	if s.home.abort != nil {
		s.home.abort(err)
	} else {
		s.home.console.Err.Print(view.Notice(view.Sprintf("a handler failed: %s", err)))
	}
}

// arguments are what a handler or a callback is given.
func (e event) arguments(L *lua.LState) []lua.LValue {
	fields, _ := toLua(L, e.fields)
	table, ok := fields.(*lua.LTable)
	if !ok {
		table = L.CreateTable(0, 4)
	}
	table.RawSetString("session", lua.LString(e.source.Session))
	table.RawSetString("name", lua.LString(e.source.Name))
	if e.source.Agent != "" {
		table.RawSetString("agent", lua.LString(e.source.Agent))
	}
	if e.source.Turn > 0 && table.RawGetString("turn") == lua.LNil {
		table.RawSetString("turn", lua.LNumber(e.source.Turn))
	}
	if table.Metatable = L.GetTypeMetatable(handleType); e.text != nil {
		return []lua.LValue{lua.LString(*e.text), table}
	}
	return []lua.LValue{table}
}

// awaitFeeds waits until no feed that is being followed is behind.
func (s *state) awaitFeeds(ctx context.Context, behind func(*feed) bool) {
	for e := &s.events; ctx.Err() == nil; {
		e.mu.Lock()
		i := slices.IndexFunc(e.feeds, func(f *feed) bool { return f.followed && !f.over && behind(f) })
		if i < 0 {
			e.mu.Unlock()
			return
		}
		advanced := e.feeds[i].advanced
		e.mu.Unlock()
		select {
		case <-advanced:
		case <-ctx.Done():
		}
	}
}

// catchUp waits until the handlers have heard what a verb did, so that the code after it sees their effects.
func (s *state) catchUp(ctx context.Context, verb *commands.Verb, result any, err error) {
	if ctx.Value(inHandlerKey{}) != nil { // a handler would wait for itself
		return
	}
	if err != nil {
		result = fault.From(err).Done
	}
	turn, _ := result.(sessions.Result)
	prompts := verb.Watch == commands.WatchTurn
	s.awaitFeeds(ctx, func(f *feed) bool {
		mine := prompts && f.session.Header().ID == turn.Session
		return hasEnded(f.session) || mine && (!f.opened || turn.StopReason != "" && f.turn < turn.Turn)
	})
}

// awaitHandlers lets the handlers of the sessions that have ended finish.
func (s *state) awaitHandlers() {
	ctx, cancel := context.WithTimeout(context.Background(), handlerGrace)
	defer cancel()
	if s.awaitFeeds(ctx, func(f *feed) bool { return hasEnded(f.session) }); ctx.Err() != nil {
		s.handlerFailed(ScriptFailure.Errorf("an event handler was still running %s after its session ended", handlerGrace).Try("start slow work with a detached command"))
	}
}
