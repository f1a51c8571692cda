package scripting

import (
	"context"
	"fmt"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"meltemi/commands"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/scripting/vm"
)

// FunctionName is a verb's name in Lua.
func FunctionName(verb *commands.Verb) string {
	return strings.ReplaceAll(strings.ReplaceAll(verb.Name, "-", "_"), " ", "_")
}

// HasOwnFunction reports whether the Lua function of the verb's name is written apart from the table. `m.exec` is:
// it needs no session, and has options that the verb lacks.
func HasOwnFunction(verb *commands.Verb) bool { return verb.Name == "exec" }

// verbNamed returns the verb that a Lua function is made from, if there is one.
func verbNamed(function string) *commands.Verb {
	for _, verb := range commands.Table() {
		if FunctionName(verb) == function && !HasOwnFunction(verb) {
			return verb
		}
	}
	return nil
}

// TakesSession reports whether the verb is also a method of a session's handle.
func TakesSession(verb *commands.Verb) bool {
	args := verb.Args()
	return len(args) > 0 && args[0].Name == "session"
}

// Streams reports whether the verb has events, and so takes callbacks.
func Streams(verb *commands.Verb) bool { return verb.Watch != commands.WatchNotices || verb.Long }

func optionNames(verb *commands.Verb) (names []string) {
	for _, p := range verb.Params() {
		names = append(names, p.Name)
	}
	if Streams(verb) {
		names = append(names, callbackNames()...)
	}
	return names
}

const handleType = "meltemi.Session"

// asHandles gives methods to a result that describes a session, and to those in a list of them.
func asHandles(L *lua.LState, value lua.LValue) lua.LValue {
	table, ok := value.(*lua.LTable)
	if !ok {
		return value
	}
	if table.RawGetString("session").Type() == lua.LTString && table.RawGetString("agent").Type() == lua.LTString {
		table.Metatable = L.GetTypeMetatable(handleType)
	}
	for i := range table.Len() {
		asHandles(L, table.RawGetInt(i+1))
	}
	return table
}

// sessionOf returns the id of the session that value is a handle of.
func sessionOf(L *lua.LState, value lua.LValue) (id lua.LValue, isHandle bool) {
	if table, ok := value.(*lua.LTable); ok && table.Metatable == L.GetTypeMetatable(handleType) {
		return table.RawGetString("session"), true
	}
	return value, false
}

// method finds a handle's method. Any other missing field is nil, like a cost that was not reported.
func (s *state) method(L *lua.LState) int {
	name := L.Get(2).String()
	switch verb := verbNamed(name); {
	case name == "ask":
		return vm.Results(L, s.loadLibrary(L, "ask").RawGetString("turn"))
	case name == "exec", verb != nil && TakesSession(verb):
		return vm.Results(L, L.GetField(s.module, name))
	}
	s.missed = miss{name, s.Position(L)}
	return vm.Results(L, lua.LNil)
}

// miss is a field that a handle did not have.
type miss struct{ name, where string }

// explain rewords the failure to call a misspelt method, which gopher-lua does not name.
func (m miss) explain(failed *vm.Failure) {
	text, _ := failed.Value.(lua.LString)
	if m.where != failed.Where || !strings.HasSuffix(string(text), "attempt to call a non-function object") {
		return
	}
	methods := []string{"ask"}
	for _, verb := range commands.Table() {
		if TakesSession(verb) {
			methods = append(methods, FunctionName(verb))
		}
	}
	if nearest, found := fault.Nearest(m.name, methods); found {
		failed.Value = lua.LString(fmt.Sprintf("%s: a session has no method %q; %s", m.where, m.name, nearest))
	}
}

// flatten reads a function's arguments: positional ones, and last a table of more of them and of
// options by name. Handles become their sessions' ids.
func flatten(L *lua.LState) (positional []lua.LValue, options *lua.LTable) {
	options = L.NewTable()
	positional = vm.Arguments(L, 1)
	for len(positional) > 0 && positional[len(positional)-1] == lua.LNil {
		positional = positional[:len(positional)-1]
	}
	if last := len(positional) - 1; last >= 0 {
		table, isTable := positional[last].(*lua.LTable)
		if _, isHandle := sessionOf(L, positional[last]); isTable && !isHandle {
			positional = positional[:last]
			for i := range table.Len() {
				positional = append(positional, table.RawGetInt(i+1))
			}
			table.ForEach(func(key, value lua.LValue) {
				value, _ = sessionOf(L, value)
				if key.Type() == lua.LTString {
					options.RawSet(key, value)
				}
			})
		}
	}
	for i := range positional {
		positional[i], _ = sessionOf(L, positional[i])
	}
	return positional, options
}

func (s *state) callVerb(L *lua.LState, verb *commands.Verb) int {
	j := s.jobOf(L)
	positional, options := flatten(L)
	must(L, checkOptions(FunctionName(verb), options, optionNames(verb)...))
	if s.defining {
		raise(L, fault.Usage.Errorf("m.%s cannot run while init.lua loads", FunctionName(verb)).
			Try("call it from m.command, from a handler or from a script"))
	}
	callbacks := s.takeCallbacks(L, options)
	params, err := verbParams(verb, positional, options)
	must(L, err)
	var result any
	s.Await(L, func(ctx context.Context) {
		c := j.call
		handled := s.events.any()
		c.Context = ctx
		s.events.credit(&c)
		finish := callbacks.attach(&c)
		result, err = c.Invoke(verb.Name, params)
		finish()
		if handled {
			s.catchUp(ctx, verb, result, err)
		}
	})
	vm.Rethrow(L, callbacks.failure())
	must(L, err)
	if verb.Watch != commands.WatchTurn || len(positional) > 0 {
		// Raise a cancellation here, so that the error names this line. A verb that has just opened a session is
		// exempt: the script must get the session in order to close it.
		must(L, L.Context().Err())
	}
	value, err := toLua(L, result)
	must(L, err)
	return vm.Results(L, asHandles(L, value))
}

func verbParams(verb *commands.Verb, positional []lua.LValue, options *lua.LTable) (map[string]jsonx.Raw, error) {
	var err error
	encode := func(value lua.LValue) jsonx.Raw {
		encoded, failed := toJSON(value)
		if failed != nil {
			err = fault.Usage.Errorf("%s: %w", FunctionName(verb), failed).
				Try("pass strings, numbers, booleans and lists")
		}
		return encoded
	}
	list := make([]jsonx.Raw, len(positional))
	named := map[string]jsonx.Raw{}
	for i, value := range positional {
		list[i] = encode(value)
	}
	options.ForEach(func(key, value lua.LValue) { named[key.String()] = encode(value) })
	if err != nil {
		return nil, err
	}
	return verb.Named(list, named)
}
