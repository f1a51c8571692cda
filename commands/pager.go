package commands

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/term"

	"meltemi/commands/view"
	"meltemi/internal/scope"
)

// Page prints text, through $PAGER or else less if it is too long for the terminal's screen. Without a
// terminal, or without a pager that works, it prints text directly.
func (c *Console) Page(text view.Styled) {
	if !c.overflows(text) {
		c.Out.Print(text)
		return
	}
	pager, found := pagerCommand()
	if !found {
		c.Out.Print(text)
		return
	}
	input := string(text)
	if !c.Out.Color {
		input = text.Plain()
	}
	pager.Stdin = strings.NewReader(input)
	err := c.handOver(context.Background(), pager)
	if err != nil && !endedBySignal(err) {
		c.Out.Print(text)
	}
}

// overflows reports whether a person is at a terminal whose screen cannot hold text and a prompt below it.
func (c *Console) overflows(text view.Styled) bool {
	if c.Terminal == nil || c.Out.Width == 0 || os.Getenv("TERM") == "dumb" {
		return false
	}
	_, height, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || height == 0 {
		return false
	}
	const widestTab = "        "
	rows := 0
	for line := range strings.Lines(string(text)) {
		columns := view.Styled(strings.ReplaceAll(line, "\t", widestTab)).Width()
		rows += max(1, (columns+c.Out.Width-1)/c.Out.Width)
		if rows >= height {
			return true
		}
	}
	return false
}

// pagerCommand returns the user's pager, unless they have turned paging off or it is not installed.
func pagerCommand() (pager *exec.Cmd, found bool) {
	line, chosen := os.LookupEnv("PAGER")
	if !chosen {
		line = "less"
	}
	words := strings.Fields(line)
	if len(words) == 0 || strings.TrimSpace(line) == "cat" {
		return nil, false
	}
	// A shell is used only where it is needed, because Ctrl-C may end it while the pager goes on.
	if strings.ContainsAny(line, "|&;<>()$`\\\"'*?[#~=%") {
		pager = scope.Shell(line).Unscoped()
	} else {
		pager = exec.Command(words[0], words[1:]...)
	}
	if _, set := os.LookupEnv("LESS"); !set {
		// Quit if the text fits, show its colours, and leave it on the screen.
		pager.Env = append(os.Environ(), "LESS=FRX")
	}
	return pager, pager.Err == nil
}

func endedBySignal(err error) bool {
	var exited *exec.ExitError
	return errors.As(err, &exited) && !exited.Exited()
}
