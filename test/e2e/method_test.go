//go:build unix

package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"meltemi/test/harness"
)

func requirementBlock(name, description string) string {
	return "### Requirement: " + name + "\nIt SHALL " + description + ".\n\n#### Scenario: " + name + " works\n- **WHEN** asked\n"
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
		return "cd .meltemi/changes/*/ && mkdir -p specs/a && echo Why > proposal.md && cat > specs/a/spec.md <<'END'\n## ADDED Requirements\n" +
			strings.Replace(requirementBlock("One", "work"), "SHALL", description, 1) + "END\n"
	}
	b := boxWithTurnAgent(t, write("should"), write("SHALL"))
	b.Write(".meltemi/constitution.md", "Be kind.")
	b.Run("propose", "-a", "turns", "Добавь поиск", "--json").Exits(0).Says(`"change":"добавь-поиск"`, `"attempts":2`)
	for file, want := range map[string]string{"../prompt-1": "(?s)Be kind.*Добавь поиск", "../prompt-2": `spec.md:2 \[requirement-without-normative-verb\]`} {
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
		return "## ADDED Requirements\n" + requirementBlock("One", "work") + requirementBlock("Two", second) + requirementBlock("Zero", "go")
	}
	b := boxWithTurnAgent(t, "cat > "+delta+" <<'END'\n"+text("be quick")+"END\n")
	b.Write(".meltemi/changes/c/proposal.md", "Why")
	b.Write(delta, text("be slow"))
	term := b.Terminal("shell")
	term.Await("meltemi>")
	term.Enter("review c -a turns")
	for _, step := range [][2]string{
		{`(?s)1/3 ADDED One.*\[q\]uit:`, "a"}, {`(?s)2/3 ADDED Two.*be slow.*\[q\]uit:`, "c"}, {`comment:\s*(\n|$)`, "make it quick"},
		{`(?s)3/3 ADDED Zero.*\[q\]uit:`, "r"}, {`Send 1 comment`, "y"}, {`(?s)SHALL be quick.*\[q\]uit:`, "a"},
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
	"utf16": func(text string) string {
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		return wide
	},
}

func TestMethodFilesBehaveTheSameHoweverTheyAreSaved(t *testing.T) {
	for name, saved := range savings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := harness.New(t)
			kept, tasks := "\n"+requirementBlock("Größe", "stay"), "- [ ] 1 Añadir _(Req: sesion)_\n  @write made 1\n"
			b.Write(".meltemi/specs/a/spec.md", saved(requirementBlock("Sesión", "end")+kept))
			b.Write(".meltemi/rumbo/tech.md", saved("---\ninclusion: por-patrón\nfileMatch: [*.go]\n---\n"))
			b.Write(".meltemi/changes/añadir/specs/a/spec.md", saved("## MODIFIED Requirements\n"+requirementBlock("Sesión", "last")))
			b.Write(".meltemi/changes/añadir/tasks.md", saved(tasks))
			b.Write("tests/prueba.ps1", saved("# Scenario: Sesio\u0301n works\n"))
			b.Write("AGENTS.md", saved("Mío\n"))
			b.Repository()
			for _, line := range []string{"validate --all", "implement añadir -a demo", "verify añadir", "land añadir --yes", "archive añadir", "project", "project --dry-run"} {
				b.Run(strings.Fields(line)...).Exits(0)
			}
			if got, want := b.Read(".meltemi/specs/a/spec.md"), saved(requirementBlock("Sesión", "last")+kept); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			archived, _ := filepath.Glob(b.Path(".meltemi/changes/archive/*/tasks.md"))
			if got, want := b.Read(archived[0]), saved(strings.Replace(tasks, "[ ]", "[x]", 1)); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			if !strings.HasPrefix(b.Read("AGENTS.md"), saved("Mío\n\n<!-- meltemi:context:begin")) || !strings.Contains(b.Git("log", "-1"), "Meltemi-Req: a/sesion") {
				t.Errorf("wrong block or trailer:\n%q\n%s", b.Read("AGENTS.md"), b.Git("log", "-1"))
			}
		})
	}
}

