package commands

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/internal/scope"
	"meltemi/runtime/machine"
	"meltemi/sessions"
)

func loginVerb() *Verb {
	return Conversing(Define(Spec{
		Name: "login", Summary: "Sign an agent or a profile in, by one of the methods that it advertises",
		Help: "On a terminal it asks which method, unless there is only one; elsewhere it lists them. A terminal " +
			"method hands the terminal to the agent's own program. Either way the agent keeps the credential, in the " +
			"profile's login folder, and Meltemi never sees it.",
		Examples: []string{"login claude-work", "login gemini --list", "login gemini --method oauth-personal"},
		Access:   OwnProcess,
	}, login, showLogin), loginDialogue)
}

type loginParams struct {
	Agent  string `json:"agent" arg:"AGENT" help:"an agent or a profile" complete:"agent"`
	Method string `json:"method,omitzero" short:"m" help:"the id of the method to run" access:"person"`
	List   bool   `json:"list,omitzero" help:"only list the methods"`
}

func login(c *Call, p loginParams) (machine.Login, error) {
	signing, err := c.machine().StartSigning(c.Context, p.Agent)
	if err != nil {
		return machine.Login{}, err
	}
	if p.Method != "" && !p.List {
		err = signing.Run(c.Context, p.Method, nil)
	}
	return signing.Login, err
}

func loginDialogue(c *Call, p loginParams) (bool, error) {
	if p.List {
		return false, nil
	}
	s, err := c.machine().StartSigning(c.Context, p.Agent)
	switch {
	case err != nil:
		return true, err
	case p.Method != "":
	case len(s.Methods) == 1:
		p.Method = s.Methods[0].ID
	case len(s.Methods) > 1:
		showSignIns(c.Console.Err, s.Methods, true)
		p.Method, err = c.choose("Which method?", s.MethodIDs(), "")
		if err != nil {
			return true, err
		}
	}
	if p.Method != "" {
		handOver := func(command scope.Command) error {
			c.Console.Err.Line("%s", view.Dim("Running "+view.Visible(strings.Join(command.Argv, " "))))
			return c.Console.Terminal.Exec(command.Unscoped())
		}
		if err := s.Run(c.Context, p.Method, handOver); err != nil {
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

func showLogin(console *Console, r machine.Login) {
	switch {
	case r.Confirmed:
		console.Out.Line("%s %s is signed in", view.Green("✓"), view.Bold(r.Agent))
	case r.Method != "":
		console.Out.Line("%s finished its sign-in, but then opened no conversation; `meltemi doctor` says why",
			view.Bold(r.Agent))
	case len(r.Methods) > 0:
		showSignIns(console.Out, r.Methods, false)
		console.Err.Line("%s", view.Dim(view.Sprintf("`meltemi login %s --method METHOD` runs one.", r.Agent)))
	case r.Command != "":
		console.Out.Line("%s advertises no way to sign in. Run: %s", view.Bold(r.Agent), view.Cyan(r.Command))
	default:
		console.Out.Line("%s advertises no way to sign in.", view.Bold(r.Agent))
	}
}
