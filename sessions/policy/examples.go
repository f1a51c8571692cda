package policy

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"meltemi/sessions/dialect"
)

// Example is one of a rule's match and not-match lines, after it was tried.
type Example struct {
	Name    string
	Problem string // empty if it holds
}

// Examples tries the rule's examples, in an empty tree. They are command lines if the rule has a
// command, and otherwise paths, addresses or tools' names.
func (r *Rule) Examples() (tried []Example) {
	if len(r.Match)+len(r.NotMatch) == 0 {
		return nil
	}
	tree, _ := filepath.Abs("/meltemi-example/tree")
	s := &Subject{Dir: tree, Tree: tree, Home: userHome(), imaginary: true}
	if len(r.Tool) > 0 && len(r.Command)+len(r.Path)+len(r.Host) > 0 {
		untooled := *r
		untooled.Tool = nil
		r = &untooled
	}
	bound := r.bind(s)
	for i, text := range slices.Concat(r.Match, r.NotMatch) {
		call := r.exampleCall(text)
		actions, _ := split(s, &call)
		matched := slices.ContainsFunc(actions, func(a Action) bool {
			canBeAllowed := !a.Opaque && a.role == direct
			return (r.Effect != Allow || canBeAllowed) && bound.opinion(s, &a).Verdict != ""
		})
		example := Example{Name: "matches " + text}
		if wanted := i < len(r.Match); !wanted {
			example.Name = "does not match " + text
			if matched {
				example.Problem = fmt.Sprintf("the rule matches %q, which is in its not-match", text)
			}
		} else if !matched {
			example.Problem = fmt.Sprintf("the rule does not match %q, which is in its match", text)
		}
		tried = append(tried, example)
	}
	return tried
}

func (r *Rule) exampleCall(text string) dialect.ToolCall {
	switch {
	case len(r.Command)+len(r.Env) > 0:
		return dialect.Imagine(Execute, text)
	case len(r.Path) > 0 && r.covers(Read):
		return dialect.Imagine(Read, text)
	case len(r.Path) > 0:
		return dialect.Imagine(Edit, text)
	case len(r.Host) > 0:
		return dialect.Imagine(Fetch, text)
	case len(r.Tool) > 0:
		return dialect.Imagine(Other, text)
	}
	return dialect.Imagine(cmp.Or(dialect.Kind(cmp.Or(r.Kind...)), Execute), text)
}
