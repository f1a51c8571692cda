//go:build unix

package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"meltemi/commands"
	"meltemi/scripting"
	"meltemi/test/harness"
)

// Each verb is given an option that it lacks. The answer names the verb, which shows that the
// surface reached the verb's own definition, and nothing runs.
func TestEveryVerbIsReachedFromAllFourSurfaces(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	var shell, lua, socket strings.Builder
	for i, verb := range commands.Table() {
		fmt.Fprintf(&shell, "help %s\n", verb.Name)
		options := "{zzzzzzzzzz = 1}"
		if verb.Owns { // which is refused as it is
			options = "{}"
		}
		fmt.Fprintf(&lua, "print(select(2, pcall(require('meltemi')[%q], %s)))\n",
			scripting.FunctionName(verb), options)
		fmt.Fprintf(&socket, `{"id":%d,"method":%q,"params":{"zzzzzzzzzz":1}}`+"\n", i+1, verb.Name)
	}
	b.Write("all.lua", lua.String())
	fromShell := b.Pipe(shell.String(), "shell").Exits(0)
	fromLua := b.Run("run", "all.lua").Exits(0)
	fromSocket := b.Pipe(hello+socket.String(), "bridge").Exits(0)
	for _, verb := range commands.Table() {
		if len(verb.Examples) == 0 || verb.Summary == "" {
			t.Errorf("%s needs a summary and an example", verb.Name)
		}
		b.Run(append(strings.Fields(verb.Name), "--zzzzzzzzzz", "--json")...).Exits(2).Says(`"kind":"usage"`,
			"help "+verb.Name)
		fromShell.Says("Usage: " + verb.Usage() + "\n")
		want := verb.Name + " has no option"
		if verb.Owns {
			want = "`" + verb.Name + "` takes over a terminal"
		}
		fromLua.Says(strings.Replace(want, verb.Name+" has", scripting.FunctionName(verb)+" has", 1))
		fromSocket.Says(want)
	}
}

func TestOneVerbGivesOneAnswerOnAllFourSurfaces(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Run("session", "-n", "s", "say same").Exits(0)
	want := strings.TrimSpace(b.Run("wait", "s", "--json").Exits(0).Stdout)
	b.Pipe("wait s --json\n", "shell").Exits(0).Says(want)
	b.Pipe(hello+`{"id":1,"method":"wait","params":{"session":"s"}}`+"\n", "bridge").Says(`"result":` + want)
	b.Write("wait.lua", `local r = require("meltemi").wait{"s"} print(r.name, r.text, r.stop_reason, r.cost_usd)`)
	b.Run("run", "wait.lua").Exits(0).Says("s\tsame\tend_turn\tnil")
}

func TestCompletionKnowsSessionsAndAgents(t *testing.T) {
	t.Parallel()
	b := puppetBox(t)
	b.Run("session", "-n", "alpha", "hello").Exits(0)
	b.Run("__complete", "direct", "a").Says("alpha\tpuppet, closed")
	b.Run("__complete", "session", "-a", "pu").Says("puppet")
	b.Run("__complete", "session", "--autonomy", "re").Says("read-only").Omits("edits")
	for _, shell := range []string{"bash", "zsh", "fish"} {
		b.Run("completion", shell).Exits(0).Says("__complete")
	}
}

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	list := exec.Command("go", append([]string{"list"}, args...)...)
	list.Dir = harness.Root()
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestAFolderImportsOnlyFromThoseBelowIt(t *testing.T) {
	t.Parallel()
	layers := []string{"test", "tools", "", "repl", "scripting", "commands", "runtime", "sessions", "fleet", "internal"}
	layer := func(pkg string) int {
		folder, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(pkg, "meltemi"), "/"), "/")
		return slices.Index(layers, folder)
	}
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		words := strings.Fields(line)
		for _, imported := range words[1:] {
			if strings.HasPrefix(imported, "meltemi/") && layer(imported) < layer(words[0]) {
				t.Errorf("%s imports %s, which is above it", words[0], imported)
			}
		}
	}
}

// The first two would let the binary speak to the network; the others' start-up would break its budget.
func TestTheBinaryLinksNothingBanned(t *testing.T) {
	t.Parallel()
	for _, pkg := range goList(t, "-deps", ".") {
		if pkg == "net/http" || pkg == "crypto/tls" || strings.Contains(pkg, "glamour") ||
			strings.Contains(pkg, "/chroma") {
			t.Errorf("the binary links %s", pkg)
		}
	}
}
