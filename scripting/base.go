package scripting

import (
	"context"
	"os"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"meltemi/internal/userfile"
)

// maxProtectedDepth stops a pcall that recurses, since each level is a new thread with a stack of its own.
const maxProtectedDepth = 180

type depthKey struct{}

// openBase replaces the standard functions that load code, catch errors or print.
func (s *state) openBase() {
	for name, fn := range map[string]lua.LGFunction{
		"pcall":      func(L *lua.LState) int { return s.protectedCall(L, nil, 2) },
		"xpcall":     func(L *lua.LState) int { return s.protectedCall(L, L.CheckFunction(2), 3) },
		"load":       load,
		"loadstring": load,
		"loadfile":   func(L *lua.LState) int { return loaded(L)(s.compileFile(L, L.CheckString(1))) },
		"dofile":     s.dofile,
		"print":      s.print,
	} {
		s.root.SetGlobal(name, s.root.NewFunction(fn))
	}
	if loaders, ok := s.root.GetField(s.root.GetGlobal("package"), "loaders").(*lua.LTable); ok {
		loaders.RawSetInt(2, s.root.NewFunction(s.findModule))
	}
}

func (s *state) protectedCall(L *lua.LState, handler *lua.LFunction, firstArg int) int {
	depth, _ := L.Context().Value(depthKey{}).(int)
	if depth > maxProtectedDepth {
		L.RaiseError("stack overflow")
	}
	var args []lua.LValue
	for i := firstArg; i <= L.GetTop(); i++ {
		args = append(args, L.Get(i))
	}
	results, err := s.protect(context.WithValue(L.Context(), depthKey{}, depth+1), L.CheckAny(1), handler, args...)
	L.Push(lua.LBool(err == nil))
	if err != nil {
		results = []lua.LValue{thrown(err)}
	}
	for _, result := range results {
		L.Push(result)
	}
	return 1 + len(results)
}

// loaded returns a chunk as the load functions do: itself, or nil and a message.
func loaded(L *lua.LState) func(*lua.LFunction, error) int {
	return func(chunk *lua.LFunction, err error) int {
		if err != nil {
			L.Push(lua.LNil)
			L.Push(lua.LString(err.Error()))
			return 2
		}
		L.Push(chunk)
		return 1
	}
}

func load(L *lua.LState) int {
	reader, piecewise := L.Get(1).(*lua.LFunction)
	if !piecewise {
		return loaded(L)(compile(L, L.CheckString(1), L.OptString(2, "<string>")))
	}
	var source strings.Builder
	for {
		L.Push(reader)
		L.Call(0, 1)
		piece := lua.LVAsString(L.Get(-1))
		if L.Pop(1); piece == "" {
			return loaded(L)(compile(L, source.String(), L.OptString(2, "<string>")))
		}
		source.WriteString(piece)
	}
}

func (s *state) compileFile(L *lua.LState, path string) (*lua.LFunction, error) {
	source, err := userfile.Read(s.call.Path(path))
	if err != nil {
		return nil, err
	}
	return compile(L, source, path)
}

func (s *state) dofile(L *lua.LState) int {
	chunk, err := s.compileFile(L, L.CheckString(1))
	if err != nil {
		L.RaiseError("%s", err)
	}
	top := L.GetTop()
	L.Push(chunk)
	L.Call(0, lua.MultRet)
	return L.GetTop() - top
}

// findModule is require's loader for files.
func (s *state) findModule(L *lua.LState) int {
	name := strings.ReplaceAll(L.CheckString(1), ".", string(os.PathSeparator))
	var tried string
	for pattern := range strings.SplitSeq(lua.LVAsString(L.GetField(L.GetGlobal("package"), "path")), ";") {
		path := strings.ReplaceAll(pattern, "?", name)
		chunk, err := s.compileFile(L, path)
		if os.IsNotExist(err) {
			tried += "no file " + path + "\n\t"
			continue
		} else if err != nil {
			L.RaiseError("%s", err)
		}
		L.Push(chunk)
		return 1
	}
	L.Push(lua.LString(tried))
	return 1
}

func (s *state) print(L *lua.LState) int {
	words := make([]string, L.GetTop())
	for i := range words {
		words[i] = L.ToStringMeta(L.Get(i + 1)).String()
	}
	if s.call.Console != nil {
		s.call.Console.Out.Line("%s", strings.Join(words, "\t"))
	}
	return 0
}
