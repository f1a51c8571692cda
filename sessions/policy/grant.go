package policy

import (
	"context"
	"fmt"
	"slices"

	"meltemi/internal/fault"
	"meltemi/sessions/dialect"
)

// Grant works out the rules under which a call that asks would be allowed: one for exactly each
// action that nobody spoke for, or the wider pattern for those that it covers. If no rule could stop
// the question, it returns none, and why.
func (p *Policy) Grant(
	ctx context.Context, call dialect.ToolCall, wider string,
) (rules []*Rule, why string, err error) {
	p = p.With()
	p.Subject.grantsAssumed = true // no rule gives those; the answer itself does
	var asked []Action
	for _, a := range p.Decide(ctx, call).Actions {
		if a.beyondAllowing {
			return nil, a.whyBeyondAllowing(&p.Subject), nil
		}
		if a.Verdict == Ask {
			asked = append(asked, a)
		}
	}
	if len(asked) == 0 {
		return nil, "the policy does not ask about this, so no rule would change anything", nil
	}
	widened := false
	for i := range asked {
		a := &asked[i]
		rule := exactRule(&p.Subject, a)
		if wide := rule.widen(wider); wide != nil && wide.compile() == nil {
			if bound := wide.bind(&p.Subject); bound.opinion(&p.Subject, a).Verdict == Allow {
				rule = wide
				widened = true
			}
		}
		if !slices.ContainsFunc(rules, func(r *Rule) bool { return r.TOML() == rule.TOML() }) {
			rules = append(rules, rule)
		}
	}
	if wider != "" && !widened {
		return nil, "", fault.Usage.Errorf("%q does not cover this request", wider).
			Try("give the leading words of its command, a glob for its path, or its host; `pending` shows the request")
	}
	// What is saved is read back, so that it is known to load and to do its job.
	var text string
	for _, rule := range rules {
		text += rule.TOML()
	}
	rules, err = Parse("", text)
	if err != nil || p.With(rules...).ReviewByRules(call).stillAsks(asked) {
		return nil, "no rule can name exactly this", nil //nolint:nilerr // that is the answer
	}
	return rules, "", nil
}

func (r Ruling) stillAsks(asked []Action) bool {
	return slices.ContainsFunc(r.Actions, func(a Action) bool {
		return a.Verdict != Allow && slices.ContainsFunc(asked, a.repeats)
	})
}

func (a *Action) whyBeyondAllowing(s *Subject) string {
	switch a.Source {
	case SourceOpaque:
		return "no rule allows what cannot be analysed: " + a.Reason
	case SourceGuarded, SourceSecret:
		return a.Reason + ", so it always asks"
	case SourceCarried:
		return "a push always asks while the session carries files that you have not committed"
	}
	return fmt.Sprintf("%s has the last word on %q, whatever allows it", a.Source, a.Describe(s))
}

func exactRule(s *Subject, a *Action) *Rule {
	rule := &Rule{Effect: Allow, Exact: true}
	switch {
	case a.Kind == Execute:
		rule.Command = List{a.Command}
		rule.Env = a.cmd.env
	case a.Path != "":
		rule.Kind = List{string(a.Kind)}
		rule.Path = List{s.Shorten(a.Path)}
	case a.Host != "":
		rule.Host = List{a.Host}
		rule.Exact = false
	default:
		rule.Kind = List{string(a.Kind)}
		rule.Tool = List{a.Tool}
	}
	return rule
}

// widen returns the rule with pattern in place of its subject.
func (r Rule) widen(pattern string) *Rule {
	for _, subject := range []*List{&r.Command, &r.Path, &r.Host, &r.Tool} {
		if len(*subject) > 0 && pattern != "" {
			*subject = List{pattern}
			r.Exact = false
			return &r
		}
	}
	return nil
}
