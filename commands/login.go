package commands

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"meltemi/commands/view"
	"meltemi/fleet"
	"meltemi/internal/fault"
	"meltemi/internal/scope"
	"meltemi/runtime"
	"meltemi/sessions"
)

func loginVerb() *Verb {
	return Conversing(Define(Spec{
		Name: "login", Summary: "Sign an agent or a profile in, by one of the methods that it advertises",
		Help: "On a terminal it asks which method, unless there is only one; elsewhere it lists them. A terminal " +
			"method hands the terminal to the agent's own program. Either way the agent keeps the credential, in the " +
			"profile's login folder, and Meltemi never sees it.",
		Examples: []string{"login claude-work", "login gemini --list", "login gemini --method oauth-personal"},
	}, login, showLogin), loginDialogue)
}

type loginParams struct {
	Agent  string `json:"agent" arg:"AGENT" help:"an agent or a profile" complete:"agent"`
	Method string `json:"method,omitzero" short:"m" help:"the id of the method to run"`
	List   bool   `json:"list,omitzero" help:"only list the methods"`
}

// Login is the result of `login`.
type Login struct {
	Agent   string            `json:"agent"`
	Methods []sessions.SignIn `json:"methods"`
	Gesture string            `json:"gesture,omitzero"` // the agent's own command for signing this account in
	Method  string            `json:"method,omitzero"`  // that was run; empty when they were only listed
	// Confirmed says that the agent opened a conversation afterwards.
	Confirmed bool `json:"confirmed,omitzero"`
}

// signing is one run of `login`.
type signing struct {
	Login
	call    *Call
	subject runtime.Subject
}

func (c *Call) startSigning(name string) (*signing, error) {
	_, subject, err := c.subject(name)
	if err != nil {
		return nil, err
	}
	// A provider's key would stand in for the login.
	subject.Site.Provider = ""
	subject.Site.Model = ""
	s := &signing{Login{Agent: subject.Name, Gesture: subject.Gesture()}, c, subject}
	if subject.Entry.Level == fleet.LevelHeadless {
		return s, nil
	}
	agent, err := subject.Inquire(c.Context, nil)
	if err != nil {
		return nil, err
	}
	defer agent.Close()
	s.Methods = agent.Hello.SignIns()
	return s, nil
}

func login(c *Call, p loginParams) (Login, error) {
	s, err := c.startSigning(p.Agent)
	if err != nil {
		return Login{}, err
	}
	if p.Method != "" && !p.List {
		err = s.run(p.Method, nil)
	}
	return s.Login, err
}

func loginDialogue(c *Call, p loginParams) (bool, error) {
	if p.List {
		return false, nil
	}
	s, err := c.startSigning(p.Agent)
	switch {
	case err != nil:
		return true, err
	case p.Method != "":
	case len(s.Methods) == 1:
		p.Method = s.Methods[0].ID
	case len(s.Methods) > 1:
		showSignIns(c.Console.Err, s.Methods, true)
		p.Method, err = c.choose("Which method?", s.ids(), "")
		if err != nil {
			return true, err
		}
	}
	if p.Method != "" {
		if err := s.run(p.Method, c.Console.Terminal); err != nil {
			return true, err
		}
	}
	showLogin(c.Console, s.Login)
	return true, nil
}

// choose asks until the answer is one of choices, or its number. An empty answer takes usual, or cancels if there is
// none.
func (c *Call) choose(question string, choices []string, usual string) (string, error) {
	question += fmt.Sprintf(" [1-%d", len(choices))
	if usual != "" {
		question += ", Enter for " + string(view.Visible(usual))
	}
	for {
		answer, err := c.Console.Terminal.Ask(c.Context, question+"]")
		if n, _ := strconv.Atoi(answer); n >= 1 && n <= len(choices) {
			answer = choices[n-1]
		}
		switch {
		case err != nil || (answer == "" && usual == ""):
			return "", fault.Cancelled.Errorf("nothing was chosen").Try("run it again when you are ready")
		case answer == "":
			return usual, nil
		case slices.Contains(choices, answer):
			return answer, nil
		}
		c.Console.Err.Line("%s", view.Dim(fault.Suggest(answer, choices)))
	}
}

func (s *signing) ids() (ids []string) {
	for _, method := range s.Methods {
		ids = append(ids, method.ID)
	}
	return ids
}

