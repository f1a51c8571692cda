package scripting

import (
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// openBase replaces the standard functions that raise and catch errors, and mends a few others.
func (s *state) openBase() {
	s.openErrors()
	s.root.SetFuncs(s.library("_G"), map[string]lua.LGFunction{
		"pcall":  func(L *lua.LState) int { return s.protectedCall(L, nil, 2) },
		"xpcall": func(L *lua.LState) int { return s.protectedCall(L, L.CheckFunction(2), 3) },
		"error":  throw,
	})
	s.precede("_G", "assert", func(L *lua.LState) { // so that assert(pcall(...)) passes on an error table
		if !L.ToBool(1) && L.Get(2).Type() == lua.LTTable {
			L.Error(L.Get(2), 0)
		}
	})
	s.precede("_G", "tonumber", func(L *lua.LState) { // gopher-lua takes "1e2" for a malformed integer
		text, ok := L.Get(1).(lua.LString)
		if ok && L.Get(2) == lua.LNil && strings.Trim(string(text), "0123456789eE+- \t\r\n") == "" {
			if n, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64); err == nil {
				L.Replace(1, lua.LNumber(n))
			}
		}
	})
	matches := s.library("string").RawGetString("gmatch")
	s.root.SetFuncs(s.library("string"), map[string]lua.LGFunction{"gmatch": func(L *lua.LState) int {
		// gopher-lua's iterator works only in a for loop, which passes it its state.
		call(L, matches, arguments(L, 1)...)
		step := L.Get(-2)
		progress := L.Get(-1)
		return results(L, L.NewFunction(func(L *lua.LState) int { return call(L, step, progress) }))
	}})
	s.library("_G").RawSetString("_printregs", lua.LNil)
}

func (s *state) protectedCall(L *lua.LState, handler *lua.LFunction, firstArg int) int {
	values, err := s.spawn(L.Context(), s.nested(L), L.CheckAny(1), handler, arguments(L, firstArg)...)
	if err != nil {
		must(L, L.Context().Err()) // being cancelled is not an error to catch
		return results(L, lua.LFalse, thrown(err))
	}
	return results(L, lua.LTrue) + results(L, values...)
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
