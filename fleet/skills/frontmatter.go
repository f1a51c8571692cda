package skills

import (
	"strings"

	"meltemi/internal/frontmatter"
)

// frontMatter is the part of a SKILL.md's header that is shown. Each value is one line.
type frontMatter struct{ Name, Description string }

func splitFrontMatter(text string) (front frontMatter, body string) {
	header, body := frontmatter.Split(text)
	return frontMatter{Name: header["name"].Text(), Description: header["description"].Text()}, body
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
