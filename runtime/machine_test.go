package runtime_test

import (
	"context"
	"reflect"
	"testing"

	"meltemi/commands"
	"meltemi/internal/fspath"
	"meltemi/internal/jsonx"
	"meltemi/runtime"
	"meltemi/runtime/store"
	"meltemi/runtime/wire"
	"meltemi/sessions"
	"meltemi/test/harness"
	"meltemi/test/pipeagent"
)

// A relayed call runs a verb, and the verbs import runtime. So the tests that relay are outside that package.

// machine is one user's folders and one project, which several daemons may share as processes would.
type machine struct {
	t     *testing.T
	ctx   context.Context
	paths store.Paths
	dir   string
}

func newMachine(t *testing.T) machine {
	t.Parallel()
	folder := func() string { return fspath.Canonical(t.TempDir()) }
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	t.Cleanup(cancel)
	return machine{t, ctx, store.Paths{Config: folder(), Data: folder()}, folder()}
}

func serveVerb(ctx context.Context, d *runtime.Daemon, c runtime.Caller, verb string, params jsonx.Raw) (any, error) {
	return (&commands.Call{Caller: c, Context: ctx, Daemon: d}).Invoke(verb, params)
}

// daemon stands for a process. The requests of a shell's sessions wait for ever.
func (m machine) daemon(role wire.Role) *runtime.Daemon {
	d := runtime.NewDaemon(runtime.Config{Paths: m.paths, Verbs: serveVerb, StartAgent: pipeagent.New().Start})
	d.Become(role)
	m.t.Cleanup(d.Close)
	return d
}

func (m machine) caller() *runtime.Caller {
	return &runtime.Caller{Origin: wire.Origin{Dir: m.dir}, KeepsSessions: true}
}

// open returns a session of d's that has had one turn.
func (m machine) open(d *runtime.Daemon, name string) *sessions.Session {
	m.t.Helper()
	s, err := d.Open(m.ctx, m.caller(), runtime.Options{Agent: "demo", Name: name})
	check(m.t, err)
	_, err = m.caller().Ask(m.ctx, s, sessions.Prompt{Text: "say first"})
	check(m.t, err)
	return s
}

// hold keeps a session busy with a request, which it returns.
func (m machine) hold(s *sessions.Session) sessions.Request {
	m.t.Helper()
	_, err := s.Enqueue(sessions.Prompt{Text: "run make"})
	check(m.t, err)
	m.eventually("a request", func() bool { return len(s.Pending()) > 0 })
	return s.Pending()[0]
}

func (m machine) eventually(what string, holds func() bool) {
	m.t.Helper()
	(&harness.Box{T: m.t}).Eventually(what, holds)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}
