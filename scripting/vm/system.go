package vm

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// openSystem fits print, io and os to a process that Lua shares with sessions, and perhaps with the
// shell: they use the streams and folder of a Process, wait without the lock, and never end the process.
func (m *VM) openSystem() {
	L := m.Root
	files := m.library("io")
	open := files.RawGetString("open")
	kind := files.RawGetString("type")
	m.openStreams()
	stdin := newFile(L, func(p *Process) *stream { return p.standardInput() })
	stdout := newFile(L, func(p *Process) *stream { return &stream{writer: p.Out} })
	files.RawSetString("stdin", stdin)
	files.RawSetString("stdout", stdout)
	files.RawSetString("stderr", newFile(L, func(p *Process) *stream { return &stream{writer: p.Err} }))
	input := defaultFile{m, stdin, open, "r", func(p *Process) *lua.LValue { return &p.input }}
	output := defaultFile{m, stdout, open, "w", func(p *Process) *lua.LValue { return &p.output }}
	L.SetFuncs(files, map[string]lua.LGFunction{
		"input": input.choose, "read": input.method("read"),
		"output": output.choose, "write": output.method("write"), "flush": output.method("flush"),
		"popen": m.popen,
		"close": func(L *lua.LState) int {
			if L.GetTop() == 0 {
				return output.method("close")(L)
			}
			return callMethod(L, L.Get(1), "close")
		},
		"lines": func(L *lua.LState) int {
			if L.GetTop() == 0 {
				return input.method("lines")(L)
			}
			return closingLines(L, input.open(L))
		},
		"type": func(L *lua.LState) int {
			if file, ours := m.streamOf(L); !ours {
				return Call(L, kind, L.Get(1))
			} else if file.closed {
				return Results(L, lua.LString("closed file"))
			}
			return Results(L, lua.LString("file"))
		},
	})
	L.SetFuncs(m.library("os"), map[string]lua.LGFunction{"exit": m.exit, "execute": m.execute})
	L.SetGlobal("print", L.NewFunction(m.print))
	m.Precede("io", "open", m.resolvePaths(1))
	m.Precede("os", "remove", m.resolvePaths(1))
	m.Precede("os", "rename", m.resolvePaths(2))
}

// resolvePaths makes a function's first arguments relative to the process's folder.
func (m *VM) resolvePaths(count int) func(*lua.LState) {
	return func(L *lua.LState) {
		for i := 1; i <= count; i++ {
			if path := L.CheckString(i); path != "" {
				L.Replace(i, lua.LString(m.host.ProcessOf(L).path(path)))
			}
		}
	}
}

// Call calls fn, and returns from a Go function with its results.
func Call(L *lua.LState, fn lua.LValue, args ...lua.LValue) int {
	top := L.GetTop()
	L.Push(fn)
	L.Call(Results(L, args...), lua.MultRet)
	return L.GetTop() - top
}

func callMethod(L *lua.LState, object lua.LValue, name string, args ...lua.LValue) int {
	return Call(L, L.GetField(object, name), append([]lua.LValue{object}, args...)...)
}

// closingLines returns an iterator over a file's lines, which closes it after the last.
func closingLines(L *lua.LState, file lua.LValue) int {
	return Results(L, L.NewFunction(func(L *lua.LState) int {
		L.SetTop(0)
		callMethod(L, file, "read", lua.LString("*l"))
		if L.Get(1) == lua.LNil {
			callMethod(L, file, "close")
		}
		return Results(L, L.Get(1))
	}))
}

// defaultFile is the file that io.read, or io.write, uses. Each process has its own.
type defaultFile struct {
	vm       *VM
	standard lua.LValue
	opener   lua.LValue
	mode     string
	chosen   func(*Process) *lua.LValue
}

func (d defaultFile) current(L *lua.LState) lua.LValue {
	if file := *d.chosen(d.vm.host.ProcessOf(L)); file != nil {
		return file
	}
	return d.standard
}

// open opens the file that the first argument names.
func (d defaultFile) open(L *lua.LState) lua.LValue {
	L.SetTop(1)
	Call(L, d.opener, L.Get(1), lua.LString(d.mode))
	if L.Get(2) == lua.LNil {
		L.RaiseError("%s", L.Get(3))
	}
	return L.Get(2)
}

func (d defaultFile) choose(L *lua.LState) int {
	switch chosen := d.chosen(d.vm.host.ProcessOf(L)); L.Get(1).Type() {
	case lua.LTNil:
	case lua.LTString:
		*chosen = d.open(L)
	default:
		*chosen = L.CheckUserData(1)
	}
	return Results(L, d.current(L))
}

func (d defaultFile) method(name string) lua.LGFunction {
	return func(L *lua.LState) int { return callMethod(L, d.current(L), name, Arguments(L, 1)...) }
}

func (m *VM) print(L *lua.LState) int {
	shown := make([]string, L.GetTop())
	for i := range shown {
		shown[i] = L.ToStringMeta(L.Get(i + 1)).String()
	}
	m.host.ProcessOf(L).Print(strings.Join(shown, "\t"))
	return 0
}

// exit is os.exit, which no pcall can catch.
func (m *VM) exit(L *lua.LState) int {
	status := 0
	if L.Get(1) == lua.LFalse {
		status = 1
	} else if L.Get(1) != lua.LTrue {
		status = L.OptInt(1, 0)
	}
	m.host.Exit(L, status)
	L.RaiseError("os.exit was called")
	return 0
}
