package machine

import (
	"strings"
	"testing"
	"unicode"
)

func FuzzParseModels(f *testing.F) {
	f.Add("Available models:\r\n\x1b[1ma/one\x1b[0m\ntwo - The Second (current)\n - Third [three]\nDone.\n")
	f.Fuzz(func(t *testing.T, output string) {
		for _, model := range parseModels(output) {
			if model.Value == "" || strings.ContainsFunc(model.Value, unicode.IsSpace) {
				t.Errorf("%q is no id", model.Value)
			}
		}
	})
}
