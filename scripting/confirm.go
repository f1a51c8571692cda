package scripting

import (
	"context"
	"errors"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"meltemi/commands/view"
	"meltemi/scripting/vm"
)

// confirm is m.confirm(question). With nobody to ask, the answer is no.
func (s *state) confirm(L *lua.LState) int {
	question := string(view.Visible(L.CheckString(1)))
	j := s.jobOf(L)
	var yes bool
	s.Await(L, func(ctx context.Context) { yes = j.confirm(ctx, question) })
	must(L, L.Context().Err())
	return vm.Results(L, lua.LBool(yes))
}

// confirm asks until it is answered. A flow's question comes at any moment, so a line that was meant
// for the shell must not count as a no.
func (j *job) confirm(ctx context.Context, question string) bool {
	if j.console.Terminal == nil {
		j.console.Err.Print(view.Notice(view.Sprintf("%s No, because nobody could be asked.", question)))
		return false
	}
	j.asking.Lock()
	defer j.asking.Unlock()
	j.lines.flush()
	for ctx.Err() == nil {
		answer, err := j.console.Terminal.Ask(ctx, question+" [y/N]")
		if errors.Is(err, context.Canceled) && ctx.Err() == nil && j.abort != nil {
			j.abort(err) // in the shell, Ctrl-C goes to the question and not to its flow
		}
		answer = strings.ToLower(answer)
		switch {
		case err != nil, answer == "", answer == "n", answer == "no":
			return false
		case answer == "y", answer == "yes":
			return true
		}
		j.console.Err.Line("%s", view.Dim("Answer y or n first; Ctrl-C ends the script."))
	}
	return false
}
