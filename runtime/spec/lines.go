// Package spec reads, checks and merges the documents of the spec-driven method. It is pure: text
// comes in, and text and findings go out. Whatever an operation does not touch keeps its bytes.
package spec

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const byteOrderMark = "\ufeff"

// Finding is one thing wrong with a document.
type Finding struct {
	File    string `json:"file"`
	Line    int    `json:"line"` // from 1; 0 means the whole file
	Rule    string `json:"rule"`
	Message string `json:"message"`
}

// Found makes a Finding.
func Found(file string, line int, rule, format string, args ...any) Finding {
	return Finding{file, line, rule, fmt.Sprintf(format, args...)}
}

func (f Finding) String() string {
	return fmt.Sprintf("%s:%d [%s] %s", f.File, f.Line, f.Rule, f.Message)
}

// Sorted orders findings by file and line.
func Sorted(findings []Finding) []Finding {
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return findings
}

// line is one line of a Markdown text.
type line struct {
	text       string // without its ending
	number     int
	start, end int // offsets in the whole text; end is past the line's ending
	fenced     bool
	// openFence is the number of the line that opened the code fence which is open after this one, or 0.
	openFence int
}

func (l line) blank() bool { return strings.TrimSpace(l.text) == "" }

// lines walks text, skipping a byte-order mark and keeping track of code fences.
func lines(text string) iter.Seq[line] {
	return func(yield func(line) bool) {
		l := line{end: len(text) - len(strings.TrimPrefix(text, byteOrderMark))}
		var fence string
		for raw := range strings.Lines(text[l.end:]) {
			l.text = strings.TrimRight(raw, "\r\n")
			l.number++
			l.start = l.end
			l.end += len(raw)
			l.fenced = fence != ""
			switch marks, info := fenceMarks(l.text, !l.fenced); {
			case marks == "":
			case !l.fenced:
				fence = marks
				l.fenced = true
				l.openFence = l.number
			case strings.HasPrefix(marks, fence) && info == "":
				fence = ""
				l.openFence = 0
			}
			if !yield(l) {
				return
			}
		}
	}
}

// fenceMarks returns the backticks or tildes of a fence line, and what follows them. A fence may
// open, but not close, on a list item's own line.
func fenceMarks(text string, opening bool) (marks, info string) {
	text = strings.TrimLeft(text, " \t")
	if opening {
		text = strings.TrimPrefix(text, "- ")
	}
	if !strings.HasPrefix(text, "```") && !strings.HasPrefix(text, "~~~") {
		return "", ""
	}
	info = strings.TrimLeft(text, text[:1])
	if text[0] == '`' && strings.Contains(info, "`") { // inline code
		return "", ""
	}
	return text[:len(text)-len(info)], strings.TrimSpace(info)
}

// heading returns the level and title of a heading, or level 0.
func (l line) heading() (level int, title string) {
	rest := strings.TrimLeft(l.text, "#")
	if l.fenced || len(rest) == len(l.text) || !spaced(rest) {
		return 0, ""
	}
	return len(l.text) - len(rest), strings.TrimSpace(rest)
}

// listItem returns the text of a bulleted line, at any indent.
func listItem(text string) (string, bool) {
	text = strings.TrimLeftFunc(text, unicode.IsSpace)
	if text == "" || !strings.ContainsAny(text[:1], "-*+") || !spaced(text[1:]) {
		return text, false
	}
	return strings.TrimLeftFunc(text[1:], unicode.IsSpace), true
}

// numberedItem splits a line such as "2. text", which has no indent.
func numberedItem(line string) (number, text string, ok bool) {
	rest := strings.TrimLeft(line, "0123456789")
	if rest == line || rest == "" || !strings.ContainsAny(rest[:1], ".)") || !spaced(rest[1:]) {
		return "", line, false
	}
	return line[:len(line)-len(rest)], strings.TrimLeftFunc(rest[1:], unicode.IsSpace), true
}

// spaced reports whether text starts with a space of any kind: some keyboards type a no-break one
// after # or ], and nobody can see the difference.
func spaced(text string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	return unicode.IsSpace(first)
}

// lineEnding returns the ending that most lines of text have.
func lineEnding(text string) string {
	if 2*strings.Count(text, "\r\n") > strings.Count(text, "\n") {
		return "\r\n"
	}
	return "\n"
}

// Plain returns text with no byte-order mark and with line feeds for endings.
func Plain(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, byteOrderMark), "\r\n", "\n")
}

// withEnding rewrites text to end every line, the last too, with ending.
func withEnding(text, ending string) string {
	var b strings.Builder
	for raw := range strings.Lines(text) {
		b.WriteString(strings.TrimRight(raw, "\r\n"))
		b.WriteString(ending)
	}
	return b.String()
}
