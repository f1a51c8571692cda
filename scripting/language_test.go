package scripting

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"meltemi/commands"
	"meltemi/commands/view"
	"meltemi/runtime/project"
	"meltemi/runtime/store"
	"meltemi/scripting/vm"
)

// desk is an application with a scratch folder, whose console is kept.
type desk struct {
	*commands.Call
	t   testing.TB
	out strings.Builder
}

func newDesk(t testing.TB) *desk {
	dir := t.TempDir()
	d := &desk{t: t}
	stream := &view.Stream{To: &d.out}
	paths := store.Paths{Config: filepath.Join(dir, "config"), Data: filepath.Join(dir, "data")}
	app := commands.NewApp(paths, FrontEnds())
	app.Say = stream.Print
	t.Cleanup(app.Daemon.Close)
	d.Call = app.NewCall(context.Background(), dir)
	d.Console = &commands.Console{Out: stream, Err: stream}
	return d
}

func (d *desk) write(name, text string) {
	path := d.Path(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		d.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		d.t.Fatal(err)
	}
}

func (d *desk) run(source string) error {
	d.write("main.lua", "local m = require('meltemi') "+source)
	return runScript(d.Call, "main.lua", nil)
}

// TestLuaFiles runs the scripts in testdata, which check themselves with assert.
func TestLuaFiles(t *testing.T) {
	files, _ := filepath.Glob("testdata/*_test.lua")
	if len(files) == 0 {
		t.Fatal("there are no scripts")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
			path, _ := filepath.Abs(file)
			d := newDesk(t)
			if err := runScript(d.Call, path, nil); err != nil || !strings.HasSuffix(d.out.String(), "passed\n") {
				t.Fatalf("%v\n%s", err, &d.out)
			}
		})
	}
}

// faulty fails unless both of gopher-lua's faults are repaired.
const faulty = `
local a, b = 1, 2
a, b = b, a
local deny = false
local function mark() deny = true end
pcall(error, "e")
xpcall(function() error({}) end, function(e) return e end)
mark()
assert(a == 2 and b == 1, "the swap is wrong")
assert(deny, "the upvalue is detached")
print("repaired")
`

func TestEveryWayOfLoadingCodeIsRepaired(t *testing.T) {
	script := func(source string) func(*desk) error { return func(d *desk) error { return d.run(source) } }
	initFile := func(text string, modules bool) func(*desk) error {
		return func(d *desk) error {
			file := project.LuaFile{Path: d.Path("init.lua"), Text: text}
			if modules {
				file.Modules = map[string]string{d.Path("faulty.lua"): faulty}
			}
			_, err := loadInit(d.App, d.Dir, []project.LuaFile{file})
			return err
		}
	}
	quoted := "[==[" + faulty + "]==]"
	for name, load := range map[string]func(*desk) error{
		"run":             script(faulty),
		"nested function": script("local t = { f = function() repeat " + faulty + " until true end } t.f()"),
		"operand":         script("local x = 'a' local _ = x .. (function() " + faulty + " return x end)() .. x"),
		"loadstring":      script("loadstring(" + quoted + ")()"),
		"load":            script("load(" + quoted + ")()"),
		"load in pieces":  script("load((" + quoted + "):gmatch('.'))()"),
		"loadfile":        script("loadfile('faulty.lua')()"),
		"dofile":          script("dofile('faulty.lua')"),
		"require":         script("require('faulty')"),
		"package.loaders": script("package.loaders[2]('faulty')()"),
		"task":            script("m.parallel{ function() " + faulty + " end }"),
		"coroutine":       script("coroutine.wrap(function() " + faulty + " end)()"),
		"error handler": script("assert(select(2, xpcall(error, function() " + faulty +
			" return true end)) == true)"),
		"init.lua":       initFile(faulty, false),
		"trusted module": initFile("require('faulty')", true),
		"prompt": func(d *desk) error {
			_, err := NewPrompt(d.Call).Eval(d.Context, faulty)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			d.write("faulty.lua", faulty)
			if err := load(d); err != nil || d.out.String() != "repaired\n" {
				t.Fatalf("%v\n%s", err, &d.out)
			}
		})
	}
}

