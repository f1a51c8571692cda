// Package repl is the shell: its language, and the two ways of reading it, from a terminal and from a pipe.
package repl

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"meltemi/commands"
	"meltemi/commands/view"
	"meltemi/internal/crash"
	"meltemi/internal/fault"
	"meltemi/internal/scope"
	"meltemi/runtime"
	"meltemi/scripting"
	"meltemi/sessions"
)

// Run is the shell, which starts with first if that is set.
func Run(c *commands.Call, first func(*commands.Call) error) error {
	if c.Console.Interactive && os.Getenv("TERM") != "dumb" {
		return runLive(c, first)
	}
	return runPiped(c, first)
}

// interpreter gives a line its meaning, whichever way it was read.
type interpreter struct {
	base *commands.Call
	lua  func() *scripting.Prompt

	mu       sync.Mutex
	attached *sessions.Header
}

func newInterpreter(c *commands.Call, shell commands.Shell) *interpreter {
	base := *c
	base.KeepsSessions = true
	base.Stdin = nil
	base.Shell = shell
	base.Sink = nil
	base.Attended = false
	return &interpreter{base: &base}
}

// errExit is the line that ends the shell.
var errExit = errors.New("exit")

func (in *interpreter) attachedTo() *sessions.Header {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.attached
}

// verbPrefix is what must be typed before a verb now.
func (in *interpreter) verbPrefix() string {
	if in.attachedTo() != nil {
		return "/"
	}
	return ""
}

func (in *interpreter) setAttached(h *sessions.Header) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.attached = h
}

// builtins are the words that mean something only in the shell.
var builtins = []commands.Completion{
	{Word: "detach", Description: "Go back from a session to the top prompt"},
	{Word: "exit", Description: "Close the sessions and leave; so do quit and Ctrl-D"},
	{Word: "quit", Description: "Close the sessions and leave"},
}

// run does what line says. A failure has been shown when it returns, as a commands.Status.
func (in *interpreter) run(c *commands.Call, line string) error {
	err := crash.Guard(func() error { return in.interpret(c, line) })
	if errors.Is(err, errExit) {
		return err
	}
	return c.Console.Fail(err)
}

func (in *interpreter) interpret(c *commands.Call, line string) error {
	trimmed := strings.TrimSpace(line)
	if trimmed == "" {
		return nil
	}
	if session := in.attachedTo(); session != nil {
		switch word, _ := cutWord(trimmed); {
		case strings.HasPrefix(trimmed, "//"):
			return in.prompt(c, []string{session.ID}, trimmed[1:])
		case word[0] != '/' || !isVerb(c, word[1:]):
			return in.prompt(c, []string{session.ID}, line)
		}
		trimmed = trimmed[1:]
	}
	switch rest := trimmed[1:]; trimmed[0] {
	case '#':
		return nil
	case '@':
		addressees, text := cutWord(rest)
		return in.address(c, addressees, text)
	case '=':
		return in.slowly(c, "=", func(c *commands.Call) error { return in.evaluate(c, rest) })
	case '!':
		return system(c, rest)
	case '/':
		trimmed = rest
	}
	return in.verb(c, trimmed)
}

// cutWord splits off the first word and the one space or line end after it.
func cutWord(text string) (word, rest string) {
	if i := strings.IndexAny(text, " \t\n"); i >= 0 {
		return text[:i], text[i+1:]
	}
	return text, ""
}

func isVerb(c *commands.Call, word string) bool {
	verbs, _ := c.Completions([]string{word})
	return slices.ContainsFunc(slices.Concat(builtins, verbs), func(v commands.Completion) bool {
		return v.Word == word
	})
}

func (in *interpreter) verb(c *commands.Call, line string) error {
	words, open := split(line)
	if open != 0 {
		return fault.Usage.Errorf("the quote %c is not closed", open).
			Try("close it; or, to prompt a session with text as you typed it, use @NAME TEXT")
	}
	if len(words) > 0 && words[0] == "meltemi" { // pasted from the docs
		words = words[1:]
	}
	switch strings.Join(words, " ") {
	case "":
		return nil
	case "exit", "quit":
		return errExit
	case "detach":
		c.Shell.Detach()
		return nil
	case "help":
		defer showLanguage(c.Console.Out)
	}
	for i := range words {
		words[i] = expandHome(words[i])
	}
	return execute(c, words...)
}

func execute(c *commands.Call, words ...string) error {
	if status := c.Execute(words); status != 0 {
		return commands.Status(status)
	}
	return nil
}