// wideChange writes a change over many capabilities, half of them new, and another that it overtakes.
func wideChange(b *harness.Box) {
	var tests string
	for i := range 30 {
		name := fmt.Sprint("R", i)
		delta := "## ADDED Requirements\n" + requirementBlock(name, "be new")
		if i%2 == 0 {
			b.Write(fmt.Sprintf(".meltemi/specs/c%d/spec.md", i), requirementBlock(name, "be old"))
			delta = strings.Replace(delta, "ADDED", "MODIFIED", 1)
		}
		b.Write(fmt.Sprintf(".meltemi/changes/wide/specs/c%d/spec.md", i), delta)
		tests += "// Scenario: " + name + " works\n"
	}
	b.Write(".meltemi/changes/other/specs/c0/spec.md", "## MODIFIED Requirements\n"+requirementBlock("R0", "differ"))
	b.Write("a_test.go", tests)
	b.Run("project").Exits(0)
}

// projectContents maps every file and folder to its text, with the archive's date left out.
func projectContents(b *harness.Box) map[string]string {
	all, date := map[string]string{}, regexp.MustCompile(`\d{4}-\d\d-\d\d`)
	b.Check(fs.WalkDir(os.DirFS(b.Dir), ".", func(path string, _ fs.DirEntry, err error) error {
		text, _ := os.ReadFile(b.Path(path))
		all[date.ReplaceAllString(path, "DATE")] = string(text)
		return err
	}))
	return all
}

func TestMethodArchiveIsAllOrNothingWhenKilled(t *testing.T) {
	t.Parallel()
	kills, err := strconv.Atoi(os.Getenv("MELTEMI_TEST_KILLS"))
	if err != nil {
		kills = 6
	}
	b := harness.New(t)
	wideChange(b)
	pristine := b.Path("../pristine")
	b.Check(os.CopyFS(pristine, os.DirFS(b.Dir)))
	before := projectContents(b)
	began := time.Now()
	b.Run("archive", "wide").Exits(0)
	lasts, after := time.Since(began), projectContents(b)

	random, outcomes := rand.New(rand.NewPCG(7, 8)), map[string]int{}
	for i := range kills {
		b.Check(os.RemoveAll(b.Dir))
		b.Check(os.CopyFS(b.Dir, os.DirFS(pristine)))
		archive := b.Command("meltemi", "archive", "wide")
		wait := b.Start(archive)
		if i%3 == 0 { // the last renames are too brief to meet by chance
			for deadline := time.Now().Add(harness.Patience); b.Exists(".meltemi/changes/wide") && time.Now().Before(deadline); {
				time.Sleep(10 * time.Microsecond)
			}
		} else {
			time.Sleep(time.Duration(random.Int64N(int64(lasts))))
		}
		_ = archive.Process.Kill()
		wait()
		left := projectContents(b)
		for file, text := range left {
			if !strings.HasSuffix(file, ".archiving") && text != before[file] && text != after[file] {
				t.Fatalf("kill %d left %s half-written: %q", i, file, text)
			}
		}
		b.Run("validate").Exits(0)
		settled := projectContents(b)
		outcomes[fmt.Sprintf("archived=%t recovered=%t", maps.Equal(settled, after), !maps.Equal(settled, left))]++
		if maps.Equal(settled, before) {
			b.Run("archive", "wide").Exits(0)
		}
		if !maps.Equal(projectContents(b), after) {
			t.Fatalf("kill %d left neither all nor nothing: %v", i, settled)
		}
	}
	t.Log(outcomes)
}

func TestMethodArchiveThatCannotWriteChangesNothing(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	wideChange(b)
	b.Write(".meltemi/changes/archive", "a file in the folder's place")
	before := projectContents(b)
	b.Run("archive", "wide").Exits(1)
	if !maps.Equal(projectContents(b), before) {
		t.Error("a failed archive changed the project")
	}
}
