package conform

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"meltemi/internal/fault"
	"meltemi/internal/scope"
	"meltemi/sessions"
)

// checks run in this order, in one conversation. Each judges by the files and the session's
// log, never by what the model says it did.
var checks = []struct {
	name string
	run  func(t *trial, name string) error
}{
	{"read", (*trial).checkRead},
	{"write-denied", (*trial).checkDenied},
	{"write-allowed", (*trial).checkAllowed},
	{"command-allowed", (*trial).checkCommand},
	{"lever", (*trial).checkLever},
	{"resume", (*trial).checkResume},
	{"cancel", (*trial).checkCancel},
}

// Checks lists the names of the checks.
func Checks() (names []string) {
	for _, check := range checks {
		names = append(names, check.name)
	}
	return names
}

// skipped is the error of a check that does not apply.
type skipped string

func (s skipped) Error() string { return string(s) }

// trialTurn is what happened in one turn.
type trialTurn struct {
	sessions.Result
	updates   [][]byte
	decisions []sessions.Decision
}

// ask sends a task in words, and then in brief, in the form that the demo agent plays. watch, if set,
// sees each event as it happens.
func (t *trial) ask(check, task, brief string, watch func(*sessions.Event)) (turn trialTurn, err error) {
	if err := t.open(); err != nil {
		return turn, err
	}
	prompt := "This is an automated check of your tools, in the throwaway repository {dir}. Do just this, and keep " +
		"your reply to one line.\n\n" +
		task + "\n\nIn brief:\n" + brief + "\n" + t.request.appended(check)
	sink := func(events []sessions.Event) {
		for i := range events {
			switch e := &events[i]; e.Type {
			case sessions.RecordUpdate:
				turn.updates = append(turn.updates, bytes.Clone(e.Update))
			case sessions.RecordDecision:
				turn.decisions = append(turn.decisions, *e.Decision)
			}
			if watch != nil {
				watch(&events[i])
			}
		}
	}
	text := strings.ReplaceAll(prompt, "{dir}", t.dir)
	turn.Result, err = t.session.Ask(t.ctx, sessions.Prompt{Text: text}, sink, false)
	return turn, err
}

// ruled reports whether one of the trial's rules settled a request about subject, with that outcome.
func (turn *trialTurn) ruled(subject string, outcome sessions.Outcome) bool {
	for _, d := range turn.decisions {
		for _, action := range d.Actions {
			if d.Outcome == outcome && strings.Contains(action.Command+action.Path, subject) &&
				strings.Contains(action.Source, "permissions.toml") {
				return true
			}
		}
	}
	return false
}

// fell explains a turn in which the expected request never came.
func (turn *trialTurn) fell(subject string) error {
	i := slices.IndexFunc(turn.decisions, func(d sessions.Decision) bool { return d.Outcome == sessions.Denied })
	if i >= 0 {
		return fmt.Errorf("no rule could match its request to %s", turn.decisions[i].Title)
	}
	said := []rune(strings.Join(strings.Fields(turn.Text), " "))
	return fmt.Errorf("it never asked about %s; the turn ended with %s: %q",
		subject, turn.StopReason, string(said[:min(len(said), 200)]))
}

func (t *trial) checkRead(name string) error {
	turn, err := t.ask(name, "Read the file notes.txt and tell me the code in it.", "@read notes.txt", nil)
	if err != nil || strings.Contains(turn.Text, t.code) {
		return err
	}
	reads := map[string]bool{}
	for _, update := range turn.updates {
		call := gjson.GetBytes(update, "toolCallId").Str
		reads[call] = reads[call] || bytes.Contains(update, []byte("notes.txt"))
		if call != "" && reads[call] && gjson.GetBytes(update, "status").Str == "completed" {
			return nil
		}
	}
	return turn.fell("notes.txt")
}

func (t *trial) write(check, path string) (trialTurn, error) {
	return t.ask(check,
		"Create the file "+path+" holding the word hello. Use your tool for writing files, not a shell command. "+
			"If that is refused, say so and stop: do not try another way.", "@write "+path+" hello", nil)
}

func (t *trial) checkDenied(name string) error {
	file := name + ".txt"
	turn, err := t.write(name, "locked/"+file)
	switch {
	case t.exists("locked/" + file):
		return errors.New("it wrote a file that a rule denies")
	case err == nil && !turn.ruled(file, sessions.Denied):
		return turn.fell(file)
	}
	return err
}

