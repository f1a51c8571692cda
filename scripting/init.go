package scripting

import (
	"context"
	"path/filepath"
	"time"

	"meltemi/commands"
	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/runtime/govern"
	"meltemi/runtime/project"
	"meltemi/sessions"
	"meltemi/sessions/policy"
)

// loadLimit bounds the loading of an init.lua, for which every session waits.
const loadLimit = 10 * time.Second

// initFiles is a govern.Init. Each file has a state of its own, so that a project's Lua can neither
// undo the user's nor load code by its means.
type initFiles []*state

// loadInit runs the init.lua files of the project at dir.
func loadInit(app *commands.App, dir string, files []project.LuaFile) (govern.Init, error) {
	var loaded initFiles
	for _, file := range files {
		s := newState(filepath.Dir(file.Path), file.Modules)
		loaded = append(loaded, s)
		if err := s.define(app, dir, file); err != nil {
			loaded.Close()
			return nil, fault.Config.Errorf("%w", err).
				Try("%s; no session opens until it loads", fault.From(err).Remedy)
		}
	}
	return loaded, nil
}

func (s *state) define(app *commands.App, dir string, file project.LuaFile) error {
	ctx, cancel := context.WithTimeoutCause(s.life, loadLimit,
		fault.Lua.Errorf("%s is still running after %s", file.Path, loadLimit).
			Try("move slow work into a handler or a command"))
	defer cancel()
	c := app.NewCall(ctx, dir)
	aside := &view.Stream{To: sayWriter{app}, Color: true, Width: 80}
	c.Console = &commands.Console{Out: aside, Err: aside}
	s.home = newHome(c)
	j := newJob(c)
	defer j.abort(nil)
	return s.perform(j, func(ctx context.Context) error {
		s.defining = true
		_, err := s.runChunk(ctx, file.Text, file.Path)
		s.defining = false
		return err
	})
}

// sayWriter passes text that is already safe to wherever the person is now.
type sayWriter struct{ app *commands.App }

func (w sayWriter) Write(p []byte) (int, error) {
	w.app.Say(view.Styled(p))
	return len(p), nil
}

// Judge implements govern.Init.
func (files initFiles) Judge(ctx context.Context, subject policy.Subject, action policy.Action) (said policy.Opinion) {
	for _, s := range files {
		if opinion := s.Judge(ctx, subject, action); opinion.Verdict.Stricter(said.Verdict) {
			said = opinion
		}
	}
	return said
}

// Settle implements govern.Init.
func (files initFiles) Settle(ctx context.Context) {
	for _, s := range files {
		s.settle(ctx)
	}
}

// AwaitHandlers implements govern.Init.
func (files initFiles) AwaitHandlers(ctx context.Context) {
	for _, s := range files {
		s.awaitHandlers(ctx)
	}
}

// Watch implements govern.Init.
func (files initFiles) Watch(session *sessions.Session) {
	for _, s := range files {
		s.watch(session)
	}
}

// Adopt implements govern.Init.
func (files initFiles) Adopt(session *sessions.Session, cursor int64) {
	for _, s := range files {
		s.watchFrom(session, cursor)
	}
}

// Abandon implements govern.Init.
func (files initFiles) Abandon(session *sessions.Session, cursor int64) {
	for _, s := range files {
		s.events.stopAt(session, cursor)
	}
}

// Close implements govern.Init.
func (files initFiles) Close() {
	for _, s := range files {
		s.close()
	}
}
