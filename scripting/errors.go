package scripting

import (
	"context"
	"errors"

	lua "github.com/yuin/gopher-lua"

	"meltemi/internal/fault"
	"meltemi/scripting/vm"
)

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
	L := s.Root
	L.G.Registry.RawSetString(positionKey, L.NewFunction(func(L *lua.LState) int {
		return vm.Results(L, lua.LString(s.Position(L)))
	}))
	L.SetFuncs(L.NewTypeMetatable(errorType), map[string]lua.LGFunction{
		"__tostring": func(L *lua.LState) int { return vm.Results(L, lua.LString(located(L.CheckTable(1)))) },
		"__concat": func(L *lua.LState) int {
			return vm.Results(L, lua.LString(L.ToStringMeta(L.Get(1)).String()+L.ToStringMeta(L.Get(2)).String()))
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
	var failed *vm.Failure
	if !errors.As(err, &failed) {
		return err
	}
	table, isTable := failed.Value.(*lua.LTable)
	switch {
	case isTable && table.Metatable == s.Root.GetTypeMetatable(errorType):
		field := func(name string) int { return int(lua.LVAsNumber(table.RawGetString(name))) }
		kind := fault.Kind{
			Name: lua.LVAsString(table.RawGetString("kind")),
			Code: field("code"),
			Exit: max(field("exit"), fault.ExitFailed),
		}
		return kind.Errorf("%s", located(table)).Try("%s", lua.LVAsString(table.RawGetString("remedy")))
	case isTable && failed.Message == "":
		failed.Message = s.describe(ctx, table)
	}
	return fault.Lua.Errorf("%w", failed).Try("see that line of the Lua file")
}
