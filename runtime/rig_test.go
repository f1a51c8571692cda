package runtime

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/runtime/store"
	"meltemi/runtime/wire"
	"meltemi/sessions"
	"meltemi/test/pipeagent"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is one user's folders, with a daemon whose agents all speak over a pipe.
type rig struct {
	*testing.T
	paths  store.Paths
	agent  *pipeagent.Agent
	daemon *Daemon
	caller *Caller // a person in an empty project
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, agent: pipeagent.New()}
	r.paths = store.Paths{Config: r.folder(), Data: r.folder()}
	r.configure("")
	r.daemon = r.newDaemon()
	r.caller = r.newCaller()
	return r
}

func (r *rig) folder() string { return fspath.Canonical(r.TempDir()) }

// configure writes config.toml, with the agents piped and other. Their command must exist, but never runs.
func (r *rig) configure(more string) {
	r.Helper()
	self, err := os.Executable()
	r.check(err)
	config := "[agent]\nid = 'piped'\n"
	for _, id := range []string{"piped", "other"} {
		config += fmt.Sprintf("[[fleet.custom]]\nid = %q\ncommand = [%q]\n", id, self)
	}
	r.check(os.WriteFile(filepath.Join(r.paths.Config, "config.toml"), []byte(config+more), 0o600))
}

// newDaemon stands for another process of the same user.
func (r *rig) newDaemon() *Daemon {
	d := NewDaemon(Config{Paths: r.paths, StartAgent: r.agent.Start})
	r.Cleanup(d.Close)
	return d
}

// restart leaves nothing of the sessions but what is on the disk.
func (r *rig) restart() {
	r.daemon.Close()
	r.daemon = r.newDaemon()
	r.caller = &Caller{Origin: r.caller.Origin, KeepsSessions: true}
}

// newCaller returns a person in a project of their own.
func (r *rig) newCaller() *Caller {
	return &Caller{Origin: wire.Origin{Dir: r.folder()}, KeepsSessions: true}
}

func (r *rig) open(options Options) *sessions.Session {
	r.Helper()
	s, err := r.daemon.Open(r.Context(), r.caller, options)
	r.check(err)
	r.check(s.Ready(r.Context()))
	return s
}

func (r *rig) find(ref string) Handle {
	r.Helper()
	h, err := r.daemon.Find(r.caller, ref)
	r.check(err)
	return h
}

// prompt sends a prompt to the session called s, and waits for its turn.
func (r *rig) prompt(text string) (sessions.Result, error) {
	r.Helper()
	return r.find("s").Prompt(r.Context(), PromptRequest{Prompt: text})
}

// ask is prompt for a turn that must not fail.
func (r *rig) ask(text string) sessions.Result {
	r.Helper()
	result, err := r.prompt(text)
	r.check(err)
	return result
}

// enqueue is ask without the wait.
func (r *rig) enqueue(text string) {
	r.Helper()
	_, err := r.find("s").Prompt(r.Context(), PromptRequest{Prompt: text, NoWait: true})
	r.check(err)
}

// changes are what a watcher has been told and the test has not read yet.
type changes chan Change

func (r *rig) watch(d *Daemon) changes {
	r.Helper()
	told := make(changes, 1024)
	r.check(d.Watch(r.Context(), r.caller, func(change Change) { told <- change }))
	return told
}

// until passes over changes until the session called name is in the given state.
func (told changes) until(name string, state sessions.State) Change {
	for {
		change := <-told
		if change.Summary.Name == name && change.Summary.State == state {
			return change
		}
	}
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// fails requires a failure of the given kind, with words in its message or its remedy.
func (r *rig) fails(err error, kind fault.Kind, words string) {
	r.Helper()
	if !kind.Is(err) {
		r.Fatalf("want a failure of the kind %s, got %v", kind.Name, err)
	}
	failure := fault.From(err)
	if said := failure.Message + "\n" + failure.Remedy; !strings.Contains(said, words) {
		r.Fatalf("want %q in %q", words, said)
	}
}