func TestMultipleAssignmentMatchesAModel(t *testing.T) {
	places := []string{"a", "b", "c", "up", "global", "t.x", "t[1]"}
	prompt := NewPrompt(newDesk(t).Call)
	rapid.Check(t, func(t *rapid.T) {
		values := []int{1, 2, 3, 4, 5, 6, 7}
		var program strings.Builder
		for range rapid.IntRange(1, 4).Draw(t, "statements") {
			targets := rapid.SliceOfNDistinct(rapid.IntRange(0, 6), 1, 4, rapid.ID).Draw(t, "targets")
			var left, right []string
			var computed []int
			for _, target := range targets {
				x := rapid.IntRange(0, 6).Draw(t, "x")
				y := rapid.IntRange(0, 6).Draw(t, "y")
				form := rapid.SampledFrom([]struct {
					text  string
					value int
				}{
					{"%[1]s", values[x]},
					{"%s + %s", values[x] + values[y]},
					{"%s and %s", values[y]},
					{"same(%[1]s)", values[x]},
				}).Draw(t, "form")
				left = append(left, places[target])
				right = append(right, fmt.Sprintf(form.text, places[x], places[y]))
				computed = append(computed, form.value)
			}
			fmt.Fprintf(&program, "%s = %s\n", strings.Join(left, ", "), strings.Join(right, ", "))
			for i, target := range targets {
				values[target] = computed[i]
			}
		}
		got, err := prompt.Eval(context.Background(),
			"local up = 4 global = 5 local function same(v) return v end return (function() local a, b, c, t = 1, 2, "+
				"3, { 7, x = 6 }\n"+
				program.String()+"return '[' .. table.concat({ "+strings.Join(places, ", ")+" }, ' ') .. ']' end)()")
		if err != nil || got != fmt.Sprint(values) {
			t.Fatalf("%sgave %s (%v), want %v", &program, got, err, values)
		}
	})
}

func TestErrorsGiveFileAndLine(t *testing.T) {
	for source, want := range map[string]string{
		"\nx = = 1":             "main.lua:2: syntax error near '='",
		"\nif x then":           "main.lua:2: syntax error at the end of the text",
		"\nbreak":               "main.lua:2: no loop to break",
		"\nerror('plain')":      "main.lua:2: plain",
		"\nerror('bare', 0)":    "main.lua:2: bare",
		"\nerror({ code = 7 })": "main.lua:2: { code = 7 }",
		"\nlocal function f() return 1 + f() end f()": "main.lua:2: stack overflow",
		"\nm.sesion{}":                           `main.lua:2: the meltemi module has no "sesion"`,
		"\nm.session{ agnet = 'demo' }":          `main.lua:2: session has no option "agnet"`,
		"\nm.ask('demo', 'hi', { shcema = {} })": `main.lua:2: ask has no option "shcema"`,
		"\nm.ask('demo', 'hi', { schema = {typ = 1} })": "main.lua:2: the schema cannot be used: JSON Schema has no " +
			"keyword typ",
		"\nm.ask('demo')":                                "main.lua:2: the prompt must be a string, not nil",
		"\nm.map({ 1 }, print, { job = 1 })":             `main.lua:2: map has no option "job"`,
		"\nm.map({ 1 }, print, { jobs = 0 })":            "main.lua:2: jobs cannot be 0",
		"\nm.race({ 'demo' }, 'hi', { acept = print })":  `main.lua:2: race has no option "acept"`,
		"\nm.pool{ agent = 'demo', sise = 2 }":           `main.lua:2: pool has no option "sise"`,
		"\nm.exec('true', { timout = 1 })":               `main.lua:2: exec has no option "timout"`,
		"\nm.on('turn_ends', print)":                     `main.lua:2: there is no event "turn_ends"`,
		"\nm.sleep('soon')":                              `main.lua:2: "soon" is not a duration`,
		"\nm.budget(-1)":                                 "main.lua:2: a budget is a number of dollars above zero",
		"\nm.shell()":                                    "main.lua:2: `shell` takes over a terminal",
		"\nm.command('x', { run = print })":              "main.lua:2: only init.lua can add a verb",
		"\nassert(pcall(m.log, 'nobody'))":               `main.lua:2: there is no session "nobody"`,
		"\nm.failover({ 'nobody' }, 'hi')":               `main.lua:2: unknown agent "nobody"`,
		"\nrequire('absent')":                            "main.lua:2: module absent not found",
		"m.parallel{ function()\nlocal _ = x.y\nend }\n": "main.lua:2: attempt to index",
	} {
		if err := newDesk(t).run(source); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", source, err, want)
		}
	}
}

