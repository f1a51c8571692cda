// Package shellword writes text so that a POSIX shell reads it back as it is.
package shellword

import "strings"

// IsPlain reports whether r means nothing to a shell.
func IsPlain(r rune) bool {
	isLetter := (r >= 'a' && r <= 'z') || (r >= 'A' && r <= 'Z')
	isDigit := r >= '0' && r <= '9'
	return isLetter || isDigit || r > 0xa0 || strings.ContainsRune("-_./:=,+@%^", r)
}

// Quote returns text as one word, in quotes only if it needs them.
func Quote(text string) string {
	if text != "" && text[0] != '=' && !strings.ContainsFunc(text, func(r rune) bool { return !IsPlain(r) }) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Join returns the command line that has the given words.
func Join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}