func showLanguage(out *view.Stream) {
	out.Line("\n%s", view.Bold("In the shell:"))
	for _, row := range [][2]string{
		{"@NAME TEXT", "Send TEXT as typed; also @a,b and @all"},
		{"=LUA", "Evaluate Lua, with the module as m"},
		{"!COMMAND", "Run a system command"},
		{"/VERB", "Run a verb while attached; /detach goes back"},
		{"Tab, Ctrl-R", "Complete; search the history"},
		{"Alt-Enter", "Start a new line; so does \\ before Enter"},
		{"Ctrl-G", "Edit the line in $EDITOR"},
		{"Ctrl-C", "Clear the line, else cancel the turn in view"},
		{"Ctrl-D", "Detach, else exit"},
	} {
		out.Print(view.Entry(row[0], row[1], cmp.Or(out.Width, 100)))
	}
}

// address sends text to every session named, or to none if one of them is unknown.
func (in *interpreter) address(c *commands.Call, addressees, text string) error {
	var ids []string
	for name := range strings.SplitSeq(addressees, ",") {
		if name == "all" {
			for _, s := range c.Daemon.Sessions() {
				ids = append(ids, s.Header().ID)
			}
			continue
		}
		session, err := c.Daemon.Find(&c.Caller, name)
		if err != nil {
			return err
		}
		ids = append(ids, session.Found().Header.ID)
	}
	if len(ids) == 0 {
		return fault.NotFound.Errorf("this shell has no open session").Try("open one with `session -a AGENT`")
	}
	if strings.TrimSpace(text) == "" {
		return fault.Usage.Errorf("there is nothing to send").
			Try("type @%s TEXT, or `attach NAME` to talk to one session", addressees)
	}
	slices.Sort(ids)
	return in.prompt(c, slices.Compact(ids), text)
}

type directParams struct {
	Session string `json:"session"`
	Prompt  string `json:"prompt"`
}

// prompt queues text on the sessions. From a pipe it waits for them all, and streams one that is alone.
func (in *interpreter) prompt(c *commands.Call, ids []string, text string) error {
	several := len(ids) > 1
	if !several && !c.Shell.Interactive() {
		return c.Present("direct", directParams{Session: ids[0], Prompt: text})
	}
	failures := make([]error, len(ids))
	if c.Shell.Interactive() {
		shown := *c
		shown.Show = func(session runtime.Handle, _ bool) { c.Shell.Show(session, !several) }
		for i, id := range ids {
			_, err := shown.Invoke("direct", directParams{id, text})
			failures[i] = c.Console.Fail(err)
		}
		return errors.Join(failures...)
	}
	watched, finish := c.Watching(commands.WatchNotices)
	defer finish()
	var turns sync.WaitGroup
	for i, id := range ids {
		turns.Go(func() {
			answer, err := watched.Invoke("direct", directParams{Session: id, Prompt: text})
			if r, ok := answer.(sessions.Result); ok {
				if r.Text != "" {
					c.Console.Out.Line("%s %s", view.Bold(r.Name+":"), view.Clean(r.Text).Trimmed())
				}
				if r.ExitStatus() != 0 {
					err = commands.Status(r.ExitStatus())
				}
			}
			failures[i] = c.Console.Fail(err)
		})
	}
	turns.Wait()
	return errors.Join(failures...)
}

// slowly runs work that may wait on agents.
func (in *interpreter) slowly(c *commands.Call, name string, work func(*commands.Call) error) error {
	return c.Shell.Background(name, c, func(c *commands.Call) error { return c.Console.Fail(work(c)) })
}

func (in *interpreter) evaluate(c *commands.Call, source string) error {
	shown, err := in.lua().Eval(c.Context, source)
	if shown != "" {
		c.Console.Out.Line("%s", shown)
	}
	return err
}

// system runs a command line of the user's, on the terminal if the shell has one.
func system(c *commands.Call, line string) error {
	command := scope.Shell(line)
	command.Dir = c.Dir
	var status int
	var err error
	if c.Shell.Interactive() {
		cmd := command.Unscoped()
		err = c.Console.Terminal.Exec(cmd)
		if cmd.ProcessState != nil {
			status = cmd.ProcessState.ExitCode()
			err = nil
		}
	} else {
		status, err = scope.Run(c.Context, command, c.Console.Out.To)
	}
	if err == nil && status != 0 {
		c.Console.Err.Line("%s", view.Dim(commands.Status(status)))
		return commands.Status(status)
	}
	return err
}
