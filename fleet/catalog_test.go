package fleet

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestCatalogEntriesAreComplete(t *testing.T) {
	for _, e := range Catalog() {
		if e.Name == "" || e.Level < LevelNative || e.Level > LevelArtifacts ||
			(e.ID != Demo && (e.Install == "" || len(e.Command) == 0)) {
			t.Errorf("%s lacks a name, level, command or install command", e.ID)
		}
		for _, path := range slices.Concat(e.Candidates, e.State) {
			if !strings.HasPrefix(strings.Replace(path, "{context}", e.Context.Default+"/", 1), "~/") {
				t.Errorf("%s: %s is not under the home folder", e.ID, path)
			}
		}
		for _, path := range slices.Concat(e.Gate.Bypass, e.Gate.MayBypass, e.Gate.Unasked) {
			if !slices.ContainsFunc(e.Gate.Settings, func(s string) bool {
				return strings.HasPrefix(path+"/", s+"/")
			}) {
				t.Errorf("%s: trust would not cover %s", e.ID, path)
			}
		}
	}
}

// documentedRows returns, for each page of the manual, the text that it must hold about the catalog.
func documentedRows() map[string][]string {
	code := func(words ...string) string {
		if strings.Join(words, "") == "" {
			return "none"
		}
		return "`" + strings.ReplaceAll(strings.Join(words, "`, `"), "|", `\|`) + "`"
	}
	want := map[string][]string{}
	for _, e := range Catalog() {
		if e.ID == Demo {
			continue
		}
		want["agents.md"] = append(want["agents.md"],
			fmt.Sprintf("| `%s` | `%s` | %s | %d | `%s` | %s |",
				e.ID, e.Alias, e.Name, e.Level, e.Command[0], cmp.Or(e.Measured, "not measured")),
			fmt.Sprintf("| `%s` | %s | %s | %s |", e.ID, code(e.Install), code(e.Login), code(e.Context.Variable)))
		if e.Level == LevelNative {
			want["agents.md"] = append(want["agents.md"], code(strings.Join(e.Command, " ")))
		}
		if e.Legal != "" {
			want["agents.md"] = append(want["agents.md"],
				fmt.Sprintf("| `%s` | %s | %s |", e.ID, code(e.Levers...), e.Legal))
		}
		if len(e.Gate.Bypass) > 0 {
			want["agents.md"] = append(want["agents.md"], fmt.Sprintf("| `%s` | %s", e.ID, code(e.Gate.Bypass...)))
		}
		if e.Provider.API != "" {
			want["local-models.md"] = append(want["local-models.md"],
				fmt.Sprintf("| `%s` | %s |", e.ID, e.Provider.API))
		}
	}
	return want
}

func TestDocsAgreeWithTheCatalog(t *testing.T) {
	for page, lines := range documentedRows() {
		text, err := os.ReadFile("../docs/" + page)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range lines {
			if !strings.Contains(string(text), line) {
				t.Errorf("docs/%s lacks: %s", page, line)
			}
		}
	}
}
