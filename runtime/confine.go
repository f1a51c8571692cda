package runtime

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/fault"
	"meltemi/sessions"
	"meltemi/sessions/policy"
)

// OpenConfined opens a session in place that may write only options.MayWrite, or nothing if that is
// empty. The restriction is in its header, so it holds across a resume too.
func (d *Daemon) OpenConfined(c *Caller, options Options) (*sessions.Session, error) {
	_, agent, err := d.resolve(c.Dir, options.Agent, options.NoProject)
	if err != nil {
		return nil, err
	}
	if agent.Entry.Level >= 3 {
		return nil, fault.UnknownAgent.Errorf("%s asks for no permissions, so it cannot be kept from your other files",
			agent.Name).
			Try("choose an agent of level 1 or 2; `fleet` lists them")
	}
	options.Here = true
	if options.MayWrite == "" {
		options.Autonomy = policy.ReadOnly
	}
	return d.Open(c, options)
}

// confinedBy returns c with the restriction of a session's header added to its hooks.
func (c *Caller) confinedBy(h *sessions.Header) *Caller {
	if h.MayWrite == "" {
		return c
	}
	confined := *c
	confined.Hooks = append(slices.Clip(c.Hooks),
		confine(filepath.Join(h.Tree, h.MayWrite), filepath.ToSlash(h.MayWrite)))
	return &confined
}

// confine keeps a session to writing place, a file or a folder that is called name in refusals.
// Its allows do not lift a deny or an ask of the user's, since the stricter verdict wins.
func confine(place, name string) policy.Hook {
	const source = "the method"
	// Hidden files hold decisions and marks, which are a person's to make.
	inside := func(path string) bool {
		rest, err := filepath.Rel(place, path)
		return err == nil && (rest == "." || !strings.Contains("/"+filepath.ToSlash(rest), "/."))
	}
	return func(_ context.Context, subject policy.Subject, action policy.Action) policy.Opinion {
		outside := func(arg string) bool {
			if strings.HasPrefix(arg, "-") || strings.Contains(arg, "..") {
				return arg != "-p"
			}
			if !filepath.IsAbs(arg) {
				arg = filepath.Join(subject.Dir, arg)
			}
			return !inside(Canonical(arg))
		}
		switch {
		case action.Reads():
		case action.Kind == policy.Edit && inside(action.Path),
			action.Program == "mkdir" && action.Kind == policy.Execute && !slices.ContainsFunc(action.Args, outside):
			return policy.Opinion{Verdict: policy.Allow, Source: source}
		case action.Kind == policy.Edit:
			return policy.Opinion{
				Verdict: policy.Deny,
				Source:  source,
				Reason:  "only " + name + " may be written, and no hidden file",
			}
		case action.Kind == policy.Execute:
			return policy.Opinion{
				Verdict: policy.Deny,
				Source:  source,
				Reason:  "while drafting, a command may only read",
			}
		case action.Kind == policy.Other && subject.Autonomy == policy.Autonomous:
			return policy.Opinion{Verdict: policy.Ask, Source: source, Reason: "this tool might write outside " + name}
		}
		return policy.Opinion{}
	}
}
