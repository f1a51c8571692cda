package fleet

import (
	"cmp"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"meltemi/internal/userfile"
)

// The catalog is read an entry at a time, by its layout. That must come to the same as reading it whole.
func TestCatalogReadsTheSameInPiecesAsWhole(t *testing.T) {
	var whole struct {
		Agents []Entry `toml:"agent"`
	}
	if err := userfile.DecodeTOML("catalog.toml", catalogText, &whole); err != nil {
		t.Fatal(err)
	}
	var settings []string
	for _, want := range whole.Agents {
		want.Source = SourceCatalog
		settings = append(settings, want.Gate.Settings...)
		for _, name := range []string{want.ID, want.Alias} {
			if l, ok := listed(name); !ok || !reflect.DeepEqual(l.entry(), want) {
				t.Errorf("%s does not lead to %s", name, want.ID)
			}
		}
	}
	slices.Sort(settings)
	if !slices.Equal(ProjectSettings(), slices.Compact(settings)) {
		t.Errorf("ProjectSettings is %v", ProjectSettings())
	}
}

func TestCatalogEntriesAreComplete(t *testing.T) {
	for _, e := range Catalog() {
		if e.Name == "" || e.Level < LevelNative || e.Level > LevelArtifacts ||
			(e.ID != Demo && (e.Install == "" || len(e.Command) == 0)) {
			t.Errorf("%s lacks a name, level, command or install command", e.ID)
		}
		for _, path := range slices.Concat(e.Candidates, e.State) {
			if !strings.HasPrefix(path, "~/") {
				t.Errorf("%s: %s is not under the home folder", e.ID, path)
			}
		}
		for _, path := range slices.Concat(e.Gate.Bypass, e.Gate.BypassKeys.Files, e.Gate.Unasked) {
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

// BenchmarkCatalogLookup is what a new process pays to find one agent: the largest.
func BenchmarkCatalogLookup(b *testing.B) {
	for b.Loop() {
		all := indexCatalog()
		all[slices.IndexFunc(all, func(l listing) bool { return l.id == "opencode" })].entry()
	}
}
