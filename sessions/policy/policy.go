// Package policy decides permission requests. It splits a request into actions and judges each alone.
package policy

import (
	"cmp"
	"context"
	"strings"

	"meltemi/internal/jsonx"
)

// Verdict is what is to happen to an action or a request.
type Verdict string

// The verdicts, from the most permissive to the strictest.
const (
	Allow Verdict = "allow"
	Ask   Verdict = "ask"
	Deny  Verdict = "deny"
)

var strictness = map[Verdict]int{Allow: 1, Ask: 2, Deny: 3}

// Opinion is a verdict with its origin. The zero Opinion says nothing.
type Opinion struct {
	Verdict Verdict `json:"verdict"`
	Source  string  `json:"source"` // file:line of a rule or hook, or the name of a default
	Reason  string  `json:"reason,omitempty"`
}

// Action is one thing that a request would do.
type Action struct {
	Kind    string   `json:"kind"` // execute, read, edit, fetch or other
	Command string   `json:"command"`
	Program string   `json:"program,omitempty"`
	Args    []string `json:"args,omitempty"`
	Path    string   `json:"path"`
	Tool    string   `json:"tool,omitempty"`
	Host    string   `json:"host,omitempty"`
	Opaque  bool     `json:"opaque,omitempty"`
	Opinion
}

// Subject is the session that a request comes from.
type Subject struct {
	Session        string // its name
	Agent          string // the catalog or custom id
	Account        string // the profile, if any
	Dir            string // the agent's working directory
	Tree           string // the root of the session's tree
	Autonomy       string
	TitleIsCommand bool
}

// Hook gives its opinion of one action.
type Hook func(ctx context.Context, subject Subject, action Action) Opinion

// Ruling is the policy's answer to a request: the opinion of its strictest action.
type Ruling struct {
	Opinion
	// Summary says what is asked, in full, such as "run go test ./...".
	Summary string   `json:"summary"`
	Actions []Action `json:"actions"`
}

// Policy is everything that has a say on one session's requests.
type Policy struct {
	Subject Subject
	Hooks   []Hook
}

// Decide rules on a call.
func (p *Policy) Decide(ctx context.Context, call Call) Ruling {
	action, summary := p.split(call)
	for _, hook := range p.Hooks {
		if said := hook(ctx, p.Subject, action); strictness[said.Verdict] > strictness[action.Verdict] {
			action.Opinion = said
		}
	}
	if action.Verdict == "" || action.Opaque && action.Verdict == Allow {
		action.Opinion = Opinion{Verdict: Ask, Source: "default"}
	}
	return Ruling{Opinion: action.Opinion, Summary: summary, Actions: []Action{action}}
}

func (p *Policy) split(call Call) (Action, string) {
	var input struct {
		Command string `json:"command"`
	}
	_ = jsonx.Unmarshal(call.RawInput, &input)
	if call.Kind == "execute" && p.Subject.TitleIsCommand {
		input.Command = cmp.Or(input.Command, call.Title)
	}
	switch words := strings.Fields(input.Command); {
	case len(words) > 0 && strings.ContainsAny(input.Command, ";&|<>$`\\\"'(){}\n*?~="):
		return Action{Kind: "execute", Opaque: true}, "run " + input.Command
	case len(words) > 0:
		return Action{Kind: "execute", Command: input.Command, Program: words[0], Args: words[1:]}, "run " + input.Command
	case len(call.Locations) == 1:
		return Action{Kind: call.Kind, Path: call.Locations[0].Path}, call.Kind + " " + call.Locations[0].Path
	}
	return Action{Kind: "other", Tool: call.Title, Opaque: true}, "use " + call.Title
}
