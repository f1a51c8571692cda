// Package redact keeps known secrets out of text that is stored or shown.
package redact

import (
	"cmp"
	"slices"
	"strings"
)

// Mark stands in the place of a secret.
const Mark = "[redacted]"

// Secrets are values to hide, the longest first, so that one which holds another is hidden whole.
type Secrets []string

// New returns the values as Secrets. It leaves out those that would match ordinary text: short ones, and plain
// words such as the "postgres" of a development database.
func New(values ...string) Secrets {
	secrets := slices.DeleteFunc(slices.Clone(values), func(value string) bool {
		isPlainWord := len(value) <= 10 && strings.Trim(value, "abcdefghijklmnopqrstuvwxyz") == ""
		return len(value) < 8 || isPlainWord
	})
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(secrets)
}

// Hide replaces each secret in text with Mark.
func (s Secrets) Hide(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, Mark)
	}
	return text
}
