package spec

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func block(name, description string, scenarios ...string) string {
	text := "### Requirement: " + name + "\n" + description + "\n"
	for _, scenario := range scenarios {
		text += "\n#### Scenario: " + scenario + "\n- **WHEN** it happens\n- **THEN** it works\n"
	}
	return text
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%v\nwant:\n%v", got, want)
	}
}

func rules(findings []Finding) string {
	var all []string
	for _, f := range findings {
		all = append(all, fmt.Sprintf("%d %s", f.Line, f.Rule))
	}
	return strings.Join(all, ", ")
}

func TestParsingKeepsContinuationsAndSkipsFences(t *testing.T) {
	text := "# Title\n\n### Requirement:  Expiry \nThe server SHALL end\n  a session.\n\n~~~\n### Requirement: " +
		"Example\n```\n~~~\n" +
		"#### Scenario: Idle\n  - **GIVEN** a session\n- **WHEN** nothing arrives\n  for 30 minutes\n- **THEN** it " +
		"ends\n\n## MODIFIED Requirements\n"
	for _, variant := range []string{text, byteOrderMark + strings.ReplaceAll(text, "\n", "\r\n")} {
		d := ParseLiving("auth", "f", variant)
		equal(t, rules(d.Check(Meltemi)), "")
		equal(t, len(d.Requirements), 1)
		r := d.Requirements[0]
		equal(t, fmt.Sprint(r.Name, "|", r.Line, "|", r.Description, "|", r.Scenarios),
			"Expiry|3|The server SHALL end a session.|[{Idle 11 [{GIVEN a session} {WHEN nothing arrives for 30 "+
				"minutes} {THEN it ends}]}]")
		equal(t, strings.Contains(r.Text, "MODIFIED"), false)
	}
}

func TestFindings(t *testing.T) {
	one := block("One", "It SHALL work.", "A", "B")
	two := block("Two", "It MUST follow Requirement: One closely.", "C")
	removal := func(name string) string {
		return "## REMOVED Requirements\n### Requirement: " + name + "\n**Reason:** old\n- Migration: none\n"
	}
	rename := func(from, to string) string {
		return "## RENAMED Requirements\n- FROM: `### Requirement: " + from + "`\n- **TO**: " + to + "\n"
	}
	const added, modified = "## ADDED Requirements\n", "## MODIFIED Requirements\n"
	for _, c := range []struct{ name, delta, meltemi, openSpec string }{
		{"valid", added + block("New", "系统SHALL工作", "N") + removal("Two"), "", ""},
		{"no verb", added + block("New", "MARSHALL shall", "N"), "2 requirement-without-normative-verb", "="},
		{"no scenario", added + block("New", "It SHALL."), "2 requirement-without-scenario", "="},
		{
			"no marker", added + block("New", "It SHALL.") + "#### Scenario: N\n- **AND** x\n",
			"4 scenario-without-ears-marker", "",
		},
		{
			"unknown header", "## CHANGED Requirements\n" + block("New", "It SHALL.", "N"),
			"1 unknown-delta-header, 2 requirement-outside-section", "=",
		},
		{"wrong level", added + block("New", "It SHALL.", "N") + "### Scenario: lost\n", "8 malformed-heading", "="},
		{"empty", "just prose\n", "0 empty-delta", "="},
		{"open fence", added + block("New", "It SHALL.", "N") + "```\n", "8 unclosed-code-fence", "="},
		{"added twice", added + block("One", "It SHALL differ.", "A"), "2 added-requirement-exists", "="},
		{"already added", added + one, "2 added-requirement-exists", ""},
		{"near duplicate", added + block("ONE", "It SHALL.", "N"), "2 duplicate-requirement-name", "="},
		{"modified missing", modified + block("Nine", "It SHALL.", "N"), "2 modified-requirement-missing", "="},
		{"no-op", modified + one, "2 modified-no-op", ""},
		{"drops scenario", modified + block("One", "It SHALL change.", "A"), "", "2 modified-drops-scenario"},
		{"removed missing", removal("Nine"), "2 removed-requirement-missing", ""},
		{"removal misspelt", removal("two"), "2 removed-requirement-missing", "="},
		{
			"stray CR", added + block("New", "It SHALL.", "N") + "text\r### Requirement: Lost\n",
			"8 mixed-line-endings", "=",
		},
		{
			"no reason", "## REMOVED Requirements\n### Requirement: Two\n**Reason**:\n**Migration**: none\n",
			"2 removed-without-reason-or-migration", "=",
		},
		{"rename onto", rename("Two", "One"), "2 renamed-to-exists", "="},
		{"already renamed", rename("Nine", "One"), "2 renamed-to-exists", ""},
		{"rename missing", rename("Nine", "Ten"), "2 renamed-from-missing", "="},
		{"half a rename", "## RENAMED Requirements\n- FROM: One\n", "2 malformed-rename", "="},
		{
			"order", modified + block("Dos", "It SHALL.", "C") + rename("Two", "Dos"),
			"2 modified-requirement-missing", "",
		},
		{"twice", removal("Two") + added + block("Two", "It SHALL.", "C"), "", "6 requirement-in-several-sections"},
		{
			"dangling", added + block("New", "It SHALL obey Requirement: Nine, always.", "N"),
			"2 dangling-reference", "=",
		},
		{"reference to living", added + block("New", "It SHALL obey «Requirement: Two».", "N"), "", ""},
		{"breaks a reference", removal("One"), "2 dangling-reference", "="},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.openSpec == "=" {
				c.openSpec = c.meltemi
			}
			for dialect, want := range map[Dialect]string{Meltemi: c.meltemi, OpenSpec: c.openSpec} {
				library := Library{dialect, map[string]*Document{"auth": ParseLiving("auth", "living", one+"\n"+two)}}
				_, findings := library.Apply([]*Document{ParseDelta("auth", "delta", c.delta)})
				equal(t, rules(findings), want)
			}
		})
	}
}

