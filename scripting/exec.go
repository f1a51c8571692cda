package scripting

import (
	"context"
	"time"

	lua "github.com/yuin/gopher-lua"

	"meltemi/internal/fault"
	"meltemi/runtime/runner"
	"meltemi/runtime/work"
	"meltemi/scripting/vm"
	"meltemi/sessions"
)

// execution is the arguments of m.exec or s:exec.
type execution struct {
	session string   // empty for the job's own folder
	words   []string // one is a shell line; more are a program and its arguments, which no shell reads
	limit   time.Duration
	discard bool // what the command changes in a worktree is not the session's work
}

// exec is m.exec([session,] command, [options]).
func (s *state) exec(L *lua.LState) int {
	j := s.jobOf(L)
	e := execArguments(L)
	var outcome runner.Exit
	var err error
	s.Await(L, func(ctx context.Context) { outcome, err = e.run(ctx, j) })
	must(L, err)
	value, _ := toLua(L, outcome)
	return vm.Results(L, value)
}

func execArguments(L *lua.LState) (e execution) {
	if id, inSession := sessionOf(L, L.Get(1)); inSession {
		e.session = lua.LVAsString(id)
		if e.session == "" {
			raise(L, fault.NotFound.Errorf("this result has no session, because none was opened").
				Try("look at its `failure`"))
		}
		L.Remove(1)
	}
	e.words = commandWords(L)
	for i, value := range vm.Arguments(L, 1) {
		options, isTable := value.(*lua.LTable)
		if i > 0 && value != lua.LNil && (!isTable || options.Len() > 0) {
			raise(L, fault.Usage.Errorf("exec got an argument too many").
				Try(`put a program and its arguments in one list, such as { "git", "log" }`))
		} else if !isTable {
			continue
		}
		must(L, checkOptions("exec", options, "timeout", "discard"))
		if timeout := options.RawGetString("timeout"); timeout != lua.LNil {
			e.limit = readDuration(L, timeout)
		}
		e.discard = e.discard || lua.LVAsBool(options.RawGetString("discard"))
	}
	switch {
	case len(e.words) == 0:
		raise(L, fault.Usage.Errorf("exec needs a command").
			Try(`give a shell line, or a list such as { "git", "log" }`))
	case e.discard && (e.session == "" || len(e.words) > 1 || e.words[0] == ""):
		raise(L, fault.Usage.Errorf("discard needs a session and a shell line").
			Try(`write s:exec("go test ./...", { discard = true })`))
	}
	return e
}

// commandWords reads exec's command, which is a shell line or a list of words.
func commandWords(L *lua.LState) (words []string) {
	switch given := L.Get(1).(type) {
	case lua.LString:
		return []string{string(given)}
	case *lua.LTable:
		for i := range given.Len() {
			word := given.RawGetInt(i + 1)
			if !lua.LVCanConvToString(word) {
				raise(L, fault.Usage.Errorf("word %d of the command is a %s", i+1, word.Type()).Try("pass strings"))
			}
			words = append(words, word.String())
		}
	}
	return words
}

func (e execution) run(ctx context.Context, j *job) (none runner.Exit, err error) {
	daemon := j.call.Daemon
	var header *sessions.Header
	if e.session != "" {
		session, err := daemon.Find(&j.call.Caller, e.session)
		if err != nil {
			return none, err
		}
		header = session.Found().Header
	}
	if !e.discard {
		return daemon.Files.Exec(ctx, header, j.call.Dir, e.words, e.limit)
	}
	checked, err := daemon.Files.Check(ctx, work.Check{Command: e.words[0], Limit: e.limit, Session: header})
	if err != nil {
		return none, err
	}
	return *checked.CheckRun, nil
}
