package scripting

import (
	"regexp"

	lua "github.com/yuin/gopher-lua"

	"meltemi/internal/fault"
	"meltemi/scripting/vm"
)

// newRegexp is m.regexp(pattern): Go's regular expressions, which take time linear in the text. They
// are for what an agent wrote, on which a Lua pattern can run for hours. A nil text matches nothing.
func newRegexp(L *lua.LState) int {
	compiled, err := regexp.Compile(L.CheckString(1))
	if err != nil {
		raise(L, fault.Usage.Errorf("%w", err).Try("the syntax is RE2's: \\s for a space, not %%s"))
	}
	method := func(apply func(L *lua.LState, text string) int) lua.LGFunction {
		return func(L *lua.LState) int {
			L.CheckTable(1)
			if L.Get(2) == lua.LNil {
				return vm.Results(L, lua.LNil)
			}
			return apply(L, L.CheckString(2))
		}
	}
	return vm.Results(L, L.SetFuncs(L.NewTable(), map[string]lua.LGFunction{
		"test": method(func(L *lua.LState, text string) int {
			return vm.Results(L, lua.LBool(compiled.MatchString(text)))
		}),
		"match": method(func(L *lua.LState, text string) int {
			groups := compiled.FindStringSubmatch(text)
			if groups == nil {
				return vm.Results(L, lua.LNil)
			}
			groups = groups[min(1, len(groups)-1):] // as string.match: the captures, or else the whole
			for _, group := range groups {
				L.Push(lua.LString(group))
			}
			return len(groups)
		}),
		"find": method(func(L *lua.LState, text string) int {
			if span := compiled.FindStringIndex(text); span != nil {
				return vm.Results(L, lua.LNumber(span[0]+1), lua.LNumber(span[1]))
			}
			return vm.Results(L, lua.LNil)
		}),
		"replace": method(func(L *lua.LState, text string) int {
			return vm.Results(L, lua.LString(compiled.ReplaceAllString(text, L.CheckString(3))))
		}),
	}))
}
