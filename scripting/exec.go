package scripting

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	lua "github.com/yuin/gopher-lua"

	"meltemi/internal/fault"
	"meltemi/internal/scope"
)

// maxOutput is how much of a command's output is kept, from its end.
const maxOutput = 16 << 20

// execResult is what m.exec and s:exec return.
type execResult struct {
	OK       bool    `json:"ok"`
	Status   int     `json:"status"`
	Output   string  `json:"output"` // both streams
	TimedOut bool    `json:"timed_out"`
	Seconds  float64 `json:"seconds"`
}

// exec is m.exec([session,] command, [options]). A string is a shell line; a list is a program and its
// arguments, which no shell reads.
func (s *state) exec(L *lua.LState) int {
	j := s.jobOf(L)
	session, inSession := sessionOf(L, L.Get(1))
	if inSession {
		L.Remove(1)
	}
	command, limit := commandArguments(L)
	command.Dir = j.call.Dir
	var result execResult
	var err error
	s.await(L, func(ctx context.Context) {
		if inSession {
			command.Dir, err = j.folderOf(session.String())
		}
		if err == nil {
			result, err = runCommand(ctx, command, limit)
		}
	})
	must(L, err)
	value, _ := toLua(L, result)
	return results(L, value)
}

func commandArguments(L *lua.LState) (command scope.Command, limit time.Duration) {
	switch given := L.Get(1).(type) {
	case lua.LString:
		command = scope.Shell(string(given))
	case *lua.LTable:
		for i := range given.Len() {
			word := given.RawGetInt(i + 1)
			if !lua.LVCanConvToString(word) {
				raise(L, fault.Usage.Errorf("word %d of the command is a %s", i+1, word.Type()).Try("pass strings"))
			}
			command.Argv = append(command.Argv, word.String())
		}
		if given.Len() == 1 { // exec{ "go test ./...", timeout = 60 }, as verbs are called
			command = scope.Shell(command.Argv[0])
		}
	}
	if len(command.Argv) == 0 {
		raise(L, fault.Usage.Errorf("exec needs a command").Try(`give a shell line, or a list such as { "git", "log" }`))
	}
	for _, value := range arguments(L, 1) {
		if options, ok := value.(*lua.LTable); ok {
			must(L, checkOptions("exec", options, "timeout"))
			if timeout := options.RawGetString("timeout"); timeout != lua.LNil {
				limit = duration(L, timeout)
			}
		}
	}
	return command, limit
}

// folderOf returns the folder that a session works in.
func (j *job) folderOf(session string) (string, error) {
	found, err := j.call.Daemon.Find(j.call.Dir, session)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(found.Header.Dir); err != nil {
		return "", fault.NotFound.Errorf("%s has no worktree any more", found.Header.Name).Try("run the command before the session is closed")
	}
	return found.Header.Dir, nil
}

var errTimedOut = errors.New("the command took too long")

func runCommand(ctx context.Context, command scope.Command, limit time.Duration) (result execResult, err error) {
	if program := command.Argv[0]; filepath.Base(program) != program && !filepath.IsAbs(program) {
		command.Argv[0] = filepath.Join(command.Dir, program)
	}
	if command.Argv[0], err = exec.LookPath(command.Argv[0]); err != nil {
		return result, fault.NotFound.Errorf("%w", err).Try("install it, or give its path")
	}
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, errTimedOut)
		defer cancel()
	}
	var output ending
	began := time.Now()
	if result.Status, err = scope.Run(ctx, command, &output); errors.Is(err, errTimedOut) {
		result.TimedOut, err = true, nil
	}
	result.OK, result.Seconds = result.Status == 0 && !result.TimedOut, time.Since(began).Round(time.Millisecond).Seconds()
	result.Output = string(output[max(0, len(output)-maxOutput):])
	return result, err
}

// ending keeps at least the last maxOutput bytes written to it.
type ending []byte

func (e *ending) Write(p []byte) (int, error) {
	if len(*e) > 2*maxOutput {
		*e = append((*e)[:0], (*e)[len(*e)-maxOutput:]...)
	}
	*e = append(*e, p...)
	return len(p), nil
}
