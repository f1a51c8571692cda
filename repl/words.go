package repl

import (
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

// split cuts a line into words. Quotes group, and a backslash escapes a quote, a space or itself;
// nothing is expanded, so $, *, ; and the like are plain text. open is a quote that was left open.
func split(line string) (words []string, open rune) {
	var word strings.Builder
	inWord := false
	runes := []rune(line)
	for i := 0; i < len(runes); i++ {
		switch r := runes[i]; {
		case r == '\\' && i+1 < len(runes) && escapes(open, runes[i+1]):
			i++
			word.WriteRune(runes[i])
		case open != 0 && r == open:
			open = 0
		case open == 0 && (r == '"' || r == '\''):
			open = r
		case open == 0 && unicode.IsSpace(r):
			if inWord {
				words = append(words, word.String())
			}
			word.Reset()
			inWord = false
			continue
		default:
			word.WriteRune(r)
		}
		inWord = true
	}
	if inWord {
		words = append(words, word.String())
	}
	return words, open
}

func escapes(open, next rune) bool {
	switch open {
	case '\'':
		return false
	case '"':
		return next == '"' || next == '\\'
	}
	return strings.ContainsRune(`"'\ `, next)
}

// quote writes word so that split gives it back.
func quote(word string) string {
	return strings.NewReplacer(`\`, `\\`, `"`, `\"`, `'`, `\'`, ` `, `\ `).Replace(word)
}

// expandHome reads a leading ~/ in a word that names something there, and leaves any other word alone.
func expandHome(word string) string {
	home, err := os.UserHomeDir()
	if !strings.HasPrefix(word, "~/") || err != nil {
		return word
	}
	if _, err := os.Stat(filepath.Dir(home + word[1:])); err != nil {
		return word
	}
	return home + word[1:]
}
