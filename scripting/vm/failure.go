package vm

import (
	"cmp"
	"errors"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// Failure is an error that Lua code raised.
type Failure struct {
	Value    lua.LValue
	Where    string // file:line, if the user's code was running
	Message  string // of a value that is a table
	overflow bool   // its thread has no room for another call
}

func (f *Failure) Error() string {
	text := cmp.Or(f.Message, f.Value.String())
	if f.Where == "" || (hasPosition(text) && !strings.HasPrefix(text, LibraryPrefix)) {
		return text
	}
	return f.Where + ": " + text
}

// hasPosition reports whether a message starts with "file:line: ".
func hasPosition(message string) bool {
	head, _, _ := strings.Cut(message, ": ")
	file := strings.TrimRight(head, "0123456789")
	return file != head && strings.HasSuffix(file, ":")
}

// Thrown returns the value that a Lua error carries.
func Thrown(err error) lua.LValue {
	var raised *Failure
	if errors.As(err, &raised) {
		return raised.Value
	}
	return lua.LString(err.Error())
}

// Rethrow raises again what another thread raised, if it did.
func Rethrow(L *lua.LState, err error) {
	if err != nil {
		L.Error(Thrown(err), 0)
	}
}

// LibraryPrefix starts the chunk names of the host's own Lua, to which no error is attributed.
const LibraryPrefix = "<meltemi>/"
