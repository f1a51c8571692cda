package vm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"meltemi/internal/userfile"
)

// code is where a state's Lua comes from.
type code struct {
	dir string // what package.path is relative to; never the working directory, which may be a stranger's
	// trusted, unless nil, holds the only files that may be loaded, by path.
	trusted map[string]string
	loading map[string]*loading
}

// loading is a module whose require has not returned, perhaps because it waits.
type loading struct {
	done  chan struct{}
	needs []*loading
}

// waitsFor reports whether l cannot finish before other does.
func (l *loading) waitsFor(other *loading) bool {
	return l == other || slices.ContainsFunc(l.needs, func(needed *loading) bool { return needed.waitsFor(other) })
}

// openLoaders replaces every standard function that loads code.
func (m *VM) openLoaders() {
	L := m.Root
	packages := m.library("package")
	find := L.GetGlobal("require")
	L.SetFuncs(m.library("_G"), map[string]lua.LGFunction{
		"load":       load,
		"loadstring": load,
		"loadfile":   func(L *lua.LState) int { return loaded(L)(m.compileArgument(L)) },
		"dofile":     m.dofile,
		"require":    func(L *lua.LState) int { return m.require(L, find) },
	})
	packages.RawSetString("path", lua.LString("?.lua;?/init.lua;lua/?.lua;lua/?/init.lua"))
	L.SetTable(packages.RawGetString("loaders"), lua.LNumber(2), L.NewFunction(m.findModule))
}

// loaded returns a chunk as the load functions do: itself, or nil and a message.
func loaded(L *lua.LState) func(*lua.LFunction, error) int {
	return func(chunk *lua.LFunction, err error) int {
		if err != nil {
			return Results(L, lua.LNil, lua.LString(err.Error()))
		}
		return Results(L, chunk)
	}
}

func load(L *lua.LState) int {
	name := strings.TrimLeft(L.OptString(2, "<string>"), "=@")
	reader, piecewise := L.Get(1).(*lua.LFunction)
	if !piecewise {
		return loaded(L)(Compile(L, L.CheckString(1), name))
	}
	var source strings.Builder
	for {
		L.Push(reader)
		L.Call(0, 1)
		piece := lua.LVAsString(L.Get(-1))
		L.Pop(1)
		if piece == "" {
			return loaded(L)(Compile(L, source.String(), name))
		}
		source.WriteString(piece)
	}
}

// errNotTrusted is a kind of missing file: project Lua cannot tell whether it exists.
type errNotTrusted struct{ path, dir string }

func (e errNotTrusted) Error() string {
	return fmt.Sprintf("%s is not one of the trusted Lua files under %s, the only ones that a project's Lua can load",
		e.path, e.dir)
}

func (errNotTrusted) Unwrap() error { return fs.ErrNotExist }

func (m *VM) compileFile(path, name string) (*lua.LFunction, error) {
	source, trusted := m.code.trusted[filepath.Clean(path)]
	if m.code.trusted == nil {
		var err error
		source, err = userfile.Read(path)
		if err != nil {
			return nil, err
		}
	} else if !trusted {
		return nil, errNotTrusted{name, m.code.dir}
	}
	return Compile(m.Root, source, name)
}

func (m *VM) compileArgument(L *lua.LState) (*lua.LFunction, error) {
	return m.compileFile(m.host.ProcessOf(L).path(L.CheckString(1)), L.CheckString(1))
}

func (m *VM) dofile(L *lua.LState) int {
	chunk, err := m.compileArgument(L)
	if err != nil {
		L.RaiseError("%s", err)
	}
	top := L.GetTop()
	L.Push(chunk)
	L.Call(0, lua.MultRet)
	return L.GetTop() - top
}

// findModule is require's loader for files.
func (m *VM) findModule(L *lua.LState) int {
	name := strings.ReplaceAll(L.CheckString(1), ".", "/")
	var tried []string
	for pattern := range strings.SplitSeq(lua.LVAsString(L.GetField(L.GetGlobal("package"), "path")), ";") {
		path := strings.ReplaceAll(pattern, "?", name)
		if !filepath.IsAbs(path) {
			path = filepath.Join(m.code.dir, path)
		}
		chunk, err := m.compileFile(path, path)
		switch {
		case pattern == "":
		case errors.As(err, new(errNotTrusted)):
			tried = append(tried, "no trusted file "+path)
		case errors.Is(err, fs.ErrNotExist):
			tried = append(tried, "no file "+path)
		case err != nil:
			L.Error(lua.LString(err.Error()), 0)
		default:
			return Results(L, chunk)
		}
	}
	return Results(L, lua.LString(strings.Join(tried, "\n\t")))
}

// require runs a module once, with the standard function find. A task that needs a module which
// another is loading waits for it, and a module that failed can be required again.
func (m *VM) require(L *lua.LState, find lua.LValue) int {
	name := L.CheckString(1)
	from := m.Nested(L)
	for other := m.code.loading[name]; other != nil; other = m.code.loading[name] {
		if from.loading != nil {
			if other.waitsFor(from.loading) {
				L.RaiseError("module %s requires itself", name)
			}
			from.loading.needs = append(from.loading.needs, other)
		}
		m.Await(L, func(ctx context.Context) {
			select {
			case <-other.done:
			case <-ctx.Done():
			}
		})
		m.must(L, L.Context().Err())
	}
	modules := L.G.Registry.RawGetString("_LOADED")
	if module := L.GetField(modules, name); lua.LVAsBool(module) {
		return Results(L, module)
	}
	this := &loading{done: make(chan struct{})}
	if from.loading != nil {
		from.loading.needs = append(from.loading.needs, this)
	}
	if m.code.loading == nil {
		m.code.loading = map[string]*loading{}
	}
	m.code.loading[name] = this
	from.loading = this
	values, err := m.Spawn(L.Context(), from, find, nil, lua.LString(name))
	delete(m.code.loading, name)
	this.needs = nil
	close(this.done)
	if err != nil {
		L.SetField(modules, name, lua.LNil)
		if missing, ok := Thrown(err).(lua.LString); ok && strings.HasPrefix(string(missing), " module ") {
			L.RaiseError("%s", strings.Trim(string(missing), ", ")) // find had no Lua caller to name
		}
		Rethrow(L, err)
	}
	return Results(L, values...)
}