func TestCapabilityNames(t *testing.T) {
	equal(t, rules(ParseLiving("Auth_x", "f", "").Check(Meltemi)), "0 non-kebab-capability")
	equal(t, rules(ParseLiving("a/b-c", "f", "").Check(Meltemi)), "0 non-kebab-capability")
	equal(t, rules(ParseLiving("a/b-c", "f", "").Check(OpenSpec)), "")
}

func TestNewCapabilityGetsAPreambleAndNoSectionHeadings(t *testing.T) {
	one := block("One", "It SHALL work.", "A")
	text, findings := Merge(Meltemi, nil,
		ParseDelta("auth", "f", "## Purpose\nSigning in.\n## ADDED Requirements\n"+one+"\n## MODIFIED Requirements\n"))
	equal(t, rules(findings), "")
	equal(t, text, "# auth Specification\n\n## Purpose\n\nSigning in.\n\n## Requirements\n\n"+one)
}

func TestAdditionsGoBeforeClosingSections(t *testing.T) {
	one := block("One", "It SHALL work.", "A")
	text, _ := Merge(Meltemi, ParseLiving("a", "f", "## Requirements\n\n## Notes\nkept"),
		ParseDelta("a", "f", "## ADDED Requirements\n"+one))
	equal(t, text, "## Requirements\n\n"+one+"\n## Notes\nkept")
}

func TestAccentsMatchHoweverTheyAreEncoded(t *testing.T) {
	living := ParseLiving("a", "f", block("Sesio\u0301n", "It SHALL.", "A"))
	text, findings := Merge(Meltemi, living,
		ParseDelta("a", "f", "## RENAMED Requirements\n- FROM: `Sesión`\n- TO: `Acceso`\n"))
	equal(t, rules(findings), "")
	equal(t, text, block("Acceso", "It SHALL.", "A"))
}

func TestTasks(t *testing.T) {
	text := byteOrderMark +
		"- [ ] 1.1 Add it _(Req: Session expiry (idle); auth/Two\r\n  words)_\r\n  more\r\n\r\nprose\r\n" +
		"```\r\n- [ ] 9 example\r\n```\r\n- [a](link) no\r\n    - [X] 1.2 Done\r\n- [✗] 1.2 Again"
	tasks := ParseTasks(text)
	equal(t, len(tasks), 3)
	equal(t, fmt.Sprintf("%s|%s|%q", tasks[0].ID, tasks[0].Title, tasks[0].Links),
		`1.1|Add it|["Session expiry (idle)" "auth/Two words"]`)
	equal(t, strings.HasSuffix(tasks[0].Text, "more"), true)
	equal(t, fmt.Sprint(tasks[1].Done, tasks[2].Done, tasks[2].Repeat), "true false 1")
	equal(t, Tick(text, func(task Task) bool { return task.ID == "1.2" }), strings.Replace(text, "✗", "x", 1))

	refs := []Ref{
		{"auth", "Session expiry (idle)"},
		{"auth", "Two words"},
		{"ui", "Two words"},
		{"ui", "Caducidad de sesión"},
	}
	finder := NewFinder(refs)
	for name, want := range map[string][]Ref{
		"session exp":    refs[:1],
		"auth/Two words": refs[1:2],
		"two words":      refs[1:3],
		"sesion":         refs[3:],
		"piry":           nil,
	} {
		equal(t, slices.Equal(finder.Find(name), want), true)
	}
	equal(t, CommitMessage("c", tasks[0], []Ref{refs[3], refs[3]}),
		"Add it\n\n(c 1.1)\n\nMeltemi-Task: c/1.1\nMeltemi-Req: ui/caducidad-de-sesion\n")
}

