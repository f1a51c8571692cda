package vm

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	lua "github.com/yuin/gopher-lua"
)

// stream is a Lua file that is not on disk: a standard stream, or a command's. It is read while other tasks run.
type stream struct {
	writer io.Writer
	waits  bool // a write may take long
	close  func(ctx context.Context) (status int)
	closed bool

	reading sync.Mutex
	reader  *bufio.Reader
}

const streamType = "meltemi.File"

func (f *stream) read(from io.Reader) { f.reader = bufio.NewReader(from) }

// newFile makes a file that stands for whichever stream the process that uses it has.
func newFile(L *lua.LState, of func(*Process) *stream) *lua.LUserData {
	return &lua.LUserData{Value: of, Env: L.Env, Metatable: L.GetTypeMetatable(streamType)}
}

// streamOf returns the stream that the first argument stands for.
func (m *VM) streamOf(L *lua.LState) (*stream, bool) {
	if data, ok := L.Get(1).(*lua.LUserData); ok {
		if of, ours := data.Value.(func(*Process) *stream); ours {
			return of(m.host.ProcessOf(L)), true
		}
	}
	return nil, false
}

func (m *VM) checkStream(L *lua.LState) *stream {
	file, ok := m.streamOf(L)
	if !ok || file.closed {
		L.ArgError(1, "an open file is expected")
	}
	return file
}

func (m *VM) openStreams() {
	nothing := func(L *lua.LState) int { return Results(L, lua.LTrue) }
	methods := m.Root.SetFuncs(m.Root.NewTypeMetatable(streamType), map[string]lua.LGFunction{
		"write": m.writeStream, "flush": nothing, "setvbuf": nothing,
		"read": func(L *lua.LState) int {
			file := m.checkStream(L)
			formats := Arguments(L, 2)
			if len(formats) == 0 {
				formats = append(formats, lua.LString("*l"))
			}
			for i, format := range formats {
				formats[i] = m.readStream(L, file, format)
			}
			return Results(L, formats...)
		},
		"lines": func(L *lua.LState) int {
			file := m.checkStream(L)
			return Results(L, L.NewFunction(func(L *lua.LState) int {
				return Results(L, m.readStream(L, file, lua.LString("*l")))
			}))
		},
		"close": func(L *lua.LState) int {
			file := m.checkStream(L)
			status := 0
			if file.close == nil {
				return Results(L, lua.LNil, lua.LString("cannot close a standard file"))
			}
			file.closed = true
			m.Await(L, func(ctx context.Context) { status = file.close(ctx) })
			return Results(L, lua.LNumber(status))
		},
	})
	methods.RawSetString("__index", methods)
}

// interruptibly awaits work that cannot be cancelled, and leaves it behind if the task is.
func (m *VM) interruptibly(L *lua.LState, work func()) {
	m.Await(L, func(ctx context.Context) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			work()
		}()
		select {
		case <-done:
		case <-ctx.Done():
		}
	})
	m.must(L, L.Context().Err())
}

func (m *VM) writeStream(L *lua.LState) int {
	file := m.checkStream(L)
	var text []byte
	for i := 2; i <= L.GetTop(); i++ {
		text = append(text, L.CheckString(i)...)
	}
	err := errors.New("the file is not open for writing")
	if write := func() { _, err = file.writer.Write(text) }; file.waits {
		m.interruptibly(L, write)
	} else if file.writer != nil {
		write()
	}
	if err != nil {
		return Results(L, lua.LNil, lua.LString(err.Error()))
	}
	return Results(L, L.Get(1))
}

func (m *VM) readStream(L *lua.LState, file *stream, format lua.LValue) (value lua.LValue) {
	if file.reader == nil {
		L.RaiseError("the file is not open for reading")
	}
	var err error
	m.interruptibly(L, func() {
		file.reading.Lock()
		defer file.reading.Unlock()
		value, err = readFormat(file.reader, format)
	})
	if err != nil && !errors.Is(err, io.EOF) {
		L.RaiseError("%s", err)
	}
	return value
}

// readFormat reads a count of bytes, or "*l", "*a" or "*n". At the end it gives nil.
func readFormat(r *bufio.Reader, format lua.LValue) (lua.LValue, error) {
	count, counted := format.(lua.LNumber)
	switch name := strings.TrimPrefix(format.String(), "*"); {
	case counted:
		if _, err := r.Peek(1); err != nil {
			return lua.LNil, err
		}
		text, err := io.ReadAll(io.LimitReader(r, int64(min(count, maxString))))
		return lua.LString(text), err
	case strings.HasPrefix(name, "a"):
		text, err := io.ReadAll(io.LimitReader(r, maxString+1))
		if len(text) > maxString {
			err = fmt.Errorf("the input is longer than the limit of %d MiB", maxString>>20)
		}
		return lua.LString(text), err
	case strings.HasPrefix(name, "l"):
		line, err := r.ReadString('\n')
		if line == "" {
			return lua.LNil, err
		}
		return lua.LString(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")), err
	case strings.HasPrefix(name, "n"):
		var number float64
		if found, _ := fmt.Fscan(r, &number); found == 0 {
			return lua.LNil, nil
		}
		return lua.LNumber(number), nil
	}
	return lua.LNil, fmt.Errorf("%q is not a format that can be read", format)
}