// run signs in, and then asks the agent whether that worked. terminal is nil where there is none to hand over.
func (s *signing) run(id string, terminal Terminal) error {
	if err := s.call.CheckPerson("sign an agent in"); err != nil {
		return err
	}
	i := slices.Index(s.ids(), id)
	if i < 0 {
		return fault.Usage.Errorf("%s advertises no sign-in method %q", s.Agent, id).
			Try("%s", fault.Suggest(id, s.ids()))
	}
	method := s.Methods[i]
	ctx := s.call.Context
	var heard func(string)
	if method.Type == sessions.SignInAgent {
		heard = func(line string) { s.call.Say(s.Agent, line) } // it may print a code or an address
	} else if err := s.handOver(method, terminal); err != nil {
		return err
	}
	agent, err := s.subject.Inquire(ctx, heard)
	if err != nil {
		return err
	}
	defer agent.Close()
	if method.Type == sessions.SignInAgent {
		s.call.Say(s.Agent, "signing in: "+method.Name)
		if err := agent.Authenticate(ctx, method); err != nil {
			return err
		}
	}
	options, err := agent.Offer(ctx)
	if fault.SignedOut.Is(err) {
		return fault.SignedOut.Errorf("%s ended without an error, but signed nothing in: %w", method.ID, err).
			Try("`meltemi login %s --list` shows the other methods", s.Agent)
	}
	s.call.Daemon.Announced(s.Agent).Write(options)
	s.Method = method.ID
	s.Confirmed = err == nil
	return ctx.Err()
}

func (s *signing) handOver(method sessions.SignIn, terminal Terminal) error {
	if terminal == nil {
		return fault.Usage.Errorf("the sign-in method %s takes over a terminal, and there is none here", method.ID).
			Try("run `meltemi login %s --method %s` in a terminal, without --json", s.Agent, method.ID)
	}
	command, err := s.command(method)
	if err != nil {
		return err
	}
	command.Dir = s.subject.Site.Dir
	command.Env = append(command.Env, method.Env...)
	s.call.Console.Err.Line("%s", view.Dim("Running "+view.Visible(strings.Join(command.Argv, " "))))
	var exit *exec.ExitError
	err = terminal.Exec(command.Unscoped())
	if errors.As(err, &exit) {
		if exit.ExitCode() == fault.ExitCancelled {
			return fault.Cancelled.Errorf("the sign-in of %s was cancelled", s.Agent).
				Try("run `meltemi login %s` when you are ready", s.Agent)
		}
		return fault.SignedOut.Errorf("the sign-in of %s ended with %w", s.Agent, err).
			Try("its own messages are above; run `meltemi login %s` again", s.Agent)
	}
	return err
}

// command returns what a terminal method runs, in the environment of the account.
func (s *signing) command(method sessions.SignIn) (scope.Command, error) {
	agent := s.subject
	own := s.subject.Entry.Command
	switch {
	case method.Appended:
		launch, err := agent.Launch(agent.Site)
		if err != nil || launch.Command.WindowsLine == "" {
			launch.Command.Argv = append(launch.Command.Argv, method.Args...)
			return launch.Command, err
		}
		return agent.CLI(slices.Concat(own[1:], method.Args)...) // a shim's line must be quoted afresh
	case method.Program == "" || (len(own) > 0 && method.Program == filepath.Base(own[0])):
		return agent.CLI(method.Args...) // the copy that was detected, which need not be on PATH
	}
	path, err := exec.LookPath(method.Program)
	if err != nil {
		return scope.Command{}, fault.MissingAgent.Errorf("%s signs in with %s, which was not found",
			s.Agent, method.Program).
			Try("put it on PATH")
	}
	command, err := scope.Program(append([]string{path}, method.Args...))
	if err == nil {
		command.Env, err = agent.Environ()
	}
	return command, err
}

func showSignIns(out *view.Stream, methods []sessions.SignIn, numbered bool) {
	var rows [][]any
	for i, method := range methods {
		var number string
		if numbered {
			number = strconv.Itoa(i + 1)
		}
		rows = append(rows, []any{number, view.Bold(method.ID), method.Type, method.Name})
	}
	out.Table([]string{"", "METHOD", "TYPE", "NAME"}, rows)
}

func showLogin(console *Console, r Login) {
	switch {
	case r.Confirmed:
		console.Out.Line("%s %s is signed in", view.Green("✓"), view.Bold(r.Agent))
	case r.Method != "":
		console.Out.Line("%s finished its sign-in, but then opened no conversation; `meltemi doctor` says why",
			view.Bold(r.Agent))
	case len(r.Methods) > 0:
		showSignIns(console.Out, r.Methods, false)
		console.Err.Line("%s", view.Dim(view.Sprintf("`meltemi login %s --method METHOD` runs one.", r.Agent)))
	case r.Gesture != "":
		console.Out.Line("%s advertises no way to sign in. Run: %s", view.Bold(r.Agent), view.Cyan(r.Gesture))
	default:
		console.Out.Line("%s advertises no way to sign in.", view.Bold(r.Agent))
	}
}
