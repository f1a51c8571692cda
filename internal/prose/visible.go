package prose

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Visible spells out the characters that could act on a terminal or reorder a line. Tabs and line ends stay.
func Visible(text string) string {
	if !strings.ContainsFunc(text, Hazardous) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		switch {
		case !Hazardous(r) || r == utf8.RuneError:
			b.WriteRune(r)
		case r < ' ':
			b.WriteRune('␀' + r)
		default:
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return b.String()
}

// Hazardous reports whether Visible would spell r out.
func Hazardous(r rune) bool {
	if r < 0x7f {
		return r < ' ' && r != '\n' && r != '\t'
	}
	return r <= 0x9f || r == utf8.RuneError || unicode.Is(unicode.Bidi_Control, r)
}
