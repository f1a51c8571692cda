package runtime

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/claim"
	"meltemi/internal/fault"
	"meltemi/internal/userfile"
	"meltemi/sessions"
	"meltemi/sessions/policy"
)

// Grant is the standing permission that goes with the answer to a request.
type Grant struct {
	Rules []*policy.Rule `json:"rules,omitempty"`
	// File is where they were saved; it is empty for rules that last as long as the session.
	File string `json:"file,omitzero"`
	// Unsaved says why there are no rules.
	Unsaved string `json:"unsaved,omitzero"`
}

// PlanGrant works out the rules under which s would not ask for r again. It changes nothing.
func (d *Daemon) PlanGrant(
	ctx context.Context, s *sessions.Session, r *sessions.Request, wider string,
) (grant Grant, err error) {
	session := d.governedHere()[s.Header().ID]
	if r.Call == nil || session == nil {
		return Grant{Unsaved: "it is a question, and no rule answers those"}, nil
	}
	grant.Rules, grant.Unsaved, err = session.policy.Load().Grant(ctx, *r.Call, wider)
	return grant, err
}

// GrantForSession applies a grant to s for as long as it is open.
func (d *Daemon) GrantForSession(s *sessions.Session, grant *Grant) {
	session := d.governedHere()[s.Header().ID]
	if session == nil {
		return
	}
	for _, rule := range grant.Rules {
		rule.Source = "allow --session"
	}
	d.governance.mu.Lock()
	defer d.governance.mu.Unlock()
	session.granted = append(session.granted, grant.Rules...)
	session.policy.Store(session.policy.Load().With(grant.Rules...))
}

// GrantAlways adds a grant to the user's rules, for s's project alone, and applies it to the sessions here.
func (d *Daemon) GrantAlways(s *sessions.Session, grant *Grant) error {
	lock, err := claim.Wait(d.Paths.InData("permissions.lock"))
	if err != nil {
		return err
	}
	defer claim.Close(lock) //nolint:errcheck // nothing was written to it
	path := filepath.Join(d.Paths.Config, permissionsFile)
	before, err := readOptional(path)
	if err != nil {
		return err
	}
	text := before
	for _, rule := range grant.Rules {
		rule.Project = s.Header().Project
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
	for i, rule := range grant.Rules {
		if saved := slices.IndexFunc(all, func(r *policy.Rule) bool { return r.TOML() == rule.TOML() }); saved >= 0 {
			grant.Rules[i] = all[saved]
		}
	}
	grant.File = path
	live := d.governedHere()
	d.governance.mu.Lock()
	defer d.governance.mu.Unlock()
	for _, session := range live {
		session.policy.Store(session.policy.Load().With(grant.Rules...))
	}
	return nil
}
