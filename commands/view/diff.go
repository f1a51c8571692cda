package view

import (
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// Patch colours a unified diff.
func Patch(patch string) Styled {
	var b strings.Builder
	for line := range strings.Lines(patch) {
		text := Visible(strings.TrimSuffix(line, "\n"))
		switch {
		case strings.HasPrefix(line, "diff "), strings.HasPrefix(line, "+++ "), strings.HasPrefix(line, "--- "):
			text = Bold(text)
		case line[0] == '+':
			text = Green(text)
		case line[0] == '-':
			text = Red(text)
		case line[0] == '@':
			text = Cyan(text)
		}
		b.WriteString(string(text) + "\n")
	}
	return Styled(b.String())
}

// Hunks returns the unified diff between two texts, without its file header.
func Hunks(before *string, after string) string {
	var old string
	if before != nil {
		old = *before
	}
	if !strings.HasSuffix(old, "\n") && !strings.HasSuffix(after, "\n") && old != "" && after != "" {
		// Neither text ends a line, so a "no newline at end of file" mark would tell nothing.
		old += "\n"
		after += "\n"
	}
	patch := string(diff.Diff("a", []byte(old), "b", []byte(after)))
	return patch[max(0, strings.Index(patch, "@@")):]
}
