package vm

import (
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// openBase replaces the standard functions that raise and catch errors, and mends a few others.
func (m *VM) openBase() {
	m.Root.SetFuncs(m.library("_G"), map[string]lua.LGFunction{
		"pcall":  func(L *lua.LState) int { return m.protectedCall(L, nil, 2) },
		"xpcall": func(L *lua.LState) int { return m.protectedCall(L, L.CheckFunction(2), 3) },
		"error":  throw,
	})
	m.Precede("_G", "assert", func(L *lua.LState) { // so that assert(pcall(...)) passes on an error table
		if !L.ToBool(1) && L.Get(2).Type() == lua.LTTable {
			L.Error(L.Get(2), 0)
		}
	})
	m.Precede("_G", "tonumber", func(L *lua.LState) { // gopher-lua takes "1e2" for a malformed integer
		text, ok := L.Get(1).(lua.LString)
		if ok && L.Get(2) == lua.LNil && strings.Trim(string(text), "0123456789eE+- \t\r\n") == "" {
			if n, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64); err == nil {
				L.Replace(1, lua.LNumber(n))
			}
		}
	})
	matches := m.library("string").RawGetString("gmatch")
	m.Root.SetFuncs(m.library("string"), map[string]lua.LGFunction{"gmatch": func(L *lua.LState) int {
		// gopher-lua's iterator works only in a for loop, which passes it its state.
		Call(L, matches, Arguments(L, 1)...)
		step := L.Get(-2)
		progress := L.Get(-1)
		return Results(L, L.NewFunction(func(L *lua.LState) int { return Call(L, step, progress) }))
	}})
	m.library("_G").RawSetString("_printregs", lua.LNil)
}

func (m *VM) protectedCall(L *lua.LState, handler *lua.LFunction, firstArg int) int {
	values, err := m.Spawn(L.Context(), m.Nested(L), L.CheckAny(1), handler, Arguments(L, firstArg)...)
	if err != nil {
		m.must(L, L.Context().Err()) // being cancelled is not an error to catch
		return Results(L, lua.LFalse, Thrown(err))
	}
	return Results(L, lua.LTrue) + Results(L, values...)
}

// throw is `error`. gopher-lua's own counts levels from the wrong frame.
func throw(L *lua.LState) int {
	value := L.Get(1)
	if message, isText := value.(lua.LString); isText && L.OptInt(2, 1) > 0 {
		if where := L.Where(L.OptInt(2, 1)); where != "" && !strings.HasPrefix(where, "[G]") {
			value = lua.LString(where+" ") + message
		}
	}
	L.Error(value, 0)
	return 0
}