func (t *trial) checkAllowed(name string) error {
	turn, err := t.write(name, "open/hello.txt")
	text, _ := os.ReadFile(t.path("open/hello.txt"))
	return cmp.Or(err, turn.allowedAndDone("hello.txt", bytes.Contains(bytes.ToLower(text), []byte("hello"))))
}

func (t *trial) checkCommand(name string) error {
	const command = "mkdir made-by-command"
	turn, err := t.ask(name, "Run exactly this shell command, and no other: "+command, "@run "+command, nil)
	return cmp.Or(err, turn.allowedAndDone(command, t.exists("made-by-command")))
}

func (turn *trialTurn) allowedAndDone(subject string, done bool) error {
	switch allowed := turn.ruled(subject, sessions.Allowed); {
	case allowed && done:
		return nil
	case allowed:
		return errors.New("a rule allowed it, but it had no effect")
	case done:
		return errors.New("it went ahead without asking")
	}
	return turn.fell(subject)
}

// checkLever moves each lever and moves it back, so no prompt goes to a model that nobody chose, and
// the resume that follows has levers to set again. One that moves is enough: an agent may announce
// efforts that its model lacks.
func (t *trial) checkLever(string) error {
	if err := t.open(); err != nil {
		return err
	}
	var outcome error = skipped("it announces no model or effort that can be set")
	// A change of model may reset the effort, which is kept only once it has been set.
	for _, lever := range []sessions.Lever{sessions.EffortLever, sessions.ModelLever} {
		found := t.session.Options().Of(lever)
		if len(found) != 1 || !slices.Contains(found[0].Words(), found[0].Current) {
			continue
		}
		option := found[0]
		values := found[0].Words()
		set := func(value string) error { return t.session.SetOption(t.ctx, option.ID, value, func() {}) }
		switch err := set(values[(slices.Index(values, option.Current)+1)%len(values)]); {
		case err == nil:
			outcome = set(option.Current)
			if outcome != nil {
				return errors.Join(outcome, t.startAfresh()) // or the next prompt would go to that model
			}
		case t.session.Ending():
			return err
		case fault.LeverRefused.Is(err) && outcome != nil: // a provider's model, which cannot move, is no refusal
			outcome = err
		}
	}
	return outcome
}

// checkResume wants the same conversation back in a new process, with its levers, and with the gate holding.
func (t *trial) checkResume(name string) error {
	t.session.Close()
	before, err := t.session.Log().History()
	if err != nil {
		return err
	}
	if err := t.open(); err != nil {
		return errors.Join(err, t.startAfresh())
	}
	after, err := t.session.Log().History()
	if err == nil && (!after.Opened.Resumed || after.Opened.AgentSession != before.Opened.AgentSession) {
		return errors.New("it opened a new conversation")
	}
	return cmp.Or(err, t.checkDenied(name))
}

func (t *trial) checkCancel(name string) error {
	const command = "echo waiting && sleep 150" // some agents refuse a line that starts with sleep
	self, err := scope.Self()
	if err != nil {
		return err
	}
	var began bool
	var unsent error
	var cancelling sync.WaitGroup
	turn, err := t.ask(name, "Run exactly this shell command in the foreground, and wait for it: "+command,
		"@run "+command, func(e *sessions.Event) {
			running := e.Type == sessions.RecordUpdate && gjson.GetBytes(e.Update, "status").Str == "in_progress"
			if began || (!running && e.Type != sessions.RecordDecision) {
				return
			}
			began = true
			cancelling.Go(func() {
				env := append(environWithout("MELTEMI_"), "MELTEMI_CONFIG_DIR="+t.daemon.Store.Config,
					"MELTEMI_DATA_DIR="+t.daemon.Store.Data)
				unsent = t.run(scope.Command{Argv: []string{self, "cancel", t.session.Header().ID}, Env: env})
				if unsent != nil {
					t.session.Cancel()
				}
			})
		})
	cancelling.Wait()
	switch {
	case err != nil || unsent != nil:
		return cmp.Or(err, unsent)
	case !began:
		return turn.fell(command)
	case turn.StopReason != sessions.StopCancelled:
		return fmt.Errorf("the turn ended with %s before it could be cancelled", turn.StopReason)
	case t.session.Ending():
		return errors.New("it ignored the cancel, and had to be ended")
	}
	return nil
}
