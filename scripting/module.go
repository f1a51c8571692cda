package scripting

import (
	"embed"
	"maps"
	"slices"
	"strings"
	"sync"

	lua "github.com/yuin/gopher-lua"

	"meltemi/commands"
	"meltemi/internal/fault"
	"meltemi/scripting/vm"
)

//go:embed lua
var libraryFiles embed.FS

// inLibrary names the file under lua/ that has each of those members.
func inLibrary() map[string]string {
	return map[string]string{
		"ask":      "ask",
		"parallel": "tasks", "map": "tasks",
		"race": "choose", "failover": "choose", "cascade": "choose",
		"pool": "pool",
	}
}

// openModule makes the `meltemi` module. Most of its members are made when they are first used, because
// init.lua is loaded for every session and seldom needs more than `on`.
func (s *state) openModule() {
	L := s.Root
	s.module = L.SetFuncs(L.NewTable(), map[string]lua.LGFunction{
		"on": s.on, "command": s.command, "confirm": s.confirm, "sleep": s.sleep, "budget": s.budget, "exec": s.exec,
		"inspect": func(L *lua.LState) int {
			return vm.Results(L, lua.LString(s.inspect(L.Context(), s.Beside(L), L.Get(1))))
		},
	})
	s.module.RawSetString("json", newJSON(L))
	s.module.Metatable = L.SetFuncs(L.NewTable(), map[string]lua.LGFunction{"__index": s.member})
	L.SetFuncs(L.NewTypeMetatable(handleType), map[string]lua.LGFunction{"__index": s.method})
	L.SetField(L.G.Registry.RawGetString("_LOADED"), "meltemi", s.module)
	s.Precede("_G", "pairs", func(L *lua.LState) {
		if L.Get(1) == s.module {
			for _, name := range s.memberNames() {
				L.GetField(s.module, name)
			}
		}
	})
	s.openHookHelpers()
}

// member makes a member of the module, or says which was probably meant.
func (s *state) member(L *lua.LState) int {
	name := L.Get(2).String()
	var value lua.LValue
	if file, ok := inLibrary()[name]; ok {
		value = s.loadLibrary(L, file).RawGetString(name)
	} else if verb := verbNamed(name); verb != nil {
		value = L.NewFunction(func(L *lua.LState) int { return s.callVerb(L, verb) })
	} else {
		raise(L, fault.Usage.Errorf("the meltemi module has no %q", name).
			Try("%s", fault.Suggest(name, s.memberNames())))
	}
	s.module.RawSetString(name, value)
	return vm.Results(L, value)
}

func (s *state) memberNames() []string {
	names := slices.Collect(maps.Keys(inLibrary()))
	for _, verb := range commands.Table() {
		names = append(names, FunctionName(verb))
	}
	s.module.ForEach(func(key, _ lua.LValue) { names = append(names, key.String()) })
	slices.Sort(names)
	return slices.Compact(names)
}

// compiledLibraries holds a *lua.FunctionProto for each file that some state has used.
var compiledLibraries sync.Map

// loadLibrary runs a file under lua/, once for each state, and returns its table.
func (s *state) loadLibrary(L *lua.LState, file string) *lua.LTable {
	if exported := s.libraries[file]; exported != nil {
		return exported
	}
	stored, _ := compiledLibraries.Load(file)
	proto, compiled := stored.(*lua.FunctionProto)
	if !compiled {
		source, err := libraryFiles.ReadFile("lua/" + file + ".lua")
		must(L, err)
		proto, err = vm.CompileProto(string(source), vm.LibraryPrefix+file+".lua")
		must(L, err)
		compiledLibraries.Store(file, proto)
	}
	if s.libraries == nil {
		s.libraries = map[string]*lua.LTable{"core": s.newCore()}
	}
	L.Push(s.Root.NewFunctionFromProto(proto))
	L.Call(vm.Results(L, s.module, s.libraries["core"]), 1)
	s.libraries[file] = L.CheckTable(L.GetTop())
	L.Pop(1)
	return s.libraries[file]
}

// newCore makes the primitives that the library is written on.
func (s *state) newCore() *lua.LTable {
	return s.Root.SetFuncs(s.Root.NewTable(), map[string]lua.LGFunction{
		"together": s.together, "using": s.using, "slots": s.slots, "schema": compileSchema,
		"library": func(L *lua.LState) int { return vm.Results(L, s.loadLibrary(L, L.CheckString(1))) },
		// misuse(message, remedy)
		"misuse": func(L *lua.LState) int {
			raise(L, fault.Usage.Errorf("%s", L.CheckString(1)).Try("%s", L.CheckString(2)))
			return 0
		},
		// unfit(result, problem) says that no answer matched a schema.
		"unfit": func(L *lua.LState) int {
			result, _ := toJSON(L.Get(1))
			raise(L, fault.Schema.Errorf("%s", L.CheckString(2)).
				Try("simplify the schema, or raise `retries`").After(result))
			return 0
		},
		// expect(name, options, "known names", verb...) refuses an option that is neither known nor one of the verbs'.
		"expect": func(L *lua.LState) int {
			known := strings.Fields(L.CheckString(3))
			for _, name := range vm.Arguments(L, 4) {
				known = append(known, optionNames(verbNamed(name.String()))...)
			}
			must(L, checkOptions(L.CheckString(1), L.CheckTable(2), known...))
			return 0
		},
	})
}

// checkOptions refuses a named field that is not known.
func checkOptions(function string, options *lua.LTable, known ...string) error {
	for key, _ := options.Next(lua.LNil); key != lua.LNil; key, _ = options.Next(key) {
		name, named := key.(lua.LString)
		if named && !slices.Contains(known, strings.ReplaceAll(string(name), "-", "_")) {
			return fault.Usage.Errorf("%s has no option %q", function, string(name)).
				Try("%s", fault.Suggest(string(name), known))
		}
	}
	return nil
}

// budget is m.budget([dollars]).
func (s *state) budget(L *lua.LState) int {
	budget := s.jobOf(L).call.Budget
	if L.Get(1) != lua.LNil {
		limit, isNumber := L.Get(1).(lua.LNumber)
		switch {
		case !isNumber || !(limit > 0):
			raise(L,
				fault.Usage.Errorf("a budget is a number of dollars above zero, not %s",
					s.inspect(L.Context(), s.Beside(L), L.Get(1))).
					Try("write m.budget(5)"))
		case s.defining:
			raise(L, fault.Usage.Errorf("a budget belongs to a script or a command, not to init.lua").
				Try("move m.budget there, or pass --max-cost"))
		}
		budget.SetLimit(float64(limit))
		s.jobOf(L).call.Daemon.Governor.Record()
	}
	report, _ := toLua(L, struct {
		Limit float64  `json:"limit_usd,omitzero"`
		Spent *float64 `json:"spent_usd"`
	}{budget.Limit(), budget.Spent()})
	return vm.Results(L, report)
}
