package scripting

import (
	"context"
	_ "embed"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"meltemi/commands"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
)

//go:embed library.lua
var library string

// FunctionName is a verb's name in Lua.
func FunctionName(verb *commands.Verb) string {
	return strings.NewReplacer("-", "_", " ", "_").Replace(verb.Name)
}

// openModule makes the `meltemi` module: a function for each verb, a few primitives, and the library built on them.
func (s *state) openModule() {
	L := s.root
	s.module = L.NewTable()
	sessionVerbs := L.NewTable()
	for _, verb := range commands.Table() {
		s.module.RawSetString(FunctionName(verb), L.NewFunction(func(L *lua.LState) int { return s.callVerb(L, verb) }))
		if args := verb.Args(); len(args) > 0 && args[0].Name == "session" {
			sessionVerbs.Append(lua.LString(FunctionName(verb)))
		}
	}
	s.module.RawSetString("on", L.NewFunction(s.on))
	s.module.RawSetString("parallel", L.NewFunction(s.parallel))
	s.openHookHelpers()
	chunk, err := compile(L, library, "meltemi")
	if err == nil {
		_, err = s.protect(context.Background(), chunk, nil, s.module, sessionVerbs)
	}
	if err != nil {
		panic(err)
	}
	L.PreloadModule("meltemi", func(L *lua.LState) int {
		L.Push(s.module)
		return 1
	})
}

// callVerb takes positional arguments, and a table of more arguments and of flags by name.
func (s *state) callVerb(L *lua.LState, verb *commands.Verb) int {
	params, err := verbParams(L, verb)
	var result any
	if err == nil {
		s.await(L, func(ctx context.Context) {
			c := s.call
			c.Context, c.Console = ctx, nil
			result, err = c.Invoke(verb.Name, params)
		})
	}
	var value lua.LValue
	if err == nil {
		value, err = toLua(L, result)
	}
	if err != nil {
		raise(L, err)
	}
	L.Push(value)
	return 1
}

func verbParams(L *lua.LState, verb *commands.Verb) (map[string]jsonx.Raw, error) {
	var positional []jsonx.Raw
	var named map[string]jsonx.Raw
	for i := 1; i <= L.GetTop(); i++ {
		var more []jsonx.Raw
		var err error
		if table, isTable := L.Get(i).(*lua.LTable); isTable && i == L.GetTop() {
			more, named, err = splitTable(table, 0)
		} else if L.Get(i) != lua.LNil {
			more = make([]jsonx.Raw, 1)
			more[0], err = toJSON(L.Get(i), 0)
		}
		if err != nil {
			return nil, fault.Usage.Errorf("%s: %w", verb.Name, err).Try("pass strings, numbers, booleans and lists")
		}
		positional = append(positional, more...)
	}
	return verb.Named(positional, named)
}

// raise throws err as a table that has its code, kind, message and remedy.
func raise(L *lua.LState, err error) {
	failure := fault.From(err)
	value, _ := toLua(L, failure)
	if table, ok := value.(*lua.LTable); ok {
		done, _ := toLua(L, failure.Done)
		table.RawSetString("done", done)
		table.RawSetString("where", lua.LString(callerPosition(L)))
	}
	meta := L.NewTable()
	meta.RawSetString("__tostring", L.NewFunction(func(L *lua.LState) int {
		L.Push(lua.LString(failure.Message))
		return 1
	}))
	L.SetMetatable(value, meta)
	L.Error(value, 0)
}

// callerPosition is "file:line: " of the nearest caller outside the library.
func callerPosition(L *lua.LState) string {
	for level := 1; ; level++ {
		if _, exists := L.GetStack(level); !exists {
			return ""
		}
		if where := L.Where(level); !strings.HasPrefix(where, "meltemi:") && !strings.HasPrefix(where, "[G]") {
			return where + " "
		}
	}
}
