package scripting

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	lua "github.com/yuin/gopher-lua"

	"meltemi/commands"
	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/sessions"
)

// handlerGrace is how long the handlers of ended sessions may keep a process from leaving, once no
// agent works for them.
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
	cursor   int64         // after the latest record that has been handled
	until    int64         // if set, the log from here on is for the handlers that have replaced these
	advanced chan struct{} // closed by the next change
	// openers are the handlers that led to this session. They do not hear of it, or each would open another for ever.
	openers []*lua.LFunction
}

type handlersKey struct{}

// handlersOf returns the handler that ctx belongs to, after those that opened the session it is hearing of.
func handlersOf(ctx context.Context) []*lua.LFunction {
	handlers, _ := ctx.Value(handlersKey{}).([]*lua.LFunction)
	return handlers
}

// credit notes the handlers, if any, on whose behalf the caller opens sessions.
func (e *events) credit(call *commands.Call) {
	handlers := handlersOf(call.Context)
	opened := call.Opened
	if handlers == nil {
		return
	}
	call.Opened = func(session *sessions.Session) {
		opened(session)
		e.mu.Lock()
		defer e.mu.Unlock()
		for _, f := range e.feeds {
			if f.session == session {
				f.openers = handlers
			}
		}
	}
}

func (e *events) wants() map[string]bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.wanted
}

func (e *events) any() bool { return len(e.wants()) > 0 }

// on is m.on(event, handler).
func (s *state) on(L *lua.LState) int {
	name := L.CheckString(1)
	known := append(eventNames(), "permission")
	if !slices.Contains(known, name) {
		raise(L, fault.Usage.Errorf("there is no event %q", name).Try("%s", fault.Suggest(name, known)))
	}
	handler := L.CheckFunction(2)
	e := &s.events
	if name == "permission" {
		s.hooks.add(handler)
		s.home.call.Daemon.Governor.Record()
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
		s.followLate(f, f.session.Logged())
	}
	return 0
}

// followLate is for handlers that come late, and hear only what is logged from cursor on. The caller holds events.mu.
func (s *state) followLate(f *feed, cursor int64) {
	if !f.followed && f.until == 0 && !f.session.Ended() {
		f.followed = true
		f.cursor = cursor
		f.opened = true
		f.turn = lastTurn(f.session)
		go s.follow(f, cursor)
	}
}

// watchFrom is watch for a session that is already under way.
func (s *state) watchFrom(session *sessions.Session, cursor int64) {
	e := &s.events
	e.mu.Lock()
	defer e.mu.Unlock()
	f := &feed{session: session, advanced: make(chan struct{})}
	e.feeds = append(e.feeds, f)
	if len(e.wanted) > 0 {
		s.followLate(f, cursor)
	}
}

// stopAt has the handlers hear of nothing that a session logs from cursor on.
func (e *events) stopAt(session *sessions.Session, cursor int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, f := range e.feeds {
		if f.session == session && f.until == 0 {
			f.until = cursor
		}
	}
}

// due returns the records that are this feed's to handle, and whether later ones are.
func (e *events) due(f *feed, records []sessions.Event) (due []sessions.Event, more bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	late := slices.IndexFunc(records, func(r sessions.Event) bool { return f.until > 0 && r.Cursor > f.until })
	if late >= 0 {
		return records[:late], false
	}
	return records, true
}

// lastTurn is the number of the latest turn that is over.
func lastTurn(session *sessions.Session) int {
	if past, _ := session.Log().History(); past.Last != nil {
		return past.Last.Turn
	}
	return 0
}

// watch has the state's handlers, present and future, hear of a session that has just started.
func (s *state) watch(session *sessions.Session) {
	e := &s.events
	e.mu.Lock()
	defer e.mu.Unlock()
	f := &feed{session: session, followed: len(e.wanted) > 0, advanced: make(chan struct{})}
	e.feeds = append(slices.DeleteFunc(e.feeds, func(f *feed) bool {
		return f.over || (!f.followed && f.session.Ended())
	}), f)
	if f.followed {
		go s.follow(f, session.Started())
	}
}

