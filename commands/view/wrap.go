package view

import (
	"strings"

	"charm.land/lipgloss/v2"
)

// Wrap breaks each line at spaces to fit width, keeping continuations under the line's own text.
// A width of 0 wraps nothing.
func (s Styled) Wrap(width int) Styled {
	if width <= 0 || (len(s) <= width && !strings.Contains(string(s), "\t")) {
		return s
	}
	lines := strings.Split(strings.ReplaceAll(string(s), "\t", "    "), "\n")
	for i, line := range lines {
		if len(line) <= width || Styled(line).Width() <= width {
			continue
		}
		plain := Styled(line).Plain()
		hang := min(Styled(plain[:len(plain)-len(strings.TrimLeft(plain, " •│!✓✗■"))]).Width(), width/2)
		first, rest, _ := strings.Cut(wrapAtSpaces(line, width-hang), "\n")
		lines[i] = first + "\n" + string(Styled(rest).Indent(Styled(strings.Repeat(" ", hang))))
	}
	return Styled(strings.Join(lines, "\n"))
}

// wrapAtSpaces hides hyphens from the library, which would break --force after its first dash.
func wrapAtSpaces(line string, width int) string {
	const unbreakable = "\u2011"
	if strings.Contains(line, unbreakable) {
		return lipgloss.Wrap(line, width, "")
	}
	return strings.ReplaceAll(lipgloss.Wrap(strings.ReplaceAll(line, "-", unbreakable), width, ""), unbreakable, "-")
}

// Entry is one row of a help page: a term, and beside it its meaning, wrapped in a column of its own.
func Entry(term, meaning string, width int) Styled {
	const column = 16
	gap := strings.Repeat(" ", max(2, column-2-Text(term).Width()))
	text := Text(meaning).Wrap(max(width-column, 20))
	return Sprintf("  %s%s%s\n",
		Cyan(term), gap, Styled(strings.ReplaceAll(string(text), "\n", "\n"+strings.Repeat(" ", column))))
}
