package scripting

import (
	"context"
	"io"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/internal/scope"
)

// openSystem fits print, io and os to a process that Lua shares with sessions, and perhaps with the
// shell: they use the job's console and folder, wait without the lock, and never end the process.
func (s *state) openSystem() {
	L := s.root
	files := s.library("io")
	open := files.RawGetString("open")
	kind := files.RawGetString("type")
	s.openStreams()
	stdin := newFile(L, func(j *job) *stream { return j.standardInput() })
	stdout := newFile(L, func(j *job) *stream { return &stream{writer: exactly(j.console.Out)} })
	files.RawSetString("stdin", stdin)
	files.RawSetString("stdout", stdout)
	files.RawSetString("stderr", newFile(L, func(j *job) *stream { return &stream{writer: exactly(j.console.Err)} }))
	input := defaultFile{s, stdin, open, "r", func(j *job) *lua.LValue { return &j.input }}
	output := defaultFile{s, stdout, open, "w", func(j *job) *lua.LValue { return &j.output }}
	L.SetFuncs(files, map[string]lua.LGFunction{
		"input": input.choose, "read": input.method("read"),
		"output": output.choose, "write": output.method("write"), "flush": output.method("flush"),
		"popen": s.popen,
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
			if file, ours := s.streamOf(L); !ours {
				return call(L, kind, L.Get(1))
			} else if file.closed {
				return results(L, lua.LString("closed file"))
			}
			return results(L, lua.LString("file"))
		},
	})
	L.SetFuncs(s.library("os"), map[string]lua.LGFunction{"exit": s.exit, "execute": s.execute})
	L.SetGlobal("print", L.NewFunction(s.print))
	s.precede("io", "open", s.resolvePaths(1))
	s.precede("os", "remove", s.resolvePaths(1))
	s.precede("os", "rename", s.resolvePaths(2))
}

// resolvePaths makes a function's first arguments relative to the job's folder, which -C may have set.
func (s *state) resolvePaths(count int) func(*lua.LState) {
	return func(L *lua.LState) {
		for i := 1; i <= count; i++ {
			if path := L.CheckString(i); path != "" {
				L.Replace(i, lua.LString(s.jobOf(L).call.Path(path)))
			}
		}
	}
}

// exactly returns where to write data: as it is to a pipe or a file, and made safe for a terminal.
func exactly(out *view.Stream) io.Writer {
	if out.Width > 0 {
		return out
	}
	return out.To
}

// call calls fn, and returns from a Go function with its results.
func call(L *lua.LState, fn lua.LValue, args ...lua.LValue) int {
	top := L.GetTop()
	L.Push(fn)
	L.Call(results(L, args...), lua.MultRet)
	return L.GetTop() - top
}

func callMethod(L *lua.LState, object lua.LValue, name string, args ...lua.LValue) int {
	return call(L, L.GetField(object, name), append([]lua.LValue{object}, args...)...)
}

// closingLines returns an iterator over a file's lines, which closes it after the last.
func closingLines(L *lua.LState, file lua.LValue) int {
	return results(L, L.NewFunction(func(L *lua.LState) int {
		L.SetTop(0)
		callMethod(L, file, "read", lua.LString("*l"))
		if L.Get(1) == lua.LNil {
			callMethod(L, file, "close")
		}
		return results(L, L.Get(1))
	}))
}

// defaultFile is the file that io.read, or io.write, uses. Each job has its own.
type defaultFile struct {
	state    *state
	standard lua.LValue
	opener   lua.LValue
	mode     string
	chosen   func(*job) *lua.LValue
}

func (d defaultFile) current(L *lua.LState) lua.LValue {
	if file := *d.chosen(d.state.jobOf(L)); file != nil {
		return file
	}
	return d.standard
}

// open opens the file that the first argument names.
func (d defaultFile) open(L *lua.LState) lua.LValue {
	L.SetTop(1)
	call(L, d.opener, L.Get(1), lua.LString(d.mode))
	if L.Get(2) == lua.LNil {
		L.RaiseError("%s", L.Get(3))
	}
	return L.Get(2)
}

