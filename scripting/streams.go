package scripting

import (
	"bufio"
	"bytes"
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

// newFile makes a file that stands for whichever stream the job that uses it has.
func newFile(L *lua.LState, of func(*job) *stream) *lua.LUserData {
	return &lua.LUserData{Value: of, Env: L.Env, Metatable: L.GetTypeMetatable(streamType)}
}

// streamOf returns the stream that the first argument stands for.
func (s *state) streamOf(L *lua.LState) (*stream, bool) {
	if data, ok := L.Get(1).(*lua.LUserData); ok {
		if of, ours := data.Value.(func(*job) *stream); ours {
			return of(s.jobOf(L)), true
		}
	}
	return nil, false
}

func (s *state) checkStream(L *lua.LState) *stream {
	file, ok := s.streamOf(L)
	if !ok || file.closed {
		L.ArgError(1, "an open file is expected")
	}
	return file
}

func (s *state) openStreams() {
	nothing := func(L *lua.LState) int { return results(L, lua.LTrue) }
	methods := s.root.SetFuncs(s.root.NewTypeMetatable(streamType), map[string]lua.LGFunction{
		"write": s.writeStream, "flush": nothing, "setvbuf": nothing,
		"read": func(L *lua.LState) int {
			file := s.checkStream(L)
			formats := arguments(L, 2)
			if len(formats) == 0 {
				formats = append(formats, lua.LString("*l"))
			}
			for i, format := range formats {
				formats[i] = s.readStream(L, file, format)
			}
			return results(L, formats...)
		},
		"lines": func(L *lua.LState) int {
			file := s.checkStream(L)
			return results(L, L.NewFunction(func(L *lua.LState) int {
				return results(L, s.readStream(L, file, lua.LString("*l")))
			}))
		},
		"close": func(L *lua.LState) int {
			file := s.checkStream(L)
			status := 0
			if file.close == nil {
				return results(L, lua.LNil, lua.LString("cannot close a standard file"))
			}
			file.closed = true
			s.await(L, func(ctx context.Context) { status = file.close(ctx) })
			return results(L, lua.LNumber(status))
		},
	})
	methods.RawSetString("__index", methods)
}

// interruptibly awaits work that cannot be cancelled, and leaves it behind if the task is.
func (s *state) interruptibly(L *lua.LState, work func()) {
	s.await(L, func(ctx context.Context) {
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
	must(L, L.Context().Err())
}

func (s *state) writeStream(L *lua.LState) int {
	file := s.checkStream(L)
	var text []byte
	for i := 2; i <= L.GetTop(); i++ {
		text = append(text, L.CheckString(i)...)
	}
	err := errors.New("the file is not open for writing")
	if write := func() { _, err = file.writer.Write(text) }; file.waits {
		s.interruptibly(L, write)
	} else if file.writer != nil {
		write()
	}
	if err != nil {
		return results(L, lua.LNil, lua.LString(err.Error()))
	}
	return results(L, L.Get(1))
}

func (s *state) readStream(L *lua.LState, file *stream, format lua.LValue) (value lua.LValue) {
	if file.reader == nil {
		L.RaiseError("the file is not open for reading")
	}
	var err error
	s.interruptibly(L, func() {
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

// wholeLines holds back an unfinished line, so that nothing else is printed into the middle of it.
type wholeLines struct {
	mu   sync.Mutex
	to   io.Writer
	held []byte
}

func (w *wholeLines) Write(p []byte) (n int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	end := bytes.LastIndexByte(p, '\n') + 1
	if end > 0 {
		_, err = w.to.Write(append(w.held, p[:end]...))
		w.held = nil
	}
	w.held = append(w.held, p[end:]...)
	return len(p), err
}

// flush ends the line that is held back, if there is one.
func (w *wholeLines) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.held) > 0 {
		_, _ = w.to.Write(append(w.held, '\n'))
		w.held = nil
	}
}
