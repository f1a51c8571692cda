package runtime

import (
	"context"
	"slices"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/runtime/govern"
	"meltemi/runtime/sandbox"
	"meltemi/sessions"
	"meltemi/sessions/grant"
)

// GrantRequest is the parameters of `grant`.
type GrantRequest struct {
	Things []string `json:"things,omitempty" arg:"[THING...]" help:"a path, a host, :PORT, env:NAME, or a bundle such as ssh" complete:"grant"`
	Write  bool     `json:"write,omitzero" help:"let it write to the paths too"`
	Always bool     `json:"always,omitzero" help:"also for every later session of this project"`
	Revoke bool     `json:"revoke,omitzero" help:"take the things away instead"`
}

// Grants is the result of `grant`.
type Grants struct {
	Session string `json:"session"`
	Name    string `json:"name"`
	// Granted is the session's own, and Standing what every session of the project has.
	Granted  grant.Set `json:"granted"`
	Standing grant.Set `json:"standing"`
	// Added and Revoked are what this call changed.
	Added   []sessions.Need `json:"added,omitempty"`
	Revoked grant.Set       `json:"revoked,omitempty"`
	// Temporary is the folder that the session has for /tmp.
	Temporary string `json:"tmp"`
}

// carryOut does what r says to a sandbox. change alters what the session itself has been granted.
func (r GrantRequest) carryOut(
	h located, box *sandbox.Sandbox, change func(add, revoke grant.Set) error,
) (none Grants, err error) {
	header := h.found.Header
	things, err := r.parse(h.caller, box)
	if err != nil {
		return none, err
	}
	add, revoke := things, grant.Set(nil)
	if r.Revoke {
		add, revoke = nil, things
	}
	if r.Always {
		if err := box.Save(add, revoke); err != nil {
			return none, err
		}
	}
	result := Grants{
		Session: header.ID, Name: header.Name, Standing: box.Standing(), Revoked: revoke, Temporary: box.Temporary(),
		Granted: box.Own().With(add...).Without(revoke...),
	}
	for _, thing := range add {
		result.Added = append(result.Added, sessions.Need{Thing: thing, WayOut: box.WayOut(thing)})
	}
	if len(things) == 0 {
		return result, nil
	}
	return result, change(add, revoke)
}

func (r GrantRequest) parse(c *Caller, box *sandbox.Sandbox) (things grant.Set, err error) {
	if len(r.Things) == 0 && (r.Write || r.Always || r.Revoke) {
		return nil, fault.Usage.Errorf("no thing is named").Try("`help grant` has examples")
	}
	for _, text := range r.Things {
		thing, err := grant.Where{Home: sandbox.Home(), Dir: c.Dir}.Parse(text)
		if err != nil {
			return nil, err
		}
		if kind, path := thing.Split(); r.Write && kind == grant.Readable {
			thing = grant.Of(grant.Writable, path)
		}
		meant := grant.Set{thing}
		if r.Revoke {
			meant, err = r.held(box, thing)
		} else {
			err = vet(box, thing)
		}
		if err != nil {
			return nil, err
		}
		things = things.With(meant...)
	}
	return things, nil
}

func vet(box *sandbox.Sandbox, thing grant.Thing) error {
	kind, path := thing.Split()
	if err := box.Vet(thing); err != nil || (kind != grant.Readable && kind != grant.Writable) {
		return err
	}
	if !fspath.Exists(path) {
		return fault.NotFound.Errorf("%s does not exist", path).
			Try("make it first, or grant the folder that it is to be in")
	}
	if box.Policy().Denies(path) {
		return fault.Refused.Errorf("a rule denies reading %s", path).
			Try("`policy check --read PATH` names the rule; only a bundle, such as ssh, shows what a rule denies")
	}
	return nil
}

// held returns the grants that revoking a thing takes away. A path means it with --write and without.
func (r GrantRequest) held(box *sandbox.Sandbox, thing grant.Thing) (held grant.Set, err error) {
	spellings := grant.Set{thing}
	if kind, path := thing.Split(); kind == grant.Readable || kind == grant.Writable {
		spellings = spellings.With(grant.Of(grant.Writable, path), grant.Of(grant.Writable, path+"/"))
	}
	for _, spelling := range spellings {
		switch {
		case slices.Contains(box.Configured(), spelling):
			return nil, fault.Refused.Errorf("%s is granted by the configuration", spelling).
				Try("remove it from grants under [sandbox] in config.toml")
		case slices.Contains(box.Standing(), spelling) && !r.Always:
			return nil, fault.Refused.Errorf("%s is granted to every session of this project", spelling).
				Try("add --always, to revoke it for all that start from now on as well")
		case slices.Contains(box.Standing().With(box.Own()...), spelling):
			held = append(held, spelling)
		}
	}
	if len(held) == 0 {
		return nil, fault.NotFound.Errorf("%s has not been granted %s", box.Name, thing).
			Try("`grant %s` lists its grants", box.Name)
	}
	return held, nil
}

func (h local) Grant(_ context.Context, r GrantRequest) (Grants, error) {
	if h.session.sandbox == nil {
		return Grants{}, govern.NoSandbox(h.found.Header)
	}
	result, err := r.carryOut(h.located, h.session.sandbox, h.session.Grant)
	return result, afterEnding(h.session.Session, err)
}

func (h relayed) Grant(ctx context.Context, r GrantRequest) (Grants, error) {
	return relay[Grants](ctx, h, "grant", forSession(h.found.Header, r))
}

func (h ended) Grant(_ context.Context, r GrantRequest) (Grants, error) {
	box, err := h.daemon.Governor.SandboxOf(h.found)
	if err != nil {
		return Grants{}, err
	}
	return r.carryOut(h.located, box, func(add, revoke grant.Set) error {
		granted := box.Own().With(add...).Without(revoke...)
		return h.unlessResumed(h.found.Log.Amend(sessions.Record{Type: sessions.RecordGranted, Granted: granted}))
	})
}
