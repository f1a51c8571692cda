package commands

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/term"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/tty"
)

// Console is where a person, or their pipeline, reads a verb's outcome.
type Console struct {
	Out, Err *view.Stream
	In       io.Reader // nil when standard input is not the verb's to read
	// Terminal is nil when nobody can be asked.
	Terminal Terminal
	// Interactive says that input and output are both a terminal.
	Interactive bool
	// InShell says that the shell shows what sessions do, so verbs need not repeat it.
	InShell bool
	// Follows, if set, reports whether the shell shows the events of the session with that id as they are logged.
	Follows      func(session string) bool
	JSON, Events bool

	refer view.Refer // for the verb that is being shown
}

// StandardConsole is this process's own streams. A person can be asked whenever standard error is a terminal.
func StandardConsole() *Console {
	c := &Console{Out: standardStream(os.Stdout), Err: standardStream(os.Stderr), In: os.Stdin}
	c.Interactive = c.Out.Width > 0 && term.IsTerminal(int(os.Stdin.Fd()))
	if c.Err.Width > 0 {
		c.Terminal = controllingTerminal{c.Err}
	}
	return c
}

func standardStream(f *os.File) *view.Stream {
	width, _, err := term.GetSize(int(f.Fd()))
	if err != nil {
		return &view.Stream{To: f}
	}
	if width == 0 {
		width = 80
	}
	return &view.Stream{To: f, Width: width, Color: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

type controllingTerminal struct{ out *view.Stream }

func (t controllingTerminal) Ask(ctx context.Context, question string) (string, error) {
	return tty.Ask(ctx, t.out, question+" ")
}

func (controllingTerminal) Exec(cmd *exec.Cmd) error {
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	return cmd.Run()
}

// DropColor makes this console, and no other that shares its streams, print without colours.
func (c *Console) DropColor() {
	c.Out = &view.Stream{To: c.Out.To, Width: c.Out.Width}
	c.Err = &view.Stream{To: c.Err.To, Width: c.Err.Width}
}

// ForProgram reports whether JSON was asked for.
func (c *Console) ForProgram() bool { return c.JSON || c.Events }

// Confirm asks a yes-or-no question. Anything but a yes, and nobody to ask, is no.
func (c *Console) Confirm(ctx context.Context, question string) bool {
	if c.Terminal == nil {
		return false
	}
	answer, err := c.Terminal.Ask(ctx, question+" [y/N]")
	return err == nil && (strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes"))
}

// printJSON writes one value: indented for a person, on one line for a program.
func (c *Console) printJSON(value any) error {
	if c.Out.Width == 0 {
		return jsonx.Write(c.Out.To, value)
	}
	encode := jsonx.Indent
	if c.Events {
		encode = jsonx.Marshal
	}
	encoded, err := encode(value)
	if err == nil {
		c.Out.Line("%s", string(encoded)) // cleaned, since JSON leaves C1 controls raw
	}
	return err
}

// Fail shows err, unless it has been shown, and returns its Status.
func (c *Console) Fail(err error) error {
	if err == nil || errors.As(err, new(Status)) {
		return err
	}
	failure := fault.From(err)
	if !c.ForProgram() {
		message, remedy, _ := strings.Cut(string(view.Failure(failure)), "\n  ")
		// A remedy may be a command to copy.
		c.Err.Print(view.Styled(message).Wrap(c.Err.Width) + "\n  " + view.Styled(remedy))
		return Status(failure.Exit)
	}
	report := map[string]jsonx.Raw{}
	if done, _ := jsonx.Marshal(failure.Done); failure.Done != nil && jsonx.Unmarshal(done, &report) != nil {
		report = map[string]jsonx.Raw{"done": done}
	}
	report["error"], _ = jsonx.Marshal(failure)
	_ = c.printJSON(report)
	return Status(failure.Exit)
}
