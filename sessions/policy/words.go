package policy

import (
	"os"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"meltemi/internal/shellword"
)

const (
	maxGlobs   = 32   // in one command
	maxMatches = 1000 // of one glob
)

// word is one word of a command, as far as it is known before the command runs.
type word struct {
	text    string // without quotes; of a dynamic word, as written
	pattern string // set if it is a glob
	dynamic bool
}

// String writes the word in one canonical way.
func (w word) String() string {
	switch {
	case w.dynamic:
		return w.text
	case w.pattern != "":
		return w.pattern
	}
	return shellword.Quote(w.text)
}

func literalWords(texts []string) []word {
	words := make([]word, len(texts))
	for i, text := range texts {
		words[i].text = text
	}
	return words
}

func joinWords(words []word) string {
	var b strings.Builder
	for i, w := range words {
		if i > 0 {
			b.WriteByte(' ')
		}
		b.WriteString(w.String())
	}
	return b.String()
}

func texts(words []word) []string {
	all := make([]string, len(words))
	for i, w := range words {
		all[i] = w.text
	}
	return all
}

func sourceOf(source string, node syntax.Node) string {
	end := min(int(node.End().Offset()), len(source))
	return source[min(int(node.Pos().Offset()), end):end]
}

// readWords evaluates quotes, braces and ~ in the words of a command.
func readWords(source, home string, nodes []*syntax.Word) []word {
	words := make([]word, 0, len(nodes))
	for i, node := range nodes {
		written := sourceOf(source, node)
		braced := &syntax.Word{Parts: node.Parts}
		switch {
		case !strings.Contains(written, "{") || !syntax.SplitBraces(braced) ||
			!slices.ContainsFunc(braced.Parts, isBraces):
			words = append(words, readWord(written, home, node))
		case i == 0 || strings.Contains(written, "..") || strings.Count(written, ",") > 8:
			words = append(words, word{text: written, dynamic: true})
		default:
			for each, err := range expand.BracesSeq(nil, braced) {
				if err != nil {
					return append(words, word{text: written, dynamic: true})
				}
				// An empty result is dropped by the shell, which shifts the words after it.
				w := readWord(written, home, each)
				w.dynamic = w.dynamic || w.text == ""
				words = append(words, w)
			}
		}
	}
	return words
}

func isBraces(part syntax.WordPart) bool {
	_, is := part.(*syntax.BraceExp)
	return is
}

// wordBuilder gathers a word's text, and the same as a glob in which what was quoted is escaped.
type wordBuilder struct {
	text, pattern strings.Builder
	glob          bool
}

func (b *wordBuilder) quoted(text string) {
	b.text.WriteString(text)
	for i := range len(text) {
		if !shellword.IsPlain(rune(text[i])) && text[i] < 0x80 {
			b.pattern.WriteByte('\\')
		}
		b.pattern.WriteByte(text[i])
	}
}

// literal adds text in which a backslash escapes: anything, or inside double quotes only a few characters.
func (b *wordBuilder) literal(text string, inQuotes bool) {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text) && (!inQuotes || strings.IndexByte("$`\"\\\n", text[i+1]) >= 0):
			i++
			if text[i] != '\n' {
				b.quoted(text[i : i+1])
			}
		case inQuotes || c == '\\':
			b.quoted(text[i : i+1])
		default:
			closesClass := c == ']' && strings.Contains(b.pattern.String(), "[")
			b.glob = b.glob || c == '*' || c == '?' || closesClass
			b.text.WriteByte(c)
			b.pattern.WriteByte(c)
		}
	}
}

// readWord works out what a shell makes of one word. Where that depends on the moment or on the
// shell, the word is dynamic and keeps the text as it was written.
func readWord(written, home string, node *syntax.Word) word {
	if lit := node.Lit(); lit != "" && lit[0] != '=' && !strings.ContainsAny(lit, `\*?[~`) {
		return word{text: lit}
	}
	unknown := word{text: written, dynamic: true}
	var b wordBuilder
	for i := range node.Parts {
		if !b.addPart(node.Parts, i, home) {
			return unknown
		}
	}
	if !b.glob {
		return word{text: b.text.String()}
	}
	pattern := b.pattern.String()
	if strings.Contains(pattern, "**") || strings.Contains(pattern, "[:") {
		return unknown // shells differ on these
	}
	return word{text: b.text.String(), pattern: pattern}
}

// addPart adds parts[i], and reports whether its value is known.
func (b *wordBuilder) addPart(parts []syntax.WordPart, i int, home string) bool {
	switch part := parts[i].(type) {
	case *syntax.Lit:
		text := part.Value
		atStart := b.text.Len() == 0
		if atStart && strings.HasPrefix(text, "~") {
			isOwnHome := strings.HasPrefix(text, "~/") || (text == "~" && len(parts) == 1)
			if home == "" || i > 0 || !isOwnHome {
				return false
			}
			b.quoted(home)
			text = text[1:]
		} else if atStart && namesProgramInZsh(text) {
			return false
		}
		b.literal(text, false)
		return true
	case *syntax.SglQuoted:
		b.quoted(part.Value)
		return !part.Dollar
	case *syntax.DblQuoted:
		return b.addDoubleQuoted(part)
	}
	return false
}

