package spec

import (
	"strings"

	"meltemi/internal/frontmatter"
)

// When a direction document is put before an agent. The Spanish words are the format's.
const (
	Always    = "siempre"
	ByPattern = "por-patrón"
	Manual    = "manual"
)

// Rumbo is a direction document.
type Rumbo struct {
	File      string
	Inclusion string // empty if the front matter is missing or wrong
	FileMatch []string
	Body      string
}

// ParseRumbo reads a direction document and checks its front matter.
func ParseRumbo(file, text string) (Rumbo, []Finding) {
	header, body := frontmatter.Split(text)
	r := Rumbo{File: file, Body: Plain(body), FileMatch: globs(header["fileMatch"].Written())}
	inclusion := Key(header["inclusion"].Text())
	inclusionLine := max(1, header["inclusion"].Line)
	switch {
	case header == nil:
		return r, []Finding{
			Found(file, 1, "missing-front-matter",
				"the file must open with an `inclusion:` line between two `---` lines"),
		}
	case inclusion != Always && inclusion != ByPattern && inclusion != Manual:
		return r, []Finding{
			Found(file, inclusionLine, "missing-front-matter", "inclusion must be %s, %s or %s",
				Always, ByPattern, Manual),
		}
	}
	r.Inclusion = inclusion
	if inclusion == ByPattern && r.FileMatch == nil {
		return r, []Finding{
			Found(file, inclusionLine, "on-match-without-file-match", "%s needs a `fileMatch: [glob, ...]` line",
				ByPattern),
		}
	}
	return r, nil
}

func unquote(value string) string { return strings.Trim(strings.TrimSpace(value), `"'`) }

// globs splits a one-line list at the commas that are not inside a glob's braces.
func globs(list string) (patterns []string) {
	list = strings.TrimSpace(list)
	if strings.HasPrefix(list, "[") {
		list = strings.TrimSuffix(list[1:], "]")
	}
	depth := 0
	start := 0
	for i, r := range list + "," {
		switch {
		case r == '{':
			depth++
		case r == '}':
			depth--
		case r == ',' && (depth <= 0 || i == len(list)):
			if pattern := unquote(list[start:i]); pattern != "" {
				patterns = append(patterns, pattern)
			}
			start = i + 1
		}
	}
	return patterns
}
