package machine

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"

	"meltemi/fleet"
	"meltemi/internal/fault"
	"meltemi/internal/scope"
	"meltemi/runtime"
	"meltemi/sessions"
)

// Login is the result of `login`.
type Login struct {
	Agent   string            `json:"agent"`
	Methods []sessions.SignIn `json:"methods"`
	Command string            `json:"gesture,omitzero"` // the agent's own command for signing this account in
	Method  string            `json:"method,omitzero"`  // that was run; empty when they were only listed
	// Confirmed says that the agent opened a conversation afterwards.
	Confirmed bool `json:"confirmed,omitzero"`
}

// Signing is one run of `login`.
type Signing struct {
	Login
	caller *runtime.Caller
	probe  *probe
}

// StartSigning asks an agent which ways of signing in it has.
func (m Machine) StartSigning(ctx context.Context, name string) (*Signing, error) {
	p, err := m.probe(name)
	if err != nil {
		return nil, err
	}
	// A provider's key would stand in for the login.
	p.site.Provider = ""
	p.site.Model = ""
	s := &Signing{Login: Login{Agent: p.Name, Command: p.LoginCommand()}, caller: m.Caller, probe: p}
	if p.Entry.Level == fleet.LevelHeadless {
		return s, nil
	}
	agent, err := p.start(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer agent.Close()
	s.Methods = agent.Introduction.SignIns()
	return s, nil
}

// MethodIDs lists the ids of those ways.
func (s *Signing) MethodIDs() (ids []string) {
	for _, method := range s.Methods {
		ids = append(ids, method.ID)
	}
	return ids
}

// Run signs in, and then asks the agent whether that worked. handOver runs a command on the person's
// terminal; it is nil where there is none.
func (s *Signing) Run(ctx context.Context, id string, handOver func(scope.Command) error) error {
	i := slices.Index(s.MethodIDs(), id)
	if i < 0 {
		return fault.Usage.Errorf("%s advertises no sign-in method %q", s.Agent, id).
			Try("%s", fault.Suggest(id, s.MethodIDs()))
	}
	method := s.Methods[i]
	var heard func(string)
	if method.Type == sessions.SignInAgent {
		heard = func(line string) { s.caller.Say(s.Agent, line) } // it may print a code or an address
	} else if err := s.runOnTerminal(method, handOver); err != nil {
		return err
	}
	agent, err := s.probe.start(ctx, heard)
	if err != nil {
		return err
	}
	defer agent.Close()
	if method.Type == sessions.SignInAgent {
		s.caller.Say(s.Agent, "signing in: "+method.Name)
		if err := agent.Authenticate(ctx, method); err != nil {
			return err
		}
	}
	options, err := agent.Offer(ctx)
	if fault.SignedOut.Is(err) {
		return fault.SignedOut.Errorf("%s ended without an error, but signed nothing in: %w", method.ID, err).
			Try("`meltemi login %s --list` shows the other methods", s.Agent)
	}
	s.probe.announced.Write(options)
	s.Method = method.ID
	s.Confirmed = err == nil
	return ctx.Err()
}

func (s *Signing) runOnTerminal(method sessions.SignIn, handOver func(scope.Command) error) error {
	if handOver == nil {
		return fault.Usage.Errorf("the sign-in method %s takes over a terminal, and there is none here", method.ID).
			Try("run `meltemi login %s --method %s` in a terminal, without --json", s.Agent, method.ID)
	}
	command, err := s.probe.signInCommand(method)
	if err != nil {
		return err
	}
	command.Dir = s.probe.site.Dir
	command.Env = append(command.Env, method.Env...)
	err = handOver(command)
	var exit *exec.ExitError
	switch {
	case !errors.As(err, &exit):
		return err
	case exit.ExitCode() == fault.ExitCancelled:
		return fault.Cancelled.Errorf("the sign-in of %s was cancelled", s.Agent).
			Try("run `meltemi login %s` when you are ready", s.Agent)
	}
	return fault.SignedOut.Errorf("the sign-in of %s ended with %w", s.Agent, err).
		Try("its own messages are above; run `meltemi login %s` again", s.Agent)
}

// signInCommand returns what a terminal method runs, in the environment of the account.
func (p *probe) signInCommand(method sessions.SignIn) (scope.Command, error) {
	own := p.Entry.Command
	switch {
	case method.Appended:
		launch, err := p.Launch(p.site)
		if err != nil || launch.Command.WindowsLine == "" {
			launch.Command.Argv = append(launch.Command.Argv, method.Args...)
			return launch.Command, err
		}
		return p.CLI(slices.Concat(own[1:], method.Args)...) // a shim's line must be quoted afresh
	case method.Program == "", len(own) > 0 && method.Program == filepath.Base(own[0]):
		return p.CLI(method.Args...) // the copy that was detected, which need not be on PATH
	}
	path, err := exec.LookPath(method.Program)
	if err != nil {
		return scope.Command{}, fault.MissingAgent.Errorf("%s signs in with %s, which was not found",
			p.Name, method.Program).
			Try("put it on PATH")
	}
	command, err := scope.Program(append([]string{path}, method.Args...))
	if err == nil {
		command.Env, err = p.Environ()
	}
	return command, err
}