func TestProjectLuaLoadsOnlyWhatWasTrusted(t *testing.T) {
	d := newDesk(t)
	d.write(".meltemi/lib.lua", "return 'as it is now'")
	d.write(".meltemi/new.lua", "print('untrusted')")
	d.write("outside.lua", "print('untrusted')")
	d.write("config/mine.lua", "return 'mine'")
	_, err := loadInit(d.App, d.Dir, []project.LuaFile{
		{
			Path: d.Path("config/init.lua"),
			Text: `print(require("mine"), (pcall(require, "outside"))) borrowed = dofile`,
		},
		{
			Path:    d.Path(".meltemi/init.lua"),
			Modules: map[string]string{d.Path(".meltemi/lib.lua"): "return 'as trusted'"},
			Text: `
			print(require("lib"), dofile(".meltemi/lib.lua"), borrowed)
			package.path = "../?.lua;" .. package.path
			print((pcall(require, "new")), (pcall(require, "outside")),
				(pcall(dofile, "outside.lua")), (loadfile(".meltemi/../outside.lua")))`,
		},
	})
	want := "mine\tfalse\nas trusted\tas trusted\tnil\nfalse\tfalse\tfalse\tnil\n"
	if err != nil || d.out.String() != want {
		t.Fatalf("%v\n%s", err, &d.out)
	}
}

func TestPromptShowsValuesAndSurvivesAnything(t *testing.T) {
	d := newDesk(t)
	prompt := NewPrompt(d.Call)
	long := strings.Repeat("x", 70)
	for _, step := range [][2]string{
		{"n = 41", ""},
		{"n + 1, 'text', nil", "42\ttext\tnil"},
		{"{ 1, 'a', b = { c = true }, ['d e'] = m.json.null }", `{ 1, "a", b = { c = true }, ["d e"] = null }`},
		{"{ a = '" + long + "', b = {} }", "{\n  a = \"" + long + "\",\n  b = {},\n}"},
		{"local t = {} t.me = t return t", "{ me = <cycle> }"},
		{"os.exit(0)", ""},
		{"pcall(os.exit, 3) n = 0", "error: exit status 3"},
		{"error('no')", "error: input:1: no"},
		{"io.read()", "nil"},
		{"n", "41"},
	} {
		got, err := prompt.Eval(d.Context, step[0])
		if err != nil {
			got = "error: " + err.Error()
		}
		if got != step[1] {
			t.Errorf("=%s gave %q, want %q", step[0], got, step[1])
		}
	}
}

// cancelOnWrite cancels when the script prints.
type cancelOnWrite func()

func (cancel cancelOnWrite) Write(p []byte) (int, error) {
	cancel()
	return len(p), nil
}

func TestCancellingCannotBeCaught(t *testing.T) {
	for _, body := range []string{
		"print() while true do end",
		"print() m.sleep('1h')",
		"m.parallel{ function() m.sleep('1h') end, print }",
		"local co = coroutine.wrap(function() print() while true do end end) co()",
	} {
		d := newDesk(t)
		var cancel context.CancelFunc
		d.Context, cancel = context.WithCancel(d.Context)
		d.Console.Out = &view.Stream{To: cancelOnWrite(cancel)}
		err := d.run("\nwhile true do pcall(function() " + body + " end) end")
		if commands.StatusOf(err) != 130 || err.Error() != "main.lua:2: cancelled" {
			t.Errorf("%s gave %v", body, err)
		}
	}
}

func FuzzCompile(f *testing.F) {
	for _, seed := range []string{faulty, "a.b, c[d] = ...", "return a .. b .. (c .. d)", "#!x", "x = [[", "goto a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		proto, err := vm.CompileProto(source, "f")
		if (proto == nil) == (err == nil) || (err != nil && !strings.HasPrefix(err.Error(), "f")) {
			t.Fatalf("%v, %v", proto, err)
		}
	})
}

func BenchmarkLoadInit(b *testing.B) {
	d := newDesk(b)
	files := []project.LuaFile{{Path: "init.lua", Text: `local m = require("meltemi")
		m.on("permission", function(action)
		  if action.program == "git" and action.args[1] == "push" then return "deny", "open a PR instead" end
		end)`}}
	b.ReportAllocs()
	for b.Loop() {
		loaded, err := loadInit(d.App, d.Dir, files)
		if err != nil {
			b.Fatal(err)
		}
		loaded.Close()
	}
}

func BenchmarkPcall(b *testing.B) {
	for name, fn := range map[string]string{"returns": "type", "raises": "error"} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			if err := newDesk(b).run(fmt.Sprintf("for i = 1, %d do pcall(%s, i) end", b.N, fn)); err != nil {
				b.Fatal(err)
			}
		})
	}
}
