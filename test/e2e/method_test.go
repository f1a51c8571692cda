//go:build unix

package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"meltemi/test/harness"
)

func requirementBlock(name, description string) string {
	return "### Requirement: " + name + "\nIt SHALL " + description + ".\n\n#### Scenario: " + name +
		" works\n- **WHEN** asked\n"
}

// turnAgent is an ACP agent that asks for nothing: on turn N it saves the prompt and runs ../turn-N.sh.
const turnAgent = `#!/bin/sh
turn=0
while IFS= read -r line; do
  id=$(printf '%s' "$line" | sed -n 's/^[^[]*"id":\([0-9][0-9]*\).*/\1/p')
  case $line in
    *'"method":"initialize"'*) result='{"protocolVersion":1}' ;;
    *'"method":"session/new"'*) result='{"sessionId":"s"}' ;;
    *'"method":"session/prompt"'*)
      turn=$((turn + 1))
      printf '%s' "$line" > "$HOME/../prompt-$turn"
      sh "$HOME/../turn-$turn.sh" >&2
      result='{"stopReason":"end_turn"}' ;;
    *) result='{}' ;;
  esac
  [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done
`

func boxWithTurnAgent(t *testing.T, turns ...string) *harness.Box {
	b := harness.New(t)
	b.Write("../bin/turns", turnAgent)
	b.Write("../config/config.toml", "[[fleet.custom]]\nid = \"turns\"\ncommand = [\"turns\"]\n")
	for i, turn := range turns {
		b.Write(fmt.Sprintf("../turn-%d.sh", i+1), turn)
	}
	return b
}

func TestMethodDraftGoesBackWithItsFindings(t *testing.T) {
	t.Parallel()
	write := func(description string) string {
		return "cd .meltemi/changes/*/ && mkdir -p specs/a && echo Why > proposal.md && cat > specs/a/spec.md " +
			"<<'END'\n## ADDED Requirements\n" +
			strings.Replace(requirementBlock("One", "work"), "SHALL", description, 1) + "END\n"
	}
	b := boxWithTurnAgent(t, write("should"), write("SHALL"))
	b.Write(".meltemi/constitution.md", "Be kind.")
	b.Run("propose", "-a", "turns", "Добавь поиск", "--json").Exits(0).Says(`"change":"добавь-поиск"`, `"attempts":2`)
	for file, want := range map[string]string{
		"../prompt-1": "(?s)Be kind.*Добавь поиск",
		"../prompt-2": `spec.md:2 \[requirement-without-normative-verb\]`,
	} {
		if !regexp.MustCompile(want).MatchString(b.Read(file)) {
			t.Errorf("want %s in %s", want, b.Read(file))
		}
	}

	b = boxWithTurnAgent(t, write("should"), "", "", write("SHALL"))
	b.Run("propose", "-a", "turns", "stubborn").Exits(1).Says("still has 1 finding after 3 turns", "plan stubborn")
}

func TestMethodNoticesWritesThatWereNeverAskedFor(t *testing.T) {
	t.Parallel()
	b := boxWithTurnAgent(t, "echo spoiled >> src/main.go")
	b.Write("src/main.go", "package main\n")
	b.Run("explore", "-a", "turns", "why?").Exits(1).Says("src/main.go")
	b.Repository()
	b.Run("explore", "-a", "turns", "why?").Exits(1).Says("src/main.go")

	b.Write("../turn-1.sh", "")
	b.Start(b.Command("sh", "-c", "meltemi explore -a demo 'why? ;; @say because' > notes.txt 2> log.txt"))().Exits(0)
}

