package govern

import (
	"context"
	"slices"
	"strings"

	"meltemi/internal/claim"
	"meltemi/internal/fault"
	"meltemi/internal/userfile"
	"meltemi/sessions"
	"meltemi/sessions/grant"
	"meltemi/sessions/policy"
)

// Grant is the standing permission that goes with the answer to a request.
type Grant struct {
	Rules []*policy.Rule `json:"rules,omitempty"`
	// File is where they were saved; it is empty for rules that last as long as the session.
	File string `json:"file,omitzero"`
	// Things are what the sandbox is granted for as long.
	Things grant.Set `json:"granted,omitempty"`
	// Unsaved says why there are no rules.
	Unsaved string `json:"unsaved,omitzero"`
}

// sessionGrant is the source of a rule that lasts as long as its session.
const sessionGrant = "allow --session"

// PlanGrant works out the rules under which the session would not ask for r again. It changes nothing.
func (s *Governed) PlanGrant(ctx context.Context, r *sessions.Request, wider string) (planned Grant, err error) {
	if r.IsQuestion() {
		return Grant{Unsaved: "it is a question, and no rule answers those"}, nil
	}
	planned.Things = sessions.Things(r.Needs)
	onlyLacksGrants := r.Source == policy.SourceSandbox && len(r.Needs) > 0 && wider == ""
	if r.Call == nil || onlyLacksGrants {
		return planned, nil
	}
	planned.Rules, planned.Unsaved, err = s.Policy().Grant(ctx, *r.Call, wider)
	return planned, err
}

// GrantForSession applies a grant until the session is closed.
func (s *Governed) GrantForSession(given *Grant) {
	for _, rule := range given.Rules {
		rule.Source = sessionGrant
	}
	s.governor.mu.Lock()
	defer s.governor.mu.Unlock()
	s.granted = append(s.granted, given.Rules...)
	s.apply()
	s.record()
}

// restoreGrants reads logged grants back. It skips one that cannot be read: the session then only asks again.
func restoreGrants(logged []string) (granted []*policy.Rule) {
	for _, text := range logged {
		rules, _ := policy.Parse("", text)
		for _, rule := range rules {
			rule.Source = sessionGrant
			granted = append(granted, rule)
		}
	}
	return granted
}

// GrantAlways adds a grant to the user's rules, for the session's project alone, and applies it to
// all the sessions here.
func (s *Governed) GrantAlways(given *Grant) error {
	g := s.governor
	lock, err := claim.Wait(g.store.InData("permissions.lock"))
	if err != nil {
		return err
	}
	defer claim.Close(lock) //nolint:errcheck // nothing was written to it
	path := g.projects.UserRules()
	before, err := userfile.ReadOptional(path)
	if err != nil {
		return err
	}
	text := before
	for _, rule := range given.Rules {
		rule.Project = s.subject.Project
		addition := "\n" + rule.TOML()
		if strings.Contains(before, "\r\n") {
			addition = strings.ReplaceAll(addition, "\n", "\r\n")
		}
		if !strings.Contains("\n"+text, addition) {
			text += addition
		}
	}
	text = strings.TrimLeft(text, "\n")
	all, err := policy.Parse(path, text)
	if err != nil {
		return fault.Config.Errorf("no rule can be added: %w", err).
			Try("correct the file, whose rules must be [[rule]] tables, or allow the request without --always")
	}
	if err := userfile.Replace(path, []byte(text), 0o600); err != nil {
		return err
	}
	for i, rule := range given.Rules {
		if saved := slices.IndexFunc(all, func(r *policy.Rule) bool { return r.TOML() == rule.TOML() }); saved >= 0 {
			given.Rules[i] = all[saved]
		}
	}
	given.File = path
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, live := range g.live {
		live.files.rules = slices.Concat(live.files.rules, given.Rules)
		live.apply()
	}
	return nil
}
