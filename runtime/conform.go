package runtime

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

	"meltemi/internal/fault"
	"meltemi/internal/scope"
	"meltemi/internal/userfile"
	"meltemi/sessions"
)

// The outcomes of a check, and of a whole trial.
const (
	CheckPassed      = "passed"
	CheckFailed      = "failed"
	CheckSkipped     = "skipped" // the agent has no such thing, and says so
	CheckNotMeasured = "not measured"
)

// ConformCheck is the outcome of one check.
type ConformCheck struct {
	Name    string `json:"name"`
	Outcome string `json:"outcome"`
	Detail  string `json:"detail,omitzero"`
}

// ConformOptions say how to try an agent.
type ConformOptions struct {
	Agent string
	// Tuning gives the model, effort and provider, and the time limit of each turn.
	Tuning Tuning
	// Append holds more text for the prompts of the checks that it names. {dir} stands for the repository.
	Append map[string]string
	// Equip gives the trial's daemon its Methods, so that another process can cancel a turn there.
	Equip func(*Daemon)
	// Checked is told of each outcome as it comes.
	Checked func(ConformCheck)
}

// Conformance is what a trial measured.
type Conformance struct {
	Version string // of the agent's CLI, in its own words
	Checks  []ConformCheck
	Cost    *float64
}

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
	ConformOptions
	ctx     context.Context
	daemon  *Daemon
	dir     string
	code    string // the text of the file to be read
	session *sessions.Session
}

// Conform runs the checks on one of project's agents. An error means that nothing was learnt about
// the agent: it is signed out, say, or the caller left.
func Conform(ctx context.Context, project *Project, options ConformOptions) (measured Conformance, err error) {
	root, err := os.MkdirTemp("", "conform")
	if err != nil {
		return measured, err
	}
	defer func() { _ = os.RemoveAll(root) }() // what is left is in the system's own scratch folder
	root = Canonical(root)
	t := &trial{
		ConformOptions: options, ctx: ctx, dir: filepath.Join(root, "repo"), code: rand.Text()[:10],
		daemon: NewDaemon(Paths{Config: filepath.Join(root, "config"), Data: filepath.Join(root, "data")}),
	}
	t.daemon.Agents = project.Fleet
	options.Equip(t.daemon)
	defer t.daemon.Close()
	if err := t.prepare(project.Config.Sessions); err != nil {
		return measured, err
	}
	if err := t.startAfresh(); err != nil {
		return measured, err
	}
	for _, check := range conformChecks {
		outcome := ConformCheck{Name: check.name, Outcome: CheckPassed}
		var skip skipped
		switch err := check.run(t, check.name); {
		case ctx.Err() != nil:
			return measured, ctx.Err()
		case fault.SignedOut.Is(err) || fault.RateLimit.Is(err):
			return measured, err
		case errors.As(err, &skip):
			outcome.Outcome = CheckSkipped
			outcome.Detail = err.Error()
		case err != nil:
			outcome.Outcome = CheckFailed
			outcome.Detail = err.Error()
		}
		measured.Checks = append(measured.Checks, outcome)
		options.Checked(outcome)
	}
	past, err := t.session.Log().History()
	measured.Version = past.Opened.AgentVersion
	measured.Cost = past.Cost
	return measured, err
}

func (t *trial) prepare(waits SessionsConfig) error {
	config := fmt.Sprintf("[sessions]\nlever-wait = %q\nhandshake-wait = %q\n",
		waits.leverWait(), waits.HandshakeWait.Or(defaultHandshakeWait))
	for path, text := range map[string]string{
		filepath.Join(t.daemon.Paths.Config, "config.toml"):      config,
		filepath.Join(t.daemon.Paths.Config, "permissions.toml"): trialRules,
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

func (t *trial) exists(name string) bool {
	_, err := os.Lstat(t.path(name))
	return err == nil
}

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
	caller := &Caller{Context: t.ctx, Dir: t.dir}
	s := t.session
	if s.Ending() {
		<-s.Done()
		s, err = t.daemon.Resume(caller, Found{Header: s.Header(), Log: s.Log()}, Options{})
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
	tuning := t.Tuning
	tuning.Here = true
	tuning.Autonomy = "safe"
	tuning.Timeout = Duration(tuning.Timeout.Or(trialTurnWait))
	s, err := t.daemon.Open(&Caller{Context: t.ctx, Dir: t.dir}, Options{
		Agent:  t.Agent,
		Name:   trialSession,
		Tuning: tuning,
	})
	if err != nil {
		return err
	}
	t.session = s
	return s.Ready(t.ctx)
}
