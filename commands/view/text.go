// Package view draws things for a terminal: safe text, tables, diffs, Markdown and transcripts.
//
// A plain string is never trusted: it is cleaned on its way out. Only a Styled, which this package
// makes, may hold escape sequences. Red and green are the terminal's own. Its yellow and cyan are
// unreadable on white, so those two are mid tones that suit light and dark themes alike.
package view

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"meltemi/internal/prose"
	"meltemi/sessions"
)

// Styled is text that is safe to write to a terminal.
type Styled string

// Clean makes control characters visible, so that they cannot act. Tabs and line ends stay.
func Clean(text string) Styled { return Visible(strings.ReplaceAll(text, "\r\n", "\n")) }

// Visible is Clean for text on which someone will decide: it shows every carriage return.
func Visible(text string) Styled { return Styled(prose.Visible(text)) }

// Text renders any value, cleaning all but a Styled.
func Text(value any) Styled {
	switch v := value.(type) {
	case Styled:
		return v
	case string:
		return Clean(v)
	}
	return Clean(fmt.Sprint(value))
}

// Sprintf is fmt.Sprintf that cleans every argument but a Styled.
func Sprintf(format string, args ...any) Styled {
	safe := make([]any, len(args))
	for i, arg := range args {
		switch arg.(type) {
		case bool, int, int64, float64:
			safe[i] = arg
		default:
			safe[i] = Text(arg)
		}
	}
	return Styled(fmt.Sprintf(format, safe...))
}

// Join is strings.Join, leaving out empty parts.
func Join(separator Styled, parts ...Styled) (joined Styled) {
	for _, part := range parts {
		if joined != "" && part != "" {
			joined += separator
		}
		joined += part
	}
	return joined
}

// paint styles each line by itself, so that lines can be wrapped and indented one at a time.
func paint(on, off string, value any) Styled {
	text := string(Text(value))
	if text == "" {
		return ""
	}
	on = "\x1b[" + on + "m"
	off = "\x1b[" + off + "m"
	return Styled(on + strings.ReplaceAll(text, "\n", off+"\n"+on) + off)
}

// Bold is for names and headings.
func Bold(v any) Styled { return paint("1", "22", v) }

// Dim is for what may be skipped.
func Dim(v any) Styled { return paint("2", "22", v) }

// Red is for failures and removals.
func Red(v any) Styled { return paint("31", "39", v) }

// Green is for successes and additions.
func Green(v any) Styled { return paint("32", "39", v) }

// Yellow is for what needs a person.
func Yellow(v any) Styled { return paint("38;5;172", "39", v) }

// Cyan is for code and commands.
func Cyan(v any) Styled { return paint("38;5;32", "39", v) }

// Plain removes the styling.
func (s Styled) Plain() string { return ansi.Strip(string(s)) }

// Width is the number of terminal cells that one line takes.
func (s Styled) Width() int { return ansi.StringWidth(string(s)) }

// Fit makes s one line of at most width cells.
func (s Styled) Fit(width int) Styled {
	line, _, more := strings.Cut(strings.ReplaceAll(string(s), "\t", " "), "\n")
	if more {
		line += " …"
	}
	return Styled(ansi.Truncate(line, max(width, 1), "…"))
}

// Trimmed removes the line ends at the end.
func (s Styled) Trimmed() Styled { return Styled(strings.TrimRight(string(s), "\n")) }

// Indent puts prefix before every line.
func (s Styled) Indent(prefix Styled) Styled {
	return prefix + Styled(strings.ReplaceAll(string(s), "\n", "\n"+string(prefix)))
}

// ShortPath writes the home folder at the start of path as ~.
func ShortPath(path string) string {
	for _, folder := range homeFolders() {
		if filepath.IsAbs(folder) && strings.HasPrefix(path, folder+string(filepath.Separator)) {
			return "~" + path[len(folder):]
		}
	}
	return path
}

// homeFolders is the home folder as it is named, and with its links resolved.
var homeFolders = sync.OnceValue(func() []string {
	home, _ := os.UserHomeDir()
	resolved, _ := filepath.EvalSymlinks(home)
	return []string{home, resolved}
})

// Cost writes dollars, or nothing when the agent reported none.
func Cost(usd *float64) string {
	switch {
	case usd == nil:
		return ""
	case *usd > 0 && *usd < 0.01:
		return fmt.Sprintf("$%.4f", *usd)
	}
	return fmt.Sprintf("$%.2f", *usd)
}

// Age writes how old something is, in its largest unit.
func Age(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", int(d.Seconds()))
	case d < time.Hour:
		return fmt.Sprintf("%dm", int(d.Minutes()))
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", int(d.Hours()))
	}
	return fmt.Sprintf("%dd", int(d.Hours()/24))
}

// Sandbox says what contains a session, and where the person reaches the servers in there.
func Sandbox(s sessions.Summary) Styled {
	if s.Sandbox != sessions.TierMeltemi {
		return "no sandbox"
	}
	facts := []Styled{"sandbox"}
	for _, port := range s.Ports {
		facts = append(facts, Sprintf(":%d at %s", port.Port, port.URL))
	}
	return Join(" · ", facts...)
}
