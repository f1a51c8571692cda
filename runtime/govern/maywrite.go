package govern

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/fleet/autonomy"
	"meltemi/internal/fspath"
	"meltemi/sessions/policy"
)

// writingOnly keeps a session to writing one file or folder of its tree.
// Its allows do not lift a deny or an ask of the user's, since the stricter verdict wins.
func writingOnly(tree, allowed string) policy.Hook {
	place := filepath.Join(tree, allowed)
	name := filepath.ToSlash(allowed)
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
			return !inside(fspath.Canonical(arg))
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
		case action.Kind == policy.Other && subject.Autonomy == autonomy.Autonomous:
			return policy.Opinion{Verdict: policy.Ask, Source: source, Reason: "this tool might write outside " + name}
		}
		return policy.Opinion{}
	}
}
