package scripting

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/pm"
)

// maxString is the longest string that Lua code may build, in bytes. Go cannot recover from a failed
// allocation, so a slip in one script would end every session of its process.
const maxString = 64 << 20

// concatCheck is the function of `string` through which compiled code passes what `..` makes.
const concatCheck = "__checked"

// openLimits bounds the operations that can multiply a string's length.
func (s *state) openLimits() {
	s.precede("string", "rep", func(L *lua.LState) {
		checkLength(L, float64(len(L.CheckString(1)))*float64(L.CheckNumber(2)))
	})
	s.precede("string", "format", func(L *lua.LState) {
		length := 0
		for _, value := range arguments(L, 1) {
			text, _ := value.(lua.LString)
			length += len(text)
		}
		checkLength(L, float64(length))
	})
	s.precede("string", "gsub", checkSubstitution)
	s.root.SetFuncs(s.library("string"), map[string]lua.LGFunction{concatCheck: func(L *lua.LState) int {
		text, _ := L.Get(1).(lua.LString)
		checkLength(L, float64(len(text)))
		return 1
	}})
	s.root.SetFuncs(s.library("table"), map[string]lua.LGFunction{"concat": concat})
}

func checkLength(L *lua.LState, length float64) {
	if length > maxString {
		L.RaiseError("the string would be longer than the limit of %d MiB", maxString>>20)
	}
}

// checkSubstitution looks for the matches only when the worst case is too long.
func checkSubstitution(L *lua.LState) {
	subject := L.CheckString(1)
	replacement, _ := L.Get(3).(lua.LString)
	copies := strings.Count(string(replacement), "%") // of captures, which together are no longer than the subject
	length := func(matches int) float64 { return float64(len(subject)*max(copies, 1) + matches*len(replacement)) }
	if length(len(subject)+1) > maxString {
		matches, _ := pm.Find(L.CheckString(2), []byte(subject), 0,
			min(L.OptInt(4, maxString), maxString/max(len(replacement), 1)+1))
		checkLength(L, length(len(matches)))
	}
}

// concat is table.concat. gopher-lua's own puts every item on the stack, which overflows.
func concat(L *lua.LState) int {
	list := L.CheckTable(1)
	separator := L.OptString(2, "")
	var joined strings.Builder
	for i, last := L.OptInt(3, 1), L.OptInt(4, list.Len()); i <= last; i++ {
		item := list.RawGet(lua.LNumber(i))
		if !lua.LVCanConvToString(item) {
			L.RaiseError("invalid value (%s) at index %d in table for concat", item.Type(), i)
		}
		joined.WriteString(lua.LVAsString(item))
		if i < last {
			joined.WriteString(separator)
		}
		checkLength(L, float64(joined.Len()))
	}
	return results(L, lua.LString(joined.String()))
}
