package view

import (
	"regexp"
	"strings"
	"testing"

	"meltemi/internal/prose"
)

func render(pieces ...string) (out Styled) {
	m := Markdown{Width: 30}
	for _, piece := range pieces {
		out += m.Write(piece)
	}
	return out + m.Finish()
}

func TestMarkdown(t *testing.T) {
	for source, want := range map[string]string{
		"# Title\n- **a** `b` [c](d)":                 "Title\n• a b c (d)\n",
		"Vec<T> <b>x</b> &amp; `__init__` __init__":   "Vec<T> <b>x</b> &amp; __init__\n__init__\n",
		"```go\n# *not* styled\n```":                  "```go\n# *not* styled\n```\n",
		"| a | b |\n|-|-|\n| 日本 | c |":                "a     b\n日本  c\n",
		"- run it with the option --force-with-lease": "• run it with the option\n  --force-with-lease\n",
	} {
		if got := render(strings.SplitAfter(source, " ")...).Plain(); got != want {
			t.Errorf("%q gave %q", source, got)
		}
	}
}

func TestATableFitsItsTerminal(t *testing.T) {
	var out strings.Builder
	(&Stream{To: &out, Width: 24}).Table([]string{"A", "EMPTY", "B"},
		[][]any{{"x", "", strings.Repeat("long ", 9)}, {Red("yy"), "", "z\nw"}})
	if want := "A   B\nx   long long long long…\nyy  z …\n"; out.String() != want {
		t.Errorf("got\n%s", out.String())
	}
}

func FuzzOnlyOurOwnStylesReachTheTerminal(f *testing.F) {
	f.Add("**a\x1b]0;x\a**\r`\x9b2J`\n|\x1b[H|\n```diff\n+\u009b\u202e")
	styles := regexp.MustCompile(`\x1b\[[0-9;]*m`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, out := range []Styled{render(text), Patch(text), Sprintf("%s", text)} {
			if strings.ContainsFunc(styles.ReplaceAllString(string(out), ""), func(r rune) bool {
				return prose.Hazardous(r) && r != '\ufffd'
			}) {
				t.Errorf("%q gave %q", text, out)
			}
		}
	})
}

func TestAWideTableFoldsAndStarsInCodeStay(t *testing.T) {
	m := Markdown{Width: 30}
	got := (m.Write("| name | what |\n|-|-|\n| a | one two three four five six seven eight |\nsrc/*/test/*/x, 2*3*4 "+
		"and *this*\n") + m.Finish()).Plain()
	want := "name  what\na     one two three four five\n      six seven eight\nsrc/*/test/*/x, 2*3*4 and this\n"
	if got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestAnEditOfFragmentsHasNoWarningAboutLineEnds(t *testing.T) {
	if got := Hunks(new("a"), "b"); got != "@@ -1,1 +1,1 @@\n-a\n+b\n" {
		t.Errorf("got %q", got)
	}
}