// An agent that cannot resume its conversation can still carry on with the tasks.
func TestMethodImplementGoesOnWithAnotherAgent(t *testing.T) {
	t.Parallel()
	b := boxWithTurnAgent(t, "echo 1 > one; git add one; git commit -qm mine", "echo half > two; kill $PPID")
	b.Write(".meltemi/changes/c/tasks.md", "- [ ] 1 First\n- [ ] 2 Second\n  @write two whole\n")
	b.Repository()
	b.Run("implement", "c", "-a", "turns").Exits(1)
	b.Write("../turn-1.sh", "kill $PPID")
	b.Run("implement", "c").Exits(1)
	b.Run("implement", "c", "-a", "demo").Exits(0)
	b.Run("land", "c", "--yes").Exits(0)
	if got := b.Read("one") + b.Read("two") + b.Git("log", "--format=%s"); got != "1\nwhole\nSecond\nFirst\nstart" {
		t.Errorf("got %q", got)
	}
}

func TestMethodCancelledTaskIsNotTicked(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.Write(".meltemi/changes/c/tasks.md", "- [ ] 1 Slow\n  @write half done\n  @sleep 1h\n")
	b.Repository()
	wait := b.Start(b.Command("meltemi", "implement", "c", "-a", "demo"))
	b.Eventually("the write", func() bool { return strings.Contains(b.Run("diff", "c").Stdout, "half") })
	b.Run("implement", "c", "-a", "demo").Exits(3).Says("right now")
	b.Run("cancel", "c").Exits(0)
	wait().Exits(130)
	b.Run("implement", "c", "--dry-run").Exits(0).Says("pending")
	if log := b.Git("log", "--all", "--grep", "Meltemi-Task"); log != "" {
		t.Errorf("a cancelled task was committed:\n%s", log)
	}
}

func TestMethodDispatchRacesOneTaskAndTicksNothing(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.Write(".meltemi/changes/c/tasks.md", "- [ ] 1 First\n  @write one 1\n- [ ] 2 Second\n  @write two 2\n")
	b.Repository()
	b.Run("dispatch", "--change", "c", "--task", "3", "--agent", "demo").Exits(1).Says(`no task "3"`)
	var raced []struct {
		Name string `json:"name"`
	}
	b.Run("dispatch", "--change", "c", "--task", "2", "--agent", "demo,demo", "--json").Exits(0).JSON(&raced)
	b.Run("land", raced[1].Name, "--yes").Exits(0)
	if b.Exists("one") || !b.Exists("two") || strings.Contains(b.Read(".meltemi/changes/c/tasks.md"), "[x]") {
		t.Error("only the second task should have landed, unticked")
	}
	if message := b.Git("log", "-1", "--format=%B"); !strings.Contains(message, "Meltemi-Task: c/2") {
		t.Errorf("no trailer in %q", message)
	}
}

func TestMethodReviewInTheShell(t *testing.T) {
	t.Parallel()
	const delta = ".meltemi/changes/c/specs/a/spec.md"
	text := func(second string) string {
		return "## ADDED Requirements\n" + requirementBlock("One", "work") + requirementBlock("Two", second) +
			requirementBlock("Zero", "go")
	}
	b := boxWithTurnAgent(t, "cat > "+delta+" <<'END'\n"+text("be quick")+"END\n")
	b.Write(".meltemi/changes/c/proposal.md", "Why")
	b.Write(delta, text("be slow"))
	term := b.Terminal("shell")
	term.Await("meltemi>")
	term.Enter("review c -a turns")
	for _, step := range [][2]string{
		{`(?s)1/3 ADDED One.*\[q\]uit:`, "a"},
		{`(?s)2/3 ADDED Two.*be slow.*\[q\]uit:`, "c"},
		{`comment: +\(or /VERB`, "make it quick"},
		{`(?s)3/3 ADDED Zero.*\[q\]uit:`, "r"},
		{`Send 1 comment`, "y"},
		{`(?s)SHALL be quick.*\[q\]uit:`, "a"},
	} {
		term.Await(step[0])
		term.Enter(step[1])
	}
	term.Await(`1 +approved.*\n2 +approved.*\n3 +rejected`)
	if prompt := b.Read("../prompt-1"); !strings.Contains(prompt, "make it quick") {
		t.Errorf("the comment did not reach the agent: %s", prompt)
	}
}