func (d defaultFile) choose(L *lua.LState) int {
	switch chosen := d.chosen(d.state.jobOf(L)); L.Get(1).Type() {
	case lua.LTNil:
	case lua.LTString:
		*chosen = d.open(L)
	default:
		*chosen = L.CheckUserData(1)
	}
	return results(L, d.current(L))
}

func (d defaultFile) method(name string) lua.LGFunction {
	return func(L *lua.LState) int { return callMethod(L, d.current(L), name, arguments(L, 1)...) }
}

func (s *state) print(L *lua.LState) int {
	shown := make([]string, L.GetTop())
	for i := range shown {
		shown[i] = L.ToStringMeta(L.Get(i + 1)).String()
	}
	out := s.jobOf(L).console.Out
	out.Line("%s", strings.Join(shown, "\t"))
	return 0
}

// exit is os.exit. It ends the job, whose sessions are then closed, and no pcall can catch it.
func (s *state) exit(L *lua.LState) int {
	status := 0
	j := s.jobOf(L)
	if L.Get(1) == lua.LFalse {
		status = fault.ExitFailed
	} else if L.Get(1) != lua.LTrue {
		status = L.OptInt(1, 0)
	}
	if j.abort == nil || s.defining {
		raise(L, fault.Usage.Errorf("os.exit ends a script or a command, and this is neither").
			Try("use return or error"))
	}
	j.abort(exit(status))
	L.RaiseError("os.exit was called")
	return 0
}

// shell is the command that runs a line in the job's folder.
func (j *job) shell(line string) scope.Command {
	command := scope.Shell(line)
	command.Dir = j.call.Dir
	return command
}

// execute is os.execute. The command gets no input, and nothing that it starts outlives it.
func (s *state) execute(L *lua.LState) int {
	if L.GetTop() == 0 {
		return results(L, lua.LNumber(1)) // there is a shell
	}
	j := s.jobOf(L)
	line := L.CheckString(1)
	var status int
	var err error
	s.await(L, func(ctx context.Context) { status, err = scope.Run(ctx, j.shell(line), exactly(j.console.Out)) })
	must(L, err)
	return results(L, lua.LNumber(status))
}

// popen is io.popen. A command that is not closed ends with its task.
func (s *state) popen(L *lua.LState) int {
	j := s.jobOf(L)
	writing := L.OptString(2, "r") == "w"
	command := j.shell(L.CheckString(1))
	command.MergeStderr = writing
	process, err := scope.Start(command)
	if err != nil {
		return results(L, lua.LNil, lua.LString(err.Error()))
	}
	var pipe stream
	shown := make(chan struct{})
	go func() {
		defer close(shown)
		if writing {
			_, _ = io.Copy(exactly(j.console.Out), process.Stdout)
		}
		<-process.Exited()
		_, _ = io.WriteString(j.console.Err, process.Stderr())
	}()
	if writing {
		pipe.writer = process.Stdin
		pipe.waits = true
	} else {
		pipe.read(process.Stdout)
		_ = process.Stdin.Close()
	}
	owner := j.call.Context
	if j.abort == nil {
		owner = L.Context()
	}
	disown := context.AfterFunc(owner, func() { endProcess(process) })
	pipe.close = func(ctx context.Context) int {
		defer disown()
		defer endProcess(process)
		_ = process.Stdin.Close()
		if !writing {
			_ = process.Stdout.Close()
		}
		select {
		case <-shown:
			return process.Status()
		case <-ctx.Done():
			return fault.ExitCancelled
		}
	}
	return results(L, newFile(L, func(*job) *stream { return &pipe }))
}

func endProcess(process *scope.Process) {
	process.Stop(0)
	_ = process.Stdout.Close()
}

// standardInput is empty wherever the input is not the job's to read, as in the shell.
func (j *job) standardInput() *stream {
	if j.stdin == nil {
		j.stdin = &stream{}
		j.stdin.read(strings.NewReader(""))
		if j.console.In != nil {
			j.stdin.read(j.console.In)
		}
	}
	return j.stdin
}
