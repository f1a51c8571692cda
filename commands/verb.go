// Package commands is the verb table. Each verb is defined once here, and the command line, the
// shell, Lua, the socket, completion and the reference page are all made from that definition.
package commands

import (
	"context"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"sync"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/runtime"
)

// Watch says how a console shows a verb's events while it runs.
type Watch int

// The ways to watch.
const (
	WatchNotices Watch = iota // one line each, on standard error
	WatchTurn                 // the answer on standard output, the rest on standard error
	WatchLog                  // everything, with prompts, on standard output
)

// Spec is what a verb says about itself.
type Spec struct {
	Name     string // "policy check" is a subcommand of "policy"
	Summary  string
	Help     string
	Examples []string // without the leading "meltemi"
	Watch    Watch
	// Owns marks a verb that takes over a terminal or a process, so Lua and the socket refuse it.
	Owns bool
	// Long marks a verb that waits on agents, so the shell runs it in the background.
	Long bool
	// Passthrough stops reading flags at the first argument.
	Passthrough bool
}

// Verb is one entry of the table.
type Verb struct {
	Spec
	Group      string
	ParamsType reflect.Type
	ResultType reflect.Type
	// Params describes the fields of ParamsType.
	Params func() []Param

	run      func(c *Call, params any) (any, error)
	render   func(console *Console, result any)
	converse func(c *Call, params any) (handled bool, err error)
}

// Define makes a verb. run never prints or prompts; render, which may be nil, shows its result to a person.
func Define[P, R any](spec Spec, run func(*Call, P) (R, error), render func(*Console, R)) *Verb {
	return &Verb{
		Spec: spec, ParamsType: reflect.TypeFor[P](), ResultType: reflect.TypeFor[R](),
		Params: sync.OnceValue(func() []Param { return describe(reflect.TypeFor[P]()) }),
		run: func(c *Call, params any) (any, error) {
			return run(c, *params.(*P))
		}, //nolint:forcetypeassert // made from ParamsType
		render: func(console *Console, result any) {
			if typed, ok := result.(R); ok && render != nil {
				render(console, typed)
			}
		},
	}
}

// Conversing gives v a dialogue, which runs in its place when a person is at a terminal and did not
// ask for JSON. A dialogue that returns false leaves the call to the verb itself.
func Conversing[P any](v *Verb, dialogue func(*Call, P) (handled bool, err error)) *Verb {
	v.converse = func(c *Call, params any) (bool, error) {
		return dialogue(c, *params.(*P))
	} //nolint:forcetypeassert // made from ParamsType
	return v
}

// Table returns every built-in verb, in the order of the help page.
func Table() []*Verb {
	table.once.Do(func() {
		for _, group := range []struct {
			name  string
			verbs []*Verb
		}{
			{"Run", runVerbs()},
			{"Sessions", slices.Concat(sessionVerbs(), recordVerbs(), leverVerbs(), usageVerbs())},
			{"Permissions", slices.Concat(trayVerbs(), policyVerbs())},
			{"Fleet", slices.Concat(fleetVerbs(), machineVerbs(), skillVerbs())},
			{"Work", workVerbs()},
			{"Method", methodVerbs()},
		} {
			for _, verb := range group.verbs {
				verb.Group = group.name
				table.verbs = append(table.verbs, verb)
			}
		}
	})
	return table.verbs
}

var table struct {
	once  sync.Once
	verbs []*Verb
}

// Lookup finds a built-in verb by its full name.
func Lookup(name string) (*Verb, error) {
	var names []string
	for _, verb := range Table() {
		if verb.Name == name {
			return verb, nil
		}
		names = append(names, verb.Name)
	}
	return nil, unknownVerb(name, names)
}

func unknownVerb(name string, known []string) error {
	remedy := fault.Suggest(name, known)
	if !strings.HasSuffix(remedy, "?") {
		remedy = "`help` lists the verbs"
	}
	return fault.Usage.Errorf("unknown verb %q", name).Try("%s", remedy)
}