// savings are the ways in which editors save the same text.
var savings = map[string]func(string) string{
	"clean": func(text string) string { return text },
	"crlf":  func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
	"bom":   func(text string) string { return "\ufeff" + text },
	"cr":    func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
	"utf16": func(text string) string {
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text,
			"\n", "\r\n"))
		return wide
	},
}

func TestMethodFilesBehaveTheSameHoweverTheyAreSaved(t *testing.T) {
	for name, saved := range savings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := harness.New(t)
			kept := "\n" + requirementBlock("Größe", "stay")
			tasks := "- [ ] 1 Añadir _(Req: sesion)_\n  @write made 1\n"
			b.Write(".meltemi/specs/a/spec.md", saved(requirementBlock("Sesión", "end")+kept))
			b.Write(".meltemi/rumbo/tech.md", saved("---\ninclusion: por-patrón\nfileMatch: [*.go]\n---\n"))
			b.Write(".meltemi/changes/añadir/specs/a/spec.md",
				saved("## MODIFIED Requirements\n"+requirementBlock("Sesión", "last")))
			b.Write(".meltemi/changes/añadir/tasks.md", saved(tasks))
			b.Write("tests/prueba.ps1", saved("# Scenario: Sesio\u0301n works\n"))
			b.Write("AGENTS.md", saved("Mío\n"))
			b.Repository()
			for _, line := range []string{
				"validate --all", "implement añadir -a demo", "verify añadir", "land añadir --yes", "archive añadir",
				"project", "project --dry-run",
			} {
				b.Run(strings.Fields(line)...).Exits(0)
			}
			got := b.Read(".meltemi/specs/a/spec.md")
			want := saved(requirementBlock("Sesión", "last") + kept)
			if got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			archived, _ := filepath.Glob(b.Path(".meltemi/changes/archive/*/tasks.md"))
			if got, want := b.Read(archived[0]), saved(strings.Replace(tasks, "[ ]", "[x]", 1)); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			if !strings.HasPrefix(b.Read("AGENTS.md"), saved("Mío\n\n<!-- meltemi:context:begin")) ||
				!strings.Contains(b.Git("log", "-1"), "Meltemi-Req: a/sesion") {
				t.Errorf("wrong block or trailer:\n%q\n%s", b.Read("AGENTS.md"), b.Git("log", "-1"))
			}
		})
	}
}

func TestMethodConstitutionIsAdoptedOnAYes(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.Write(".meltemi/constitution.md", "Be quick.\n")
	term := b.Terminal("constitution", "-a", "demo", "@write .meltemi/constitution.draft.md Be kind.")
	term.Await(`(?s)-Be quick.\n\+Be kind.*Adopt this`)
	term.Enter("y")
	if status := term.Wait(); status != 0 || b.Read(".meltemi/constitution.md") != "Be kind.\n" {
		t.Errorf("exit %d after:\n%s", status, term.Text())
	}
}

// The agent ticks its own task and commits, and meltemi is killed before it can take that back.
func TestMethodImplementResumesAfterAKill(t *testing.T) {
	t.Parallel()
	b := boxWithTurnAgent(t, "echo 1 > one",
		`printf -- '- [x] 1 First\n- [x] 2 Second\n' > .meltemi/changes/c/tasks.md; git commit -qam mine; touch `+
			`"$HOME/reached"; sleep 600`)
	b.Write(".meltemi/changes/c/tasks.md", "- [ ] 1 First\n- [ ] 2 Second\n  @write two 2\n")
	b.Repository()
	implement := b.Command("meltemi", "implement", "c", "-a", "turns")
	wait := b.Start(implement)
	b.Eventually("the second task", func() bool { return b.Exists("../home/reached") })
	b.Check(implement.Process.Kill())
	wait()
	b.Run("implement", "c", "-a", "demo").Exits(0)
	b.Run("land", "c", "--yes").Exits(0)
	if !b.Exists("one") || !b.Exists("two") || b.Git("status", "--porcelain") != "" {
		t.Errorf("both tasks should have landed:\n%s", b.Git("log", "--stat"))
	}
}
