package spec

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// oddLines are lines that a careless parser would take for structure, or would tidy.
var oddLines = []string{
	"plain prose", "trailing spaces  ", "\ttabbed", "acentuación 漢字", "##### deep heading", "#hashtag",
	"`` inline ``` code", "| a | b |", "\nafter a blank",
	"```\n### Requirement: Fenced\n## REMOVED Requirements\n```", "~~~md\n#### Scenario: Fenced\n```\n~~~",
	"````\n```\n# not a title\n```\n````",
}

func drawBlock(t *rapid.T, name, version string) string {
	odd := func() (text string) {
		for _, l := range rapid.SliceOfN(rapid.SampledFrom(oddLines), 0, 3).Draw(t, "odd") {
			text += l + "\n"
		}
		return text
	}
	return "### Requirement: " + name + "\nIt SHALL be " + version + ".\n" + odd() +
		"#### Scenario: S\n- **WHEN** x\n" + odd()
}

// The spec is built from known parts, so the merge that is due can be written down without parsing.
func TestMergeKeepsEveryUntouchedByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ending := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending")
		draw := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
		living := draw("mark", "", byteOrderMark) + draw("preamble", "# T\n",
			"# T\n\n## Purpose\nWhy.  \n\n## Requirements\n", "```\n### Requirement: No\n```\n")
		want := living
		delta := ""
		for i := range rapid.IntRange(1, 6).Draw(t, "blocks") {
			name := fmt.Sprintf("Número %d", i)
			between := draw("between", "", "", "\n## Group\ntext\n", "### Aside\n", "\n## MODIFIED Requirements\n")
			gap := draw("gap", "", "\n", "\n\n", " \t\n")
			old := drawBlock(t, name, "old")
			living = living + between + gap + old
			want += between
			switch Operation(draw("operation", "", "", string(Modified), string(Removed), string(Renamed))) {
			case Modified:
				replacement := drawBlock(t, name, "new")
				delta = delta + "## MODIFIED Requirements\n\n" + replacement + "\n"
				want = want + gap + replacement
			case Removed:
				delta += "## REMOVED Requirements\n### Requirement: " + name + "\nReason: r\nMigration: m\n"
			case Renamed:
				delta += "## RENAMED Requirements\n- FROM: `" + name + "`\n- TO: `New " + name + "`\n"
				want += gap + strings.Replace(old, name, "New "+name, 1)
			default:
				want += gap + old
			}
		}
		for i := range rapid.IntRange(0, 2).Draw(t, "additions") {
			addition := drawBlock(t, fmt.Sprint("Added ", i), "new")
			delta = delta + "## ADDED Requirements\n" + addition
			want = want + "\n" + addition
		}
		closing := draw("closing", "", "\n\n", "\n## Notes\nno final line end")
		saved := func(text string) string { return strings.ReplaceAll(text+closing, "\n", ending) }
		delta = draw("delta mark", "", byteOrderMark) +
			strings.ReplaceAll(delta, "\n", draw("delta ending", "\n", "\r\n"))

		dialect := rapid.SampledFrom([]Dialect{Meltemi, OpenSpec}).Draw(t, "dialect")
		library := Library{dialect, map[string]*Document{"a": ParseLiving("a", "living", saved(living))}}
		got, findings := Merge(dialect, library.Specs["a"], ParseDelta("a", "delta", delta))
		if got != saved(want) || findings != nil || library.Check() != nil {
			t.Fatalf("got  %q\nwant %q\n%v %v", got, saved(want), findings, library.Check())
		}
	})
}

func FuzzDocuments(f *testing.F) {
	one := block("One", "It SHALL obey Requirement: One.", "A")
	f.Add(one, "## MODIFIED Requirements\n"+block("One", "It MUST.", "B"))
	f.Add(byteOrderMark+"# T\r\n"+one+"```",
		"## RENAMED Requirements\n- FROM: `One`\n- TO: `Two`\n## ADDED Requirements\n"+one)
	f.Add("---\ninclusion: por-patrón\nfileMatch: [{a,b}]\n---\n- [ ] 1 x (Req: a (b); c)",
		"## REMOVED Requirements\n- `### Requirement: One`\nReason: x")
	f.Add(blockBegin+" -->\n"+blockEnd, "Añadir 漢字")
	f.Fuzz(func(t *testing.T, text, change string) {
		for _, dialect := range []Dialect{Meltemi, OpenSpec} {
			requireMergeLosesNothing(t, dialect, text, change)
		}
		ticked := ParseTasks(Tick(text, func(Task) bool { return true }))
		if len(ticked) != len(ParseTasks(text)) || slices.ContainsFunc(ticked, func(task Task) bool {
			return !task.Done
		}) {
			t.Fatalf("ticking all of %q gave %v", text, ticked)
		}
		once := WithBlock(text, change)
		if WithBlock(once, change) != once || (!HasBlock(text) && !strings.HasPrefix(once, text)) {
			t.Fatalf("the block is not stable in %q", once)
		}
		if name := ChangeName(change); name == "" || len(name) > MaxChangeName ||
			strings.ContainsAny(name, `./\ `) || name[0] == '-' {
			t.Fatalf("%q is no name for a change", name)
		}
		ParseRumbo("rumbo", text)
	})
}

func requireMergeLosesNothing(t *testing.T, dialect Dialect, text, change string) {
	living := ParseLiving("a", "living", text)
	delta := ParseDelta("a", "delta", change)
	library := Library{dialect, map[string]*Document{"a": living}}
	same, _ := Merge(dialect, living, ParseDelta("a", "delta", ""))
	if same != text && strings.TrimSpace(Plain(text)) != "" {
		t.Fatalf("an empty delta changed %q to %q", text, same)
	}
	merged, findings := library.Apply([]*Document{delta})
	if findings != nil || library.Check() != nil {
		return
	}
	after := ParseLiving("a", "merged", merged["a"])
	if findings := after.Check(dialect); findings != nil {
		t.Fatalf("a valid spec and delta gave %q: %v", after.Text, findings)
	}
	for _, r := range living.Requirements {
		touched := slices.ContainsFunc(delta.Requirements, func(op Requirement) bool {
			return Key(op.Target()) == Key(r.Name)
		})
		if !touched && !strings.Contains(after.Text, r.Text) {
			t.Fatalf("lost %q from %q", r.Text, after.Text)
		}
	}
}
