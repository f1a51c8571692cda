package view

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// Markdown renders text that arrives in pieces. It works a line at a time, because a line in the
// terminal's scrollback cannot be redrawn; only a table is held back until it is whole. HTML is text.
type Markdown struct {
	Width int  // wraps prose, if above 0
	Faint bool // for thoughts

	partial strings.Builder
	fence   string // the marker of the open code block
	diff    bool   // that block is a diff
	table   []string
}

// Write takes more text and returns the lines that it completes.
func (m *Markdown) Write(chunk string) Styled {
	var out strings.Builder
	for piece := range strings.Lines(chunk) {
		m.partial.WriteString(piece)
		if strings.HasSuffix(piece, "\n") {
			out.WriteString(string(m.line(strings.TrimRight(m.partial.String(), "\r\n"))))
			m.partial.Reset()
		}
	}
	return Styled(out.String())
}

// Unfinished returns the end of what is held back, as it was written.
func (m *Markdown) Unfinished() Styled {
	const enough = 2 << 10
	held := m.partial.String()
	held = strings.ToValidUTF8(held[max(0, len(held)-enough):], "")
	if held == "" && len(m.table) > 0 {
		held = m.table[len(m.table)-1]
	}
	return m.tone(Clean(held))
}

// Finish returns everything held back, and starts a new document.
func (m *Markdown) Finish() (out Styled) {
	if m.partial.Len() > 0 {
		out = m.Write("\n")
	}
	m.fence = ""
	return out + m.endTable()
}

func (m *Markdown) tone(s Styled) Styled {
	if m.Faint {
		return Dim(s.Plain())
	}
	return s
}

func (m *Markdown) line(line string) Styled {
	body := strings.TrimLeft(line, " \t")
	if m.fence != "" {
		switch {
		case strings.HasPrefix(body, m.fence) && strings.Trim(body, m.fence[:1]+" ") == "":
			m.fence = ""
			return Dim(line) + "\n"
		case m.diff && line != "":
			return Patch(line)
		}
		return m.tone(Cyan(line)) + "\n"
	}
	if strings.HasPrefix(body, "|") {
		m.table = append(m.table, body)
		return ""
	}
	out := m.endTable()
	if info := strings.TrimLeft(body, "`~"); len(body)-len(info) >= 3 && !strings.Contains(info, "`") {
		m.fence = body[:len(body)-len(info)]
		m.diff = info == "diff" || info == "patch"
		return out + Dim(line) + "\n"
	}
	indent := Styled(line[:len(line)-len(body)])
	marker, rest, _ := strings.Cut(body, " ")
	var rendered Styled
	switch {
	case len(body) >= 3 && (strings.Trim(body, "-") == "" || strings.Trim(body, "*") == ""):
		rendered = Dim(strings.Repeat("─", 24))
	case rest != "" && strings.Trim(marker, "#") == "":
		rendered = paint("1;4", "22;24", inline(rest))
	case rest != "" && (marker == "-" || marker == "*" || marker == "+"):
		rendered = indent + "• " + inline(rest)
	case marker == ">":
		rendered = indent + Dim("│ ") + inline(rest)
	default:
		rendered = indent + inline(body)
	}
	return out + m.tone(rendered).Wrap(m.Width) + "\n"
}

func (m *Markdown) endTable() Styled {
	if len(m.table) == 0 {
		return ""
	}
	var rows [][]any
	for _, line := range m.table {
		if strings.Trim(line, "|-: ") == "" && len(rows) == 1 {
			for i, cell := range rows[0] {
				rows[0][i] = Bold(cell)
			}
			continue
		}
		var row []any
		for cell := range strings.SplitSeq(strings.Trim(strings.ReplaceAll(line, `\|`, "\x00"), "| "), "|") {
			row = append(row, inline(strings.TrimSpace(strings.ReplaceAll(cell, "\x00", "|"))))
		}
		rows = append(rows, row)
	}
	m.table = nil
	var out strings.Builder
	(&Stream{To: &out, Color: true}).Table(nil, foldCells(rows, m.Width))
	return Styled(out.String())
}

// foldCells continues long cells on further rows until the table fits width. They are the agent's words, so none is
// cut.
func foldCells(rows [][]any, width int) (folded [][]any) {
	var widths []int
	for _, row := range rows {
		widths = append(widths, make([]int, max(0, len(row)-len(widths)))...)
		for i, cell := range row {
			widths[i] = max(widths[i], Text(cell).Width())
		}
	}
	narrow(widths, width)
	for _, row := range rows {
		top := len(folded)
		for i, cell := range row {
			for down, line := range strings.Split(string(Text(cell).Wrap(widths[i])), "\n") {
				if top+down == len(folded) {
					folded = append(folded, slices.Repeat([]any{""}, len(row)))
				}
				folded[top+down][i] = Styled(line)
			}
		}
	}
	return folded
}

// inlineParser knows emphasis, code and links, and nothing of blocks or HTML.
var inlineParser = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(
		parser.WithBlockParsers(util.Prioritized(parser.NewParagraphParser(), 1)),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 1),
			util.Prioritized(parser.NewLinkParser(), 2),
			util.Prioritized(parser.NewEmphasisParser(), 3)))
})

func inline(line string) Styled {
	const longest = 8 << 10 // past this a line is data, not prose
	if len(line) > longest || !strings.ContainsAny(line, "*`[") {
		return Clean(line)
	}
	source := []byte(line)
	return inlineChildren(inlineParser().Parse(text.NewReader(source)), source)
}

// isLiteralMark recognises __init__, src/*/test/* and 2*3*4, which are far more often code than emphasis.
func isLiteralMark(source []byte, at int) bool {
	return source[at] == '_' || (at > 0 && (source[at-1] == '/' || util.IsAlphaNumeric(source[at-1])))
}

func inlineChildren(parent ast.Node, source []byte) (out Styled) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		inner := inlineChildren(node, source)
		switch n := node.(type) {
		case *ast.Text:
			inner = Clean(string(n.Value(source)))
		case *ast.CodeSpan:
			inner = Cyan(inner)
		case *ast.Emphasis:
			switch {
			case n.Pos() >= 0 && isLiteralMark(source, n.Pos()):
				marks := Styled(strings.Repeat(string(source[n.Pos()]), n.Level))
				inner = marks + inner + marks
			case n.Level == 1:
				inner = paint("3", "23", inner)
			default:
				inner = Bold(inner)
			}
		case *ast.Link:
			inner += Dim(fmt.Sprintf(" (%s)", n.Destination))
		case *ast.Image:
			inner += Dim(fmt.Sprintf(" (%s)", n.Destination))
		}
		out += inner
	}
	return out
}
