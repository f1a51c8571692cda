package codex

import (
	"reflect"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"meltemi/internal/fault"
)

func TestVersions(t *testing.T) {
	for version, want := range map[string]string{
		"0.156.0":         "refused",
		"0.99.9":          "refused",
		"1.0.0":           "refused",
		"2.1.0":           "refused",
		"dev":             "refused",
		"":                "refused",
		oldestVersion:     "",
		verifiedVersion:   "",
		"0.177.10":        "noted",
		"0.999.0-alpha.1": "noted",
	} {
		got := ""
		if note, err := judgeVersion(version); fault.Refused.Is(err) {
			got = "refused"
		} else if note != "" {
			got = "noted"
		}
		if got != want {
			t.Errorf("%q is %q, want %q", version, got, want)
		}
	}
}

func TestUnwrap(t *testing.T) {
	for line, want := range map[string]string{
		`/bin/bash -lc ls`:                       `ls`,
		`/bin/zsh -c 'a; b'`:                     `a; b`,
		`/bin/bash -lc "echo \"it's\" \\n "'$x'`: `echo "it's" \n $x`,
		"/bin/bash -lc 'a\nb'":                   "a\nb",
	} {
		if got := unwrap(line); got != want {
			t.Errorf("%s gives %q, want %q", line, got, want)
		}
	}
	for _, line := range []string{
		`./bash -lc ls`, `/bin/python -c ls`, `/bin/bash -lc ls; rm x`, `/bin/bash -lc ls > x`, `/bin/bash -lc ls x`,
		`X=1 /bin/bash -lc ls`, `/bin/bash -lc "$(rm x)"`, `/bin/bash -lc ls &`, `/bin/bash -lc 'ls`, ``,
	} {
		if got := unwrap(line); got != line {
			t.Errorf("%s should stay whole, and gives %q", line, got)
		}
	}
}

func FuzzUnwrap(f *testing.F) {
	f.Add(`echo "it's" \$x`)
	f.Add("a\\\nb")
	f.Fuzz(func(t *testing.T, script string) {
		unwrap(script)
		simpleCommands(script)
		quoted, err := syntax.Quote(script, syntax.LangPOSIX)
		if err != nil {
			t.Skip()
		}
		if line := "/bin/sh -c " + quoted; unwrap(line) != script && unwrap(line) != line {
			t.Errorf("%s gives %q", line, unwrap(line))
		}
	})
}

func TestSimpleCommands(t *testing.T) {
	got := simpleCommands(`cd "a b" && git push $remote | tee $(rm 'x')`)
	if want := [][]string{{"cd", "a b"}, {"git", "push"}, {"tee"}, {"rm", "x"}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestSidesOfADiff(t *testing.T) {
	before, after := sides("@@ -1,2 +1,2 @@\n same\n--- old\n+++ new\n\\ No newline at end of file\n")
	if before != "same\n-- old\n" || after != "same\n++ new\n" {
		t.Errorf("got %q and %q", before, after)
	}
}

func TestAnEffortThatTheModelLacksFallsToItsDefault(t *testing.T) {
	small := model{ID: "small", DefaultEffort: "low"}
	for name := range strings.FieldsSeq("low high") {
		small.Efforts = append(small.Efforts, effort{name})
	}
	for _, c := range []struct{ model, asked, want string }{
		{"small", "high", "high"},
		{"small", "xhigh", "low"},
		{"unlisted", "xhigh", "xhigh"},
		{"unlisted", "", providerDefault},
	} {
		if got := leversFor([]model{small}, c.model, c.asked); got.Effort != c.want || got.Model != c.model {
			t.Errorf("%+v gives %+v", c, got)
		}
	}
}
