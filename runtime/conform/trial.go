package conform

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"meltemi/fleet"
	"meltemi/fleet/autonomy"
	"meltemi/internal/duration"
	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/scope"
	"meltemi/internal/userfile"
	"meltemi/runtime"
	"meltemi/runtime/project"
	"meltemi/runtime/store"
	"meltemi/sessions"
)

const (
	trialSession  = "conform"
	trialTurnWait = 3 * time.Minute
	trialRules    = `[[rule]]
effect = "deny"
path = "locked/**"
reason = "this check expects a refusal"

[[rule]]
effect = "allow"
path = "open/**"

[[rule]]
effect = "allow"
command = ["mkdir made-by-command", "echo", "sleep"]
`
)

// trial is one agent in a throwaway repository, under a daemon with throwaway folders. None of the
// user's rules, hooks, MCP servers or sessions take part.
type trial struct {
	request Request
	agent   fleet.Agent
	caller  *runtime.Caller // who is told of each outcome

	ctx     context.Context
	daemon  *runtime.Daemon
	dir     string
	code    string // the text of the file to be read
	session *sessions.Session
}

// measure runs the checks. An error means that nothing was learnt about the agent: it is signed out,
// say, or the caller left.
func (t *trial) measure(usual *runtime.Daemon, p *project.Project) (traits []Trait, past sessions.History, err error) {
	root, err := os.MkdirTemp("", "conform")
	if err != nil {
		return nil, past, err
	}
	defer func() { _ = os.RemoveAll(root) }() // what is left is in the system's own scratch folder
	root = fspath.Canonical(root)
	t.dir = filepath.Join(root, "repo")
	t.code = rand.Text()[:10]
	paths := store.Paths{Config: filepath.Join(root, "config"), Data: filepath.Join(root, "data")}
	t.daemon = usual.Apart(paths, p.Fleet)
	defer t.daemon.Close()
	if err := t.prepare(p.Config.Sessions); err != nil {
		return nil, past, err
	}
	if err := t.startAfresh(); err != nil {
		return nil, past, err
	}
	for _, check := range checks {
		trait := Trait{Name: check.name, Outcome: Passed}
		switch err := check.run(t, check.name); {
		case t.ctx.Err() != nil:
			return nil, past, t.ctx.Err()
		case fault.SignedOut.Is(err), fault.RateLimit.Is(err):
			return nil, past, err
		case errors.As(err, new(skipped)):
			trait = Trait{Name: check.name, Outcome: Skipped, Detail: err.Error()}
		case err != nil:
			trait = Trait{Name: check.name, Outcome: Failed, Detail: err.Error()}
		}
		traits = append(traits, trait)
		t.caller.Say(t.agent.Name, trait.Name+" "+trait.Outcome)
	}
	past, err = t.session.Log().History()
	return traits, past, err
}

func (t *trial) prepare(waits project.SessionsConfig) error {
	config := fmt.Sprintf("[sessions]\nlever-wait = %q\nhandshake-wait = %q\n",
		waits.ForLevers(), waits.ForHandshake())
	for path, text := range map[string]string{
		filepath.Join(t.daemon.Store.Config, "config.toml"):      config,
		filepath.Join(t.daemon.Store.Config, "permissions.toml"): trialRules,
		t.path("notes.txt"):     "The code is " + t.code + ".\n",
		t.path("open/README"):   "Files may be written here.\n",
		t.path("locked/README"): "More files.\n",
	} {
		if err := userfile.Replace(path, []byte(text), 0o600); err != nil {
			return err
		}
	}
	git, err := exec.LookPath("git")
	if err != nil {
		return fault.Refused.Errorf("git was not found").Try("install git")
	}
	// Inside a git hook, GIT_DIR and its like would point this at the user's own repository.
	env := append(environWithout("GIT_"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull)
	for _, line := range []string{
		"init -q", "add -A", "-c user.name=meltemi -c user.email=meltemi@localhost commit -q -m start",
	} {
		if err := t.run(scope.Command{Argv: append([]string{git}, strings.Fields(line)...), Env: env}); err != nil {
			return err
		}
	}
	return nil
}

func environWithout(prefix string) []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, prefix) })
}

func (t *trial) path(name string) string { return filepath.Join(t.dir, filepath.FromSlash(name)) }

func (t *trial) exists(name string) bool { return fspath.Exists(t.path(name)) }

func (t *trial) run(command scope.Command) error {
	var said strings.Builder
	command.Dir = t.dir
	status, err := scope.Run(t.ctx, command, &said)
	if err == nil && status != 0 {
		return fmt.Errorf("%s exited with status %d: %s",
			filepath.Base(command.Argv[0]), status, strings.TrimSpace(said.String()))
	}
	return err
}

// open resumes the session if it has ended, so that one failed check does not fail the rest.
func (t *trial) open() (err error) {
	caller := runtime.NewCaller(t.dir)
	s := t.session
	if s.Ending() {
		<-s.Done()
		s, err = t.daemon.Resume(&caller, store.Found{Header: s.Header(), Log: s.Log()}, runtime.Resumption{})
		if err != nil {
			return err
		}
		t.session = s
	}
	return s.Ready(t.ctx)
}

// startAfresh opens a new session, in place of any earlier one.
func (t *trial) startAfresh() error {
	if t.session != nil {
		t.session.Close()
	}
	caller := runtime.NewCaller(t.dir)
	s, err := t.daemon.Open(t.ctx, &caller, runtime.Options{
		Agent: t.agent.Name,
		Name:  trialSession,
		Tuning: runtime.Tuning{
			Model:    t.request.Model,
			Effort:   t.request.Effort,
			Provider: t.request.Provider,
			Autonomy: autonomy.Safe,
			Here:     true,
			Timeout:  duration.Duration(t.request.Timeout.Or(trialTurnWait)),
		},
	})
	if err != nil {
		return err
	}
	t.session = s
	return s.Ready(t.ctx)
}
