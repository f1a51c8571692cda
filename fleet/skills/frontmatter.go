package skills

import (
	"strconv"
	"strings"
)

// frontMatter is the part of a SKILL.md's YAML header that is shown. Each value is one line.
type frontMatter struct{ Name, Description string }

// splitFrontMatter reads the header between two lines of ---. It is as lenient as the agents are:
// a header that is not strictly YAML still gives its values.
func splitFrontMatter(text string) (front frontMatter, body string) {
	first, rest, _ := strings.Cut(text, "\n")
	if strings.TrimSpace(first) != "---" {
		return front, text
	}
	values := map[string][]string{}
	key := ""
	for line := range strings.Lines(rest) {
		rest = rest[len(line):]
		line = strings.TrimRight(line, " \t\r\n")
		switch {
		case line == "---":
			return frontMatter{Name: scalar(values["name"]), Description: scalar(values["description"])}, rest
		case line == "" || line[0] == '#':
		case line[0] == ' ' || line[0] == '\t':
			values[key] = append(values[key], line)
		default:
			name, value, _ := strings.Cut(line, ":")
			key = strings.Trim(name, `"' `)
			values[key] = []string{value}
		}
	}
	return front, text
}

// scalar joins the lines of a plain, quoted or block value.
func scalar(lines []string) string {
	value := oneLine(strings.Join(lines, " "))
	switch {
	case value == "":
	case value[0] == '|' || value[0] == '>':
		return oneLine(strings.Join(lines[1:], " "))
	case value[0] == '"':
		if quoted, err := strconv.QuotedPrefix(value); err == nil {
			value, _ = strconv.Unquote(quoted)
		}
	case value[0] == '\'':
		if end := strings.LastIndexByte(value, '\''); end > 0 {
			value = strings.ReplaceAll(value[1:end], "''", "'")
		}
	default:
		value, _, _ = strings.Cut(value, " #")
	}
	return oneLine(value)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
