package work

import (
	"context"

	"meltemi/runtime/runner"
	"meltemi/runtime/sandbox"
	"meltemi/runtime/worktree"
	"meltemi/sessions"
)

// Runner returns that of a session's processes, or for nil that of those which belong to none.
func (f *Files) Runner(session *sessions.Header) runner.Runner {
	if session == nil {
		return runner.Runner{}
	}
	return f.runnerAt(placeOf(session))
}

func (f *Files) runnerAt(place worktree.Place) runner.Runner {
	processes := place.Runner(f.Store.Paths)
	processes.Load = func() (*sandbox.Sandbox, error) {
		found, err := f.Store.Find(place.Project, place.ID)
		if err != nil {
			return nil, err
		}
		loaded, err := f.Governor.SandboxOf(found)
		if err == nil {
			loaded.Conceal = f.Concealer(found.Header)
		}
		return loaded, err
	}
	return processes
}

// Concealer returns a sandbox's Conceal for a session.
func (f *Files) Concealer(session *sessions.Header) func(paths []string) error {
	return func(paths []string) error {
		ctx := context.Background()
		work, err := f.Of(ctx, session)
		if err != nil {
			return err
		}
		return work.Conceal(ctx, paths)
	}
}
