package spec

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

const (
	markerStem = "<!-- meltemi:context:"
	blockBegin = markerStem + "begin"
	blockEnd   = markerStem + "end -->"
)

// findBlock locates the managed block: the first end marker, and the nearest begin marker before
// it, so that a stray begin marker never claims the text after it. Markers in a code fence are an
// example, unless their hash shows that they were written there, after a fence that was left open.
func findBlock(text string) (start, end int, found bool) {
	var begin line
	for l := range lines(text) {
		switch {
		case strings.HasPrefix(l.text, blockBegin):
			begin = l
		case strings.TrimSpace(l.text) != blockEnd || begin.number == 0:
		case !begin.fenced ||
			begin.text == beginMarker(strings.TrimSuffix(withEnding(text[begin.end:l.start], "\n"), "\n")):
			return begin.start, l.end, true
		default:
			begin = line{}
		}
	}
	return 0, 0, false
}

func beginMarker(content string) string {
	return fmt.Sprintf("%s sha256=%x -->", blockBegin, sha256.Sum256([]byte(content)))
}

// HasBlock reports whether text holds a managed block.
func HasBlock(text string) bool {
	_, _, found := findBlock(text)
	return found
}

// WithBlock returns text with content as its managed block, replacing the one that is there or else
// following a blank line. Every byte outside the block stays.
func WithBlock(text, content string) string {
	content = strings.TrimRight(strings.ReplaceAll(withEnding(content, "\n"), markerStem, "<!-- meltemi: context:"),
		"\n")
	content = closeFence(content)
	ending := lineEnding(text)
	block := withEnding(beginMarker(content)+"\n"+content+"\n"+blockEnd, ending)
	if start, end, found := findBlock(text); found {
		return text[:start] + block + text[end:]
	}
	switch plain := Plain(text); {
	case plain == "" || strings.HasSuffix(plain, "\n\n"):
	case strings.HasSuffix(plain, "\n"):
		text += ending
	default:
		text += ending + ending
	}
	return text + block
}

// closeFence ends a code fence that content leaves open, which would hide what follows the block.
func closeFence(content string) string {
	var closing string
	for l := range lines(content) {
		switch l.openFence {
		case 0:
			closing = ""
		case l.number:
			marks, _ := fenceMarks(l.text, true)
			closing = "\n" + marks
		}
	}
	return content + closing
}
