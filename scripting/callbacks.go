package scripting

import (
	"context"
	"sync"

	lua "github.com/yuin/gopher-lua"

	"meltemi/commands"
	"meltemi/internal/fault"
	"meltemi/scripting/vm"
	"meltemi/sessions"
)

// callbackNames are the options through which a verb's events are streamed.
func callbackNames() (names []string) {
	for _, name := range eventNames() {
		if name != "session_end" { // which comes after the verb has returned
			names = append(names, "on_"+name)
		}
	}
	return names
}

// callbacks are the on_ options of one call of a verb.
type callbacks struct {
	state     *state
	from      vm.Origin
	functions map[string]*lua.LFunction
	wanted    map[string]bool

	mu        sync.Mutex // held for a whole batch, so that events keep their order
	narrators map[string]*narrator
	over      bool
	failed    error
}

// takeCallbacks moves the callbacks out of options.
func (s *state) takeCallbacks(L *lua.LState, options *lua.LTable) *callbacks {
	c := &callbacks{
		state:     s,
		from:      s.Beside(L),
		functions: map[string]*lua.LFunction{},
		wanted:    map[string]bool{},
		narrators: map[string]*narrator{},
	}
	for _, name := range eventNames() {
		switch given := options.RawGetString("on_" + name).(type) {
		case *lua.LNilType:
		case *lua.LFunction:
			c.functions[name] = given
			c.wanted[name] = true
			options.RawSetString("on_"+name, lua.LNil)
		default:
			raise(L, fault.Usage.Errorf("on_%s takes a function, not a %s", name, given.Type()).
				Try("write on_%s = function(...) ... end", name))
		}
	}
	return c
}

// attach has the caller's events reach the callbacks, after whoever watched before. A callback that
// fails cancels the call.
func (c *callbacks) attach(call *commands.Call) (finish func()) {
	if len(c.functions) == 0 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(call.Context)
	watcher := call.Sink
	call.Context = ctx
	call.Sink = func(records []sessions.Event) {
		if watcher != nil {
			watcher(records)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.over && c.failed == nil {
			c.failed = c.deliver(ctx, records)
			if c.failed != nil {
				cancel()
			}
		}
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.over = true
		cancel()
	}
}

func (c *callbacks) deliver(ctx context.Context, records []sessions.Event) error {
	var told []event
	for i := range records {
		id := records[i].Session
		if c.narrators[id] == nil {
			c.narrators[id] = &narrator{}
		}
		told = c.narrators[id].take(told, &records[i], c.wanted)
	}
	if len(told) == 0 {
		return nil
	}
	if err := c.state.Acquire(ctx); err != nil {
		return err
	}
	defer c.state.Release()
	for _, e := range told {
		if _, err := c.state.Spawn(ctx, c.from, c.functions[e.name], nil, e.arguments(c.state.Root)...); err != nil {
			return err
		}
	}
	return nil
}

// failure is the error of a callback, once the call has finished.
func (c *callbacks) failure() error { return c.failed }