func TestATaskWithoutANumberKeepsItsFirstWord(t *testing.T) {
	tasks := ParseTasks("- [ ] Remove the old API\n- [ ] **2.1** Test it\n")
	equal(t, fmt.Sprintf("%s|%s|%s", tasks[0].ID, tasks[0].Title, tasks[0].Text),
		"Remove|Remove the old API|Remove the old API")
	equal(t, tasks[1].ID+"|"+tasks[1].Title, "2.1|Test it")
}

func TestANumberedCheckboxIsATask(t *testing.T) {
	const text = "1. [x] Plan\n 12) [ ] Use IPv6\n3.[ ] no\n"
	tasks := ParseTasks(text)
	equal(t, fmt.Sprintf("%d|%s|%s", len(tasks), tasks[1].ID, tasks[1].Title), "2|12|Use IPv6")
	equal(t, Tick(text, func(Task) bool { return true }), strings.Replace(text, "[ ]", "[x]", 1))
}

func TestTicksFollowTheirTasksThroughAnEditedPlan(t *testing.T) {
	const before = "- [x] 1 Think\n- [ ] 2 Build\n- [ ] 3 Test\n- [ ] 4 Ship\n- [ ] 5 Test\n"
	after := strings.Replace(before, "[ ]", "[x]", 3)
	for edited, want := range map[string]string{
		before:                             after,
		"- [ ] 1 Think\n":                  "- [ ] 1 Think\n",
		"- [ ] 2 Prepare\n- [ ] 3 Build\n": "- [ ] 2 Prepare\n- [x] 3 Build\n",
		"- [ ] 4 Do something else\n":      "- [ ] 4 Do something else\n",
		"- [ ] 5 Test\n":                   "- [ ] 5 Test\n",
	} {
		equal(t, MergeTicks(edited, before, after), want)
	}
}

func TestNoBreakSpacesHideNothing(t *testing.T) {
	equal(t, Tick("-\u00a0[\u00a0]\u00a01.1\u00a0Do it", func(task Task) bool {
		return task.ID == "1.1"
	}), "-\u00a0[x]\u00a01.1\u00a0Do it")
	equal(t, len(ParseLiving("a", "f", "###\u00a0Requirement:\u00a0One\n").Index()["One"].Text) > 0, true)
}

func TestChangeNames(t *testing.T) {
	for idea, want := range map[string]string{
		"Add dark mode!\nwith details": "add-dark-mode",
		"Añadir búsqueda, größer":      "anadir-busqueda-grosser",
		"Добавь тёмный режим":          "добавь-тёмный-режим",
		"ダークモードを追加":                    "ダークモードを追加",
		"../../etc/passwd":             "etc-passwd",
		"Archive":                      "archive-change",
		"🎉":                            "change-" + Digest("🎉")[:6],
		strings.Repeat("seven77 ", 20): strings.Repeat("seven77-", 6) + "seven77",
		strings.Repeat("é漢", 40):       strings.Repeat("e漢", 15),
	} {
		equal(t, ChangeName(idea), want)
	}
}

func TestRumbo(t *testing.T) {
	r, findings := ParseRumbo("f",
		byteOrderMark+
			"---\r\ninclusion: \"por-patro\u0301n\"\r\nfileMatch: ['src/*.{go,rs}', docs/**]\r\n---\r\nBody\r\n")
	equal(t, fmt.Sprint(r.Inclusion, r.FileMatch, r.Body, findings),
		fmt.Sprint(ByPattern, []string{"src/*.{go,rs}", "docs/**"}, "Body\n", []Finding{}))
	for text, want := range map[string]string{
		"Body":                            "1 missing-front-matter",
		"---\ninclusion: siempre\n":       "1 missing-front-matter",
		"---\n\ninclusion: always\n---\n": "3 missing-front-matter",
		"---\ninclusion: por-patrón\nfileMatch: []\n---\n": "2 on-match-without-file-match",
		"---\ninclusion: manual\n---":                      "",
	} {
		_, findings := ParseRumbo("f", text)
		equal(t, rules(findings), want)
	}
}

func TestManagedBlock(t *testing.T) {
	const written = "<!-- meltemi:context:begin " +
		"sha256=2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824 -->\nhello\n<!-- " +
		"meltemi:context:end -->\n"
	equal(t, WithBlock("mine", "hello"), "mine\n\n"+written)
	equal(t, WithBlock("a\n"+strings.Replace(written, "hello", "edited", 1)+"b", "hello"), "a\n"+written+"b")
	for _, own := range []string{
		blockBegin + " -->\nmine\n", "```\n" + blockBegin + " sha256=... -->\n" + blockEnd + "\n```\n", "```\nopen\n",
	} {
		equal(t, WithBlock(WithBlock(own, "```go\nold\n```\n"+blockEnd), "hello"), own+"\n"+written)
	}
}