func (s *state) follow(f *feed, cursor int64) {
	advance := func(change func()) {
		s.events.mu.Lock()
		defer s.events.mu.Unlock()
		change()
		close(f.advanced)
		f.advanced = make(chan struct{})
	}
	defer advance(func() { f.over = true })
	ctx := s.life
	n := narrator{source: Source{Agent: f.session.Header().Agent}}
	following, stop := context.WithCancel(ctx)
	defer stop()
	err := f.session.Follow(following, cursor, func(records []sessions.Event) {
		records, more := s.events.due(f, records)
		if !more {
			stop()
		}
		var told []event
		wanted := s.events.wants()
		for i := range records {
			told = n.take(told, &records[i], wanted)
		}
		s.dispatch(ctx, f, told)
		advance(func() { f.pass(records) })
	})
	if err != nil && following.Err() == nil {
		s.handlerFailed(err)
	}
}

// pass moves the feed past records that have been handled. The caller holds events.mu.
func (f *feed) pass(records []sessions.Event) {
	for i := range records {
		r := &records[i]
		f.cursor = r.Cursor
		switch r.Type {
		case sessions.RecordResult, sessions.RecordDropped:
			f.turn = max(f.turn, r.Turn)
		case sessions.RecordOpened:
			f.opened = true
		}
	}
}

func (s *state) dispatch(ctx context.Context, f *feed, told []event) {
	if len(told) == 0 || s.Acquire(ctx) != nil {
		return
	}
	defer s.Release()
	s.events.mu.Lock()
	openers := slices.Clip(f.openers)
	s.events.mu.Unlock()
	for _, e := range told {
		for _, handler := range s.events.handlers[e.name] {
			if slices.Contains(openers, handler) {
				continue
			}
			_, err := s.Protect(context.WithValue(ctx, handlersKey{}, append(openers, handler)),
				handler, e.arguments(s.Root)...)
			if err != nil && ctx.Err() == nil {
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
	table.Metatable = L.GetTypeMetatable(handleType)
	if e.text != nil {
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
	if handlersOf(ctx) != nil { // a handler would wait for itself
		return
	}
	if err != nil {
		result = fault.From(err).Done
	}
	turn, _ := result.(sessions.Result)
	closed, _ := result.(sessions.Summary)
	s.awaitFeeds(ctx, func(f *feed) bool {
		if id := f.session.Header().ID; verb.Watch != commands.WatchTurn || id != turn.Session {
			// A long verb opens and closes sessions of its own, so their ends are waited for too.
			return f.session.Ended() && (id == closed.Session || verb.Long)
		}
		return f.session.Ended() || !f.opened || (turn.StopReason != "" && f.turn < turn.Turn)
	})
}

// watched returns the live sessions that handlers hear of.
func (e *events) watched() (live []*sessions.Session) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, f := range e.feeds {
		if f.followed && !f.session.Ended() {
			live = append(live, f.session)
		}
	}
	return live
}

// settle waits until the sessions are idle and the handlers have heard their turns, which may lead to more.
func (s *state) settle(ctx context.Context) {
	heard := map[*sessions.Session]*sessions.Turn{}
	for again := true; again && ctx.Err() == nil; {
		again = false
		for _, session := range s.events.watched() {
			if turn, _ := session.Settled(ctx); turn != nil && turn != heard[session] {
				heard[session] = turn
				again = true
				s.awaitFeeds(ctx, func(f *feed) bool { return f.session == session && f.turn < turn.Number })
			}
		}
	}
}

// owesLastWords reports whether the feed will get no new events, but its handlers have not yet heard them all.
func (f *feed) owesLastWords() bool {
	if f.until > 0 {
		return f.cursor < f.until
	}
	return f.session.Ended()
}

// awaitHandlers waits for the handlers of the sessions that have ended or were handed over. It gives up after
// handlerGrace, unless a handler has an agent at work and patience has not ended.
func (s *state) awaitHandlers(patience context.Context) {
	for {
		ctx, cancel := context.WithTimeout(s.life, handlerGrace)
		s.awaitFeeds(ctx, (*feed).owesLastWords)
		late := errors.Is(ctx.Err(), context.DeadlineExceeded)
		cancel()
		if !late {
			return
		}
		agentAtWork := slices.ContainsFunc(s.events.watched(), func(session *sessions.Session) bool {
			return session.Summary().State != sessions.Idle
		})
		if patience.Err() != nil || !agentAtWork {
			s.handlerFailed(fault.Lua.Errorf("an event handler was still running %s after its session ended",
				handlerGrace).
				Try("make it shorter"))
			s.kill()
		}
	}
}
