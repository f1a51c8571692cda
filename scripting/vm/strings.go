package vm

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// maxString bounds what one call can allocate, in bytes. Go cannot recover from a failed allocation,
// so a slip such as ("x"):rep(1e12) would end every session of its process.
const maxString = 64 << 20

func (m *VM) openStrings() {
	m.Precede("string", "rep", func(L *lua.LState) {
		if float64(len(L.CheckString(1)))*float64(L.CheckNumber(2)) > maxString {
			L.RaiseError("the string would be longer than the limit of %d MiB", maxString>>20)
		}
	})
	m.Root.SetFuncs(m.library("table"), map[string]lua.LGFunction{"concat": concat})
}

// concat is table.concat. gopher-lua's own puts every item on the stack, which overflows.
func concat(L *lua.LState) int {
	list := L.CheckTable(1)
	separator := L.OptString(2, "")
	last := L.OptInt(4, list.Len())
	var joined strings.Builder
	for i := L.OptInt(3, 1); i <= last; i++ {
		item := list.RawGet(lua.LNumber(i))
		if !lua.LVCanConvToString(item) {
			L.RaiseError("invalid value (%s) at index %d in table for concat", item.Type(), i)
		}
		joined.WriteString(lua.LVAsString(item))
		if i < last {
			joined.WriteString(separator)
		}
	}
	return Results(L, lua.LString(joined.String()))
}
