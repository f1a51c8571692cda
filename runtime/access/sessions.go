package access

import (
	"slices"

	"meltemi/fleet/autonomy"
	"meltemi/internal/fault"
	"meltemi/runtime/store"
	"meltemi/sessions"
	"meltemi/sessions/grant"
)

// Rights is a principal, with what the store knows of the sessions behind it. A person's are empty.
type Rights struct {
	principal Principal
	// origins lists, for each scope that the caller is in, the sessions that the scope may belong to: one if it
	// is labelled, all of its owner's if it is not, and none if this store does not know them.
	origins [][]*sessions.Header
	parents []string
	store   *store.Store
}

// RightsOf looks up the sessions behind a principal.
func RightsOf(p Principal, known *store.Store) (rights Rights, err error) {
	if p.IsPerson() {
		return rights, nil
	}
	rights.principal = p
	rights.store = known
	live, err := known.Live()
	if err != nil {
		return rights, err
	}
	var origins [][]string
	for _, id := range p.Sessions {
		origins = append(origins, []string{id})
	}
	for _, owner := range p.Owners {
		origins = append(origins, ownedBy(owner, live))
	}
	headers, err := known.Headers(slices.Concat(origins...))
	for _, ids := range origins {
		var origin []*sessions.Header
		for _, id := range ids {
			if headers[id] != nil {
				origin = append(origin, headers[id])
			}
		}
		rights.origins = append(rights.origins, origin)
	}
	for _, id := range p.Sessions {
		if headers[id] != nil {
			rights.parents = union(rights.parents, append([]string{id}, headers[id].Parents...))
		}
	}
	return rights, err
}

func ownedBy(pid int, live []store.Live) (ids []string) {
	for _, session := range live {
		if session.Owner == pid {
			ids = append(ids, session.Session)
		}
	}
	return ids
}

// Parents returns the ids to record as the parents of a session that this principal opens.
func (r Rights) Parents() []string { return r.parents }

// AtMost returns level, or the caller's own if that is stricter.
func (r Rights) AtMost(level autonomy.Level) autonomy.Level {
	for _, origin := range r.origins {
		if len(origin) == 0 { // an unknown caller
			origin = []*sessions.Header{{}}
		}
		for _, own := range origin {
			if level.Exceeds(own.Settings.Autonomy) {
				level = own.Settings.Autonomy
			}
		}
	}
	return level
}

// RequireOwn refuses a session that is neither the caller's own, nor one that it opened.
func (r Rights) RequireOwn(target *sessions.Header, doing string) error {
	owns := func(h *sessions.Header) bool { return h.ID == target.ID || slices.Contains(target.Parents, h.ID) }
	for _, origin := range r.origins {
		if !slices.ContainsFunc(origin, owns) {
			return r.principal.Refuse("%s on %s, which is neither its own session nor one that it opened",
				doing, target.Name)
		}
	}
	return nil
}

// RequireReach refuses a session that may do more than the caller's own.
func (r Rights) RequireReach(target *sessions.Header) error {
	for _, origin := range r.origins {
		if err := r.requireReach(origin, target); err != nil {
			return err
		}
	}
	return nil
}

// requireReach lets the strictest of the sessions that the caller may be in set the limit.
func (r Rights) requireReach(origin []*sessions.Header, target *sessions.Header) error {
	if len(origin) > 1 { // the target cannot vouch for itself
		origin = slices.DeleteFunc(slices.Clone(origin), func(h *sessions.Header) bool { return h.ID == target.ID })
	}
	if len(origin) == 0 { // an unknown caller counts as a safe session in the target's tree
		origin = []*sessions.Header{{Project: target.Project, Tree: target.Tree}}
	}
	wanted := target.Settings.Autonomy
	for _, own := range origin {
		if wanted.Exceeds(own.Settings.Autonomy) {
			return r.principal.Refuse("use a session with autonomy %s, which is more than its own %s",
				wanted.OrSafe(), own.Settings.Autonomy.OrSafe())
		}
	}
	for _, own := range origin {
		if err := r.requireAsContained(own, target); err != nil {
			return err
		}
	}
	worksAlike := func(own *sessions.Header) bool {
		sameRules := own.Project == target.Project && own.Settings.NoProject == target.Settings.NoProject
		return sameRules && (target.Worktree != nil || target.Tree == own.Tree)
	}
	if !slices.ContainsFunc(origin, worksAlike) {
		return r.principal.Refuse("use a session that works in %s, under other rules or on other files than its own",
			target.Tree)
	}
	return nil
}

// requireAsContained keeps a sandboxed session from reaching, through another, what its own sandbox keeps from it.
// That includes another account's login.
func (r Rights) requireAsContained(own, target *sessions.Header) error {
	if !own.Sandboxed() {
		return nil
	}
	if !target.Sandboxed() {
		return r.principal.Refuse("use a session that has no sandbox, since its own has one")
	}
	if target.Agent == own.Agent && target.Settings.Provider == own.Settings.Provider {
		return nil
	}
	past, err := r.store.LogOf(own).History()
	if thing := grant.Of(grant.Agent, target.Agent); err == nil && !past.Granted.Covers(thing) {
		return fault.InsideScope.Errorf("a sandboxed session can use only its own agent, account and provider").
			Try("the user can allow it with `meltemi grant %s %s`", own.Name, thing)
	}
	return err
}