// App is the daemon, with the front ends that live above this package.
type App struct {
	Daemon *runtime.Daemon
	// Shell runs the shell on c's console, starting with first, if that is set, in place of its greeting.
	Shell func(c *Call, first func(*Call) error) error
	// Script runs a Lua file.
	Script func(c *Call, path string, args []string) error
	// Say reaches the person with text that belongs to no call, such as what init.lua prints.
	Say func(view.Styled)
	// UserVerbs returns the verbs that init.lua adds in c.Dir.
	UserVerbs func(c *Call) ([]*Verb, error)
}

// Call is one run of a verb.
type Call struct {
	runtime.Caller
	App    *App
	Daemon *runtime.Daemon
	Verb   *Verb
	// Console is where a person reads the outcome; nil from Lua and the socket.
	Console *Console
	// Keep says that sessions outlive the call, as in the shell, a script or `serve`.
	Keep bool
	// Shell is set when the call comes from the shell.
	Shell Shell
}

// Shell is what verbs may ask of the shell they run in.
type Shell interface {
	// Interactive reports whether the shell shows every session as it works, so that a prompt need not be waited for.
	Interactive() bool
	// Show has the shell follow a session, in full or with none in full.
	Show(found runtime.Found, inFull bool)
	// Attach makes lines prompts to that session.
	Attach(found runtime.Found) error
	// Shown refuses a request that was not on the screen when the line was begun.
	Shown(request int) error
	// Background runs a long verb while the prompt stays free.
	Background(name string, c *Call, work func(*Call) error) error
}

// Terminal is a person who can be asked.
type Terminal interface {
	// Ask returns the line typed in answer. Nothing typed before the question counts.
	Ask(ctx context.Context, question string) (string, error)
	// Exec hands the terminal to a program until it exits.
	Exec(cmd *exec.Cmd) error
}

// NewCall starts a call from this process, in dir.
func (a *App) NewCall(ctx context.Context, dir string) *Call {
	return &Call{Caller: runtime.Caller{Context: ctx, Dir: dir}, App: a, Daemon: a.Daemon}
}

// Method runs a verb for a socket client. It is the daemon's Methods.
func (a *App) Method(caller runtime.Caller, method string, params jsonx.Raw) (any, error) {
	c := &Call{Caller: caller, App: a, Daemon: a.Daemon, Keep: true}
	return c.Invoke(method, params)
}

// Invoke runs the named verb without rendering it. params is anything that marshals to the verb's
// parameters: an object by name, or an array by position.
func (c *Call) Invoke(name string, params any) (any, error) {
	verb, err := Lookup(name)
	if err != nil {
		return nil, err
	}
	if verb.Owns {
		return nil, fault.Usage.Errorf("`%s` takes over a terminal or a process, so it cannot be called from here",
			name).
			Try("run `meltemi %s` on the command line", name)
	}
	decoded, err := verb.decode(params)
	if err != nil {
		return nil, err
	}
	return verb.call(c, decoded)
}

func (v *Verb) call(c *Call, params any) (any, error) {
	if err := v.validate(params); err != nil {
		return nil, err
	}
	inner := *c
	inner.Verb = v
	result, err := v.run(&inner, params)
	if err != nil {
		return nil, fault.From(err)
	}
	return result, nil
}

// Confirm is embedded in the parameters of a verb that previews, and acts only on a yes.
type Confirm struct {
	Yes bool `json:"yes,omitzero" short:"y" help:"act without asking"`
	// Expect ties a yes to what was previewed: the verb refuses if its Preview.Token is now another.
	Expect string `json:"expect,omitzero" help:"the token of the preview that this yes is for" hidden:"true"`
}

func (c *Confirm) confirm(token string) {
	c.Yes = true
	c.Expect = token
}

// Preview is embedded in such a verb's result. With Question set, nothing has been done.
type Preview struct {
	Question string `json:"confirm,omitzero"`
	Token    string `json:"token,omitzero"`
}

func (p Preview) preview() Preview { return p }

// Done is the result of a verb that has nothing to report.
type Done struct{}
