package codex

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// unwrap returns the script of `/bin/bash -lc SCRIPT`, which is how codex gives a command. Anything
// else is returned whole, for the client to judge.
func unwrap(line string) string {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil || len(file.Stmts) != 1 {
		return line
	}
	statement := file.Stmts[0]
	call, simple := statement.Cmd.(*syntax.CallExpr)
	decorated := len(statement.Redirs) > 0 || statement.Background || statement.Negated
	if !simple || decorated || len(call.Args) != 3 || len(call.Assigns) > 0 {
		return line
	}
	words := literals(call.Args)
	if len(words) != 3 || !isSystemShell(words[0]) || !slices.Contains([]string{"-lc", "-c"}, words[1]) {
		return line
	}
	return words[2]
}

// simpleCommands lists the leading literal words of each command in script.
func simpleCommands(script string) (commands [][]string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil
	}
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok {
			if words := literals(call.Args); words != nil {
				commands = append(commands, words)
			}
		}
	}
	return commands
}

// literals unquotes words, up to the first that the shell would expand.
func literals(words []*syntax.Word) (texts []string) {
	for _, word := range words {
		var text strings.Builder
		if !unquote(&text, word.Parts, false) {
			break
		}
		texts = append(texts, text.String())
	}
	return texts
}

func unquote(out *strings.Builder, parts []syntax.WordPart, quoted bool) (literal bool) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			for i := 0; i < len(part.Value); i++ {
				if escapesNext(part.Value[i:], quoted) {
					i++
				}
				out.WriteByte(part.Value[i])
			}
		case *syntax.SglQuoted:
			out.WriteString(part.Value)
			if part.Dollar {
				return false
			}
		case *syntax.DblQuoted:
			if part.Dollar || !unquote(out, part.Parts, true) {
				return false
			}
		default:
			return false
		}
	}
	return true
}

func isSystemShell(program string) bool {
	return path.IsAbs(program) && slices.Contains([]string{"sh", "bash", "zsh"}, path.Base(program))
}

// escapesNext reports whether text starts with a backslash that a shell would remove.
func escapesNext(text string, quoted bool) bool {
	if len(text) < 2 || text[0] != '\\' {
		return false
	}
	return !quoted || strings.IndexByte("$`\"\\", text[1]) >= 0
}