// namesProgramInZsh recognises =name, which zsh looks up on PATH.
func namesProgramInZsh(text string) bool { return len(text) > 1 && text[0] == '=' && text[1] != '=' }

func (b *wordBuilder) addDoubleQuoted(quoted *syntax.DblQuoted) bool {
	for _, part := range quoted.Parts {
		if lit, ok := part.(*syntax.Lit); ok && !quoted.Dollar {
			b.literal(lit.Value, true)
			continue
		}
		text, known := inlineText(part)
		if !known {
			return false
		}
		b.quoted(text)
	}
	return true
}

// inlineText recognises $(cat <<'EOF' ... EOF), which is how agents write a commit message.
func inlineText(node syntax.Node) (string, bool) {
	substitution, ok := node.(*syntax.CmdSubst)
	if !ok || substitution.Backquotes || len(substitution.Stmts) != 1 || len(substitution.Stmts[0].Redirs) != 1 {
		return "", false
	}
	call, ok := substitution.Stmts[0].Cmd.(*syntax.CallExpr)
	document := substitution.Stmts[0].Redirs[0]
	isBareCat := ok && len(call.Assigns) == 0 && len(call.Args) == 1 && call.Args[0].Lit() == "cat"
	isHereDocument := document.Op == syntax.Hdoc && document.N == nil && document.Hdoc != nil
	expands := document.Word.Lit() != "" // its delimiter is not quoted
	if !isBareCat || !isHereDocument || expands {
		return "", false
	}
	// The bash of macOS reads the text as code to find the substitution's end, and expands what follows that.
	text := document.Hdoc.Lit()
	if strings.ContainsAny(text, "$`\"") && mayCloseEarly(text) {
		return "", false
	}
	return strings.TrimRight(text, "\n"), text != ""
}

// mayCloseEarly reports whether text has a closing parenthesis that may lack its pair, once quotes are heeded.
func mayCloseEarly(text string) bool {
	var open []bool // for each parenthesis since the last quote, escape or line end: whether it is between backquotes
	quoted := false
	for i, c := range text {
		switch c {
		case '\'', '"', '\\', '\n':
			open = open[:0]
		case '`':
			quoted = !quoted
		case '(':
			if !strings.HasSuffix(text[:i], `\`) {
				open = append(open, quoted)
			}
		case ')':
			if len(open) == 0 || open[len(open)-1] != quoted {
				return true
			}
			open = open[:len(open)-1]
		}
	}
	return false
}

// onlyExpandsStatus reports whether all that is unknown in a word, as written, is the number $?.
func onlyExpandsStatus(written string) bool {
	return !strings.ContainsAny(strings.ReplaceAll(written, "$?", ""), "$`(~*?[{")
}

// expandGlobs replaces each glob with the files that it names in dir, or leaves it if it names none.
func (s *Subject) expandGlobs(words []word, dir string) []word {
	if !slices.ContainsFunc(words, func(w word) bool { return w.pattern != "" }) {
		return words
	}
	var all []word
	globs := 0
	for _, w := range words {
		var found []string
		if w.pattern != "" {
			var sure bool
			globs++
			if globs <= maxGlobs {
				found, sure = s.glob(w.pattern, dir)
			}
			w.dynamic = !sure
		}
		if len(found) == 0 || w.dynamic {
			all = append(all, w)
		} else {
			all = append(all, literalWords(found)...)
		}
	}
	return all
}

// glob lists what pattern matches in dir, as a shell spells it. sure is false for a pattern that is
// malformed or matches too much.
func (s *Subject) glob(pattern, dir string) (found []string, sure bool) {
	found = []string{""}
	elements := strings.Split(pattern, "/")
	for i, element := range elements {
		slash := "/"
		if i == len(elements)-1 {
			slash = ""
		}
		var next []string
		for _, prefix := range found {
			names, wellFormed := s.matchElement(element, slash, dir, prefix)
			for _, name := range names {
				next = append(next, prefix+name+slash)
			}
			if !wellFormed || len(next) > maxMatches {
				return nil, false
			}
		}
		found = next
	}
	return found, true
}

// matchElement lists the names that one element of a glob matches, in the folder that prefix names from dir.
func (s *Subject) matchElement(element, slash, dir, prefix string) (matches []string, wellFormed bool) {
	folder := s.locateFolder(absolute(dir, prefix+"."))
	if !strings.ContainsAny(element, `*?[\`) {
		if _, err := os.Lstat(folder + separator + element + slash); err != nil {
			return nil, true
		}
		return []string{element}, true
	}
	entries, _ := os.ReadDir(folder)
	names := []string{".."} // older shells match it
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	for _, name := range names {
		matched, err := path.Match(strings.ReplaceAll(element, "[!", "[^"), name)
		if err != nil {
			return nil, false
		}
		hidden := name[0] == '.' && element[0] != '.'
		if matched && !hidden {
			matches = append(matches, name)
		}
	}
	return matches, true
}
