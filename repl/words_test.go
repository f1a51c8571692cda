package repl

import (
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestSplitExpandsNothing(t *testing.T) {
	for line, want := range map[string][]string{
		`a  "b c"'d' e\ f`:            {"a", "b cd", "e f"},
		`"it's \"$HOME\" *; a\nb" ""`: {`it's "$HOME" *; a\nb`, ""},
		`C:\dir\file 'a\'`:            {`C:\dir\file`, `a\`},
	} {
		if got, open := split(line); !slices.Equal(got, want) || open != 0 {
			t.Errorf("%s gave %q", line, got)
		}
	}
}

func FuzzQuoteSurvivesSplit(f *testing.F) {
	f.Add(`a "b\' é`)
	f.Fuzz(func(t *testing.T, word string) {
		got, open := split(quote(word))
		if word == "" || !utf8.ValidString(word) || strings.ContainsFunc(word, func(r rune) bool {
			return unicode.IsSpace(r) && r != ' '
		}) {
			return
		}
		if !slices.Equal(got, []string{word}) || open != 0 {
			t.Errorf("%q gave %q", word, got)
		}
	})
}
