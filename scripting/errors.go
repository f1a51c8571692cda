package scripting

import (
	"cmp"
	"context"
	"errors"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"meltemi/internal/fault"
)

// ScriptFailure is an error in Lua code.
var ScriptFailure = fault.Kind{Name: "lua", Code: 4000, Exit: fault.ExitFailed}

// failure is an error that Lua code raised.
type failure struct {
	value    lua.LValue
	where    string // file:line, if the user's code was running
	message  string // of a value that is a table
	overflow bool   // its thread has no room for another call
}

func (f *failure) Error() string {
	text := cmp.Or(f.message, f.value.String())
	if f.where == "" || (hasPosition(text) && !strings.HasPrefix(text, libraryPrefix)) {
		return text
	}
	return f.where + ": " + text
}

// hasPosition reports whether a message starts with "file:line: ".
func hasPosition(message string) bool {
	head, _, _ := strings.Cut(message, ": ")
	file := strings.TrimRight(head, "0123456789")
	return file != head && strings.HasSuffix(file, ":")
}

// thrown returns the value that a Lua error carries.
func thrown(err error) lua.LValue {
	var raised *failure
	if errors.As(err, &raised) {
		return raised.value
	}
	return lua.LString(err.Error())
}

// rethrow raises again what another thread raised, if it did.
func rethrow(L *lua.LState, err error) {
	if err != nil {
		L.Error(thrown(err), 0)
	}
}

// Names in a state's registry.
const (
	errorType   = "meltemi.Error"
	positionKey = "meltemi.position"
)

// raise throws err as a table that has its code, kind, message and remedy.
func raise(L *lua.LState, err error) {
	failed := fault.From(err)
	value, _ := toLua(L, failed)
	if table, ok := value.(*lua.LTable); ok {
		done, _ := toLua(L, failed.Done)
		table.RawSetString("done", asHandles(L, done))
		L.Push(L.G.Registry.RawGetString(positionKey))
		L.Call(0, 1)
		table.RawSetString("where", L.Get(-1))
		table.Metatable = L.GetTypeMetatable(errorType)
	}
	L.Error(value, 0)
}

// must raises err, if there is one.
func must(L *lua.LState, err error) {
	if err != nil {
		raise(L, err)
	}
}

// openErrors lets an error table stand wherever a message would.
func (s *state) openErrors() {
	L := s.root
	L.G.Registry.RawSetString(positionKey, L.NewFunction(func(L *lua.LState) int {
		return results(L, lua.LString(s.position(L)))
	}))
	L.SetFuncs(L.NewTypeMetatable(errorType), map[string]lua.LGFunction{
		"__tostring": func(L *lua.LState) int { return results(L, lua.LString(located(L.CheckTable(1)))) },
		"__concat": func(L *lua.LState) int {
			return results(L, lua.LString(L.ToStringMeta(L.Get(1)).String()+L.ToStringMeta(L.Get(2)).String()))
		},
	})
}

func located(failed *lua.LTable) string {
	message := lua.LVAsString(failed.RawGetString("message"))
	if where := lua.LVAsString(failed.RawGetString("where")); where != "" {
		return where + ": " + message
	}
	return message
}

// asFault turns an uncaught Lua error back into a fault. The caller holds the lock.
func (s *state) asFault(ctx context.Context, err error) error {
	var failed *failure
	if !errors.As(err, &failed) {
		return err
	}
	table, isTable := failed.value.(*lua.LTable)
	switch {
	case isTable && table.Metatable == s.root.GetTypeMetatable(errorType):
		field := func(name string) int { return int(lua.LVAsNumber(table.RawGetString(name))) }
		kind := fault.Kind{
			Name: lua.LVAsString(table.RawGetString("kind")),
			Code: field("code"),
			Exit: max(field("exit"), fault.ExitFailed),
		}
		return kind.Errorf("%s", located(table)).Try("%s", lua.LVAsString(table.RawGetString("remedy")))
	case isTable && failed.message == "":
		failed.message = s.describe(ctx, table)
	}
	return ScriptFailure.Errorf("%w", failed).Try("see that line of the Lua file")
}
