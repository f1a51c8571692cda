// Package frontmatter reads the header of a Markdown file, between two lines of ---. It is as lenient
// as the agents are: a header that is not strictly YAML still gives its values.
package frontmatter

import (
	"strconv"
	"strings"
)

// Header is the values of a header, by key.
type Header map[string]Value

// Value is what is written after a key.
type Value struct {
	Line  int      // of the key, counted from 1
	lines []string // the rest of that line, and the indented lines under it
}

// Split returns a file's header and what follows it. Without a whole header, it returns nil and text.
func Split(text string) (header Header, body string) {
	first, rest, _ := strings.Cut(strings.TrimPrefix(text, "\ufeff"), "\n")
	if strings.TrimSpace(first) != "---" {
		return nil, text
	}
	header = Header{}
	key := ""
	number := 1
	for line := range strings.Lines(rest) {
		rest = rest[len(line):]
		number++
		line = strings.TrimRight(line, " \t\r\n")
		switch {
		case line == "---":
			return header, rest
		case line == "" || line[0] == '#':
		case key != "" && (line[0] == ' ' || line[0] == '\t'):
			value := header[key]
			value.lines = append(value.lines, line)
			header[key] = value
		default:
			name, written, _ := strings.Cut(line, ":")
			key = strings.Trim(name, "\"' \t")
			header[key] = Value{Line: number, lines: []string{written}}
		}
	}
	return nil, text
}

// Written returns the value as it stands in the file, on one line.
func (v Value) Written() string { return strings.TrimSpace(strings.Join(v.lines, " ")) }

// Text returns a plain, quoted or block value, on one line.
func (v Value) Text() string {
	text := oneLine(v.Written())
	switch {
	case text == "":
	case text[0] == '|' || text[0] == '>':
		text = strings.Join(v.lines[1:], " ")
	case text[0] == '"':
		if quoted, err := strconv.QuotedPrefix(text); err == nil {
			text, _ = strconv.Unquote(quoted)
		}
	case text[0] == '\'':
		if end := strings.LastIndexByte(text, '\''); end > 0 {
			text = strings.ReplaceAll(text[1:end], "''", "'")
		}
	default:
		text, _, _ = strings.Cut(text, " #")
	}
	return oneLine(text)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
