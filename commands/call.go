package commands

import (
	"context"
	"io"
	"os/exec"
	"sync"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/runtime"
	"meltemi/runtime/govern"
	"meltemi/runtime/machine"
	"meltemi/runtime/project"
	"meltemi/runtime/store"
	"meltemi/sessions"
)

// FrontEnds are the parts of the program that live above this package.
type FrontEnds struct {
	// Shell runs the shell on c's console, starting with first, if that is set, in place of its greeting.
	Shell func(c *Call, first func(*Call) error) error
	// Script runs a Lua file.
	Script func(c *Call, path string, args []string) error
	// LoadInit runs the init.lua files of the project at root.
	LoadInit func(app *App, root string, files []project.LuaFile) (govern.Init, error)
	// UserVerbs returns the verbs that init.lua adds in c.Dir.
	UserVerbs func(c *Call) ([]*Verb, error)
}

// App is the daemon with its front ends.
type App struct {
	FrontEnds
	Daemon *runtime.Daemon
	// Say reaches the person with text that belongs to no call, such as what init.lua prints.
	Say func(view.Styled)
}

// NewApp joins a new daemon to the verbs and the front ends.
func NewApp(paths store.Paths, fronts FrontEnds) *App {
	app := &App{FrontEnds: fronts, Say: func(view.Styled) {}}
	app.Daemon = runtime.NewDaemon(runtime.Config{
		Paths: paths,
		Verbs: app.serveVerb,
		LoadInit: func(root string, files []project.LuaFile) (govern.Init, error) {
			return fronts.LoadInit(app, root, files)
		},
	})
	return app
}

func (a *App) serveVerb(
	ctx context.Context, daemon *runtime.Daemon, caller runtime.Caller, verb string, params jsonx.Raw,
) (any, error) {
	c := &Call{Caller: caller, Context: ctx, App: a, Daemon: daemon}
	return c.Invoke(verb, params)
}

// Call is one run of a verb.
type Call struct {
	runtime.Caller
	Context context.Context
	App     *App
	Daemon  *runtime.Daemon
	Verb    *Verb
	// Stdin is the caller's standard input, if the verb may read it.
	Stdin io.Reader

	// Console is where a person reads the outcome, and Shell the shell that the call comes from, if any.
	// Only dialogues have them, and the verbs that are marked Owns or Prints.
	Console *Console
	Shell   Shell
}

// Shell is what the command line may ask of the shell that it runs in.
type Shell interface {
	// Interactive reports whether the shell shows every session as it works, so that a prompt need not be waited for.
	Interactive() bool
	// Show has the shell follow a session, in full or with none in full.
	Show(session runtime.Handle, inFull bool)
	// Attach has the shell send typed lines to the session as prompts, until Detach.
	Attach(session runtime.Handle) error
	Detach()
	// Listed tells the shell that these requests have just been printed.
	Listed(requests []sessions.Request)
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

// NewCall starts a call for whoever started this process, in dir.
func (a *App) NewCall(ctx context.Context, dir string) *Call {
	return &Call{Caller: runtime.NewCaller(dir), Context: ctx, App: a, Daemon: a.Daemon}
}

// maxInOneValue is how much log Lua or the socket may take as one result, in bytes. A console streams,
// so it has no limit.
const maxInOneValue = 64 << 20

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
	result, err := verb.call(c, decoded)
	if unread, streams := result.(interface{ logBytes() int64 }); streams && unread.logBytes() > maxInOneValue {
		return nil, fault.TooLarge.Errorf("that is %d MiB of log, and the limit for one result is %d MiB",
			unread.logBytes()>>20, maxInOneValue>>20).
			Try("ask `log` for fewer turns, or give `export` an output file")
	}
	return result, err
}

// Root is the root of the caller's project.
func (c *Call) Root() string { return c.Daemon.Projects.Root(c.Dir) }

// rootUnless returns Root or, if all is set, the empty root that stands for every project.
func (c *Call) rootUnless(all bool) string {
	if all {
		return ""
	}
	return c.Root()
}

func (c *Call) machine() machine.Machine { return machine.Machine{Daemon: c.Daemon, Caller: &c.Caller} }

// SessionArg is embedded first in the parameters of a verb that acts on one session.
type SessionArg struct {
	Session string `json:"session" arg:"SESSION" help:"a name or an id prefix" complete:"session"`
}

func (a SessionArg) sessionRef() string { return a.Session }

func (a *SessionArg) pinSession(id string) { a.Session = id }

// find returns the session that ref names, and says so if it is another project's.
func (c *Call) find(ref string) (runtime.Handle, error) {
	session, err := c.Daemon.Find(&c.Caller, ref)
	if err != nil {
		return nil, err
	}
	header := session.Found().Header
	if c.Sink != nil && !c.Forwarded && header.Project != c.Root() {
		c.Say(header.Name, "this is a session of another project, "+header.Project)
	}
	return session, nil
}

// Refer returns how this caller reaches a session. Its name will not do if it is another project's, or
// if a newer session has that name. Each session is looked up once.
func (c *Call) Refer() view.Refer {
	var refs sync.Map // by id
	return func(name, id string) string {
		if known, found := refs.Load(id); found {
			return known.(string) //nolint:forcetypeassert // stored below
		}
		ref := id
		if named, err := c.Daemon.Store.Find(c.Root(), name); err == nil && named.Header.ID == id {
			ref = name
		}
		refs.Store(id, ref)
		return ref
	}
}

// onSession makes a verb's run function from one that is given its session.
func onSession[P interface{ sessionRef() string }, R any](
	run func(*Call, runtime.Handle, P) (R, error),
) func(*Call, P) (R, error) {
	return func(c *Call, p P) (none R, err error) {
		session, err := c.find(p.sessionRef())
		if err != nil {
			return none, err
		}
		return runtime.Use(session, func(session runtime.Handle) (R, error) { return run(c, session, p) })
	}
}
