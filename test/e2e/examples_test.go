//go:build unix

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"meltemi/internal/jsonx"
	"meltemi/test/harness"
)

// understudy is the demo agent, which plays the next line of a file in place of each prompt.
const understudy = `#!/usr/bin/env bash
while IFS= read -r line; do
  if [[ $line == *'"session/prompt"'* ]]; then
    printf '%s\n' "$line" >> "$1.heard"
    part=$(sed -n "$(wc -l < "$1.heard" | tr -d ' ')p" "$1")
    line="${line%%\"text\":\"*}\"text\":${part%\"} ;; stop\\n${line#*\"text\":\"}"
  fi
  printf '%s\n' "$line"
done | meltemi adapter demo
`

// stage is a repository whose agents have their parts written for them.
type stage struct{ *harness.Box }

func newStage(t *testing.T, parts map[string][]string) stage {
	t.Parallel()
	s := stage{harness.New(t)}
	s.Write("../bin/understudy", understudy)
	s.Write("state", "broken\n")
	s.Repository()
	var config string
	for agent, turns := range parts {
		var lines string
		for _, turn := range turns {
			quoted, _ := jsonx.Marshal(turn)
			lines += string(quoted) + "\n"
		}
		s.Write("../parts/"+agent, lines)
		config += fmt.Sprintf(
			"[[fleet.custom]]\nid = %q\ncommand = [\"understudy\", %q]\nquirks = { cost = \"process\" }\n",
			agent, s.Path("../parts/"+agent))
	}
	s.Write("../config/config.toml", config)
	return s
}

func exampleLine(name string, args ...string) []string {
	return append([]string{"run", filepath.Join(harness.Root(), "examples", name+".lua")}, args...)
}

// agree runs an example on a terminal, and says yes to each question.
func (s stage) agree(line []string, questions ...string) *harness.Terminal {
	s.T.Helper()
	terminal := s.Terminal(line...)
	for _, question := range questions {
		terminal.Await(question + `\? \[y/N\]`)
		terminal.Enter("y")
	}
	if status := terminal.Wait(); status != 0 {
		s.T.Fatalf("exit %d:\n%s", status, terminal.Text())
	}
	return terminal
}

func (s stage) holds(path, text string) {
	s.T.Helper()
	if got := s.Read(path); !strings.Contains(got, text) {
		s.T.Fatalf("%s holds %q, want %q", path, got, text)
	}
}

const isFixed = "grep -q fixed state"

func TestExampleBestOfN(t *testing.T) {
	s := newStage(t, map[string][]string{
		"wordy":   {`write state fixed\nat\nlength`},
		"neat":    {"write state fixed neatly ;; cost 0.25"},
		"wrong":   {"write state no"},
		"limited": {"fail rate_limit"},
	})
	terminal := s.agree(exampleLine("best-of-n", "fix it", "echo junk > leftover; "+isFixed, "wordy", "neat", "wrong",
		"limited"), `Land neat\S*`)
	for _, row := range []string{
		`wordy\S*\s+passed\s+4 lines`, `neat\S*\s+passed\s+2 lines.*\$0.25`, `wrong\S*\s+failed`,
		`limited\s+error`, `Landed\.`,
	} {
		terminal.Await(row)
	}
	s.holds("state", "fixed neatly")
	if s.Exists("leftover") {
		t.Error("what the check wrote was landed")
	}
	s.Run(exampleLine("best-of-n", "say nothing", "false", "demo")...).Exits(1).Says("No attempt passed")
}

func TestExampleReviewAndFix(t *testing.T) {
	s := newStage(t, map[string][]string{
		"author": {"write state half", "write state fixed"},
		"critic": {"say It looks odd.", `say {"problems":["only half is done"]}`, `say Good. {"problems":[]}`},
	})
	s.agree(exampleLine("review-and-fix", "fix it", "author", "critic"), `Land author\S*`).Await("Approved in round 2")
	s.holds("../parts/critic.heard", "+half")
	s.holds("../parts/author.heard", "- only half is done")
	s.holds("state", "fixed")
}

func TestExampleAcrossAccounts(t *testing.T) {
	s := newStage(t, map[string][]string{"away": {"fail signed_out"}})
	s.Run(exampleLine("across-accounts", "say here", "demo", "away")...).Exits(0).Says("## demo\nhere\n",
		"## away\n(signed_out: ")
	s.Write("../config/config.toml",
		"[[fleet.profile]]\nname = \"one\"\nagent = \"demo\"\n[[fleet.profile]]\nname = \"two\"\nagent = \"demo\"\n")
	s.Run(exampleLine("across-accounts", "say here")...).Exits(0).Says("## one\nhere\n\n## two\nhere\n")
}

func TestExampleFailover(t *testing.T) {
	s := newStage(t, map[string][]string{
		"limited": {"fail rate_limit"},
		"away":    {"fail signed_out"},
		"wrong":   {"fail boom"},
	})
	s.Run(exampleLine("failover", "say done", "limited", "away", "demo", "wrong")...).Exits(0).
		Says("done\nlimited was passed over: rate_limit\naway was passed over: signed_out\ndemo answered")
	s.Run(exampleLine("failover", "say done", "wrong", "demo")...).Exits(1).Says("boom").Omits("answered")
	s.Run(exampleLine("failover", "fail crash", "demo", "demo")...).Exits(1).Says("failover.lua:7: ", "crashing")
}

func TestExampleFixUntilGreen(t *testing.T) {
	s := newStage(t, map[string][]string{
		"fixer":   {"write state closer", "write state fixed"},
		"spender": {"cost 6 ;; sleep 1h"},
	})
	s.Run(exampleLine("fix-until-green", isFixed, "spender")...).Exits(1).Says("It still fails")
	s.agree(exampleLine("fix-until-green", "cat state; "+isFixed, "fixer"), `Land fixer\S*`).Await("after attempt 2")
	s.holds("../parts/fixer.heard", "closer")
	s.holds("state", "fixed")
}

func TestExampleLeadAndWorkers(t *testing.T) {
	s := newStage(t, map[string][]string{
		"lead": {
			`say [{"title":"t","prompt":"p","worker":"stranger"}]`,
			`say [{"title":"API","prompt":"write api.txt routes","worker":"demo"},{"title":"Docs","prompt":"describe ` +
				`it","worker":"writer"}]`,
		},
		"writer": {"write docs.txt words"},
	})
	s.agree(exampleLine("lead-and-workers", "build it", "lead", "demo", "writer"), `Land demo\S*`, `Land writer\S*`)
	s.holds("api.txt", "routes")
	s.holds("docs.txt", "words")
}

func TestExampleNightly(t *testing.T) {
	s := newStage(t, map[string][]string{"limited": {"fail rate_limit"}})
	s.Write("../chores",
		"write state fixed ;; run git push ;; cost 4\r\n\r\nwrite state worse ;; cost 4\r\ncost 4 ;; sleep 1h\r\nsay "+
			"too late\r\n")
	s.Write("../parts/limited", strings.Repeat(s.Read("../parts/limited"), 4))
	s.Run(exampleLine("nightly", "../chores", isFixed, "limited", "demo")...).Exits(1).
		Says("ready: `meltemi land demo", "fails the check", "stopped: budget", "not done: ", "its budget is $10",
			"## Denied", "git push", "Reported cost: $12.00")
	s.holds("state", "broken")
}

func TestEveryExampleIsRun(t *testing.T) {
	tests := harness.New(t).Read(filepath.Join(harness.Root(), "test/e2e/examples_test.go"))
	examples, _ := filepath.Glob(filepath.Join(harness.Root(), "examples", "*.lua"))
	for _, path := range examples {
		if name := strings.TrimSuffix(filepath.Base(path), ".lua"); !strings.Contains(tests, `exampleLine("`+name+`"`) {
			t.Errorf("no test runs %s", path)
		}
	}
}

func TestAuthorReviewersCheckAndLand(t *testing.T) {
	s := newStage(t, map[string][]string{
		"claude-work": {"write pages.go first ;; run git push", "write pages.go second ;; write docs/pages.md notes"},
		"codex-cli":   {"say name the cursor"}, "gemini-cli": {"say add a test"},
	})
	s.Write("../bin/go", "#!/bin/sh\ngrep -q second pages.go\n")
	s.Write("../flow.lua", `local m = require("meltemi")

m.on("permission", function(action)   -- kind, command, program, args, path, tool, host, opaque, session
  if action.program == "git" and action.args[1] == "push" then return "deny", "open a PR instead" end
  if action.kind == "edit" and action:matches("docs/**") then return "allow" end
end)                                  -- "allow", "ask", "deny", or nothing

local author = m.session{ agent = "claude-work", autonomy = "edits" }
author:ask("Add cursor pagination")

local reviews = m.map({ "codex-cli", "gemini-cli" }, function(agent)
  return m.ask(agent, "Review this diff:\n" .. author:diff().patch).text
end)
author:ask("Address these reviews:\n" .. table.concat(reviews, "\n"))
if author:exec("go test ./...").ok then author:land{ yes = true } end
`)
	s.Run("run", "../flow.lua").Exits(0).Says("open a PR instead")
	s.holds("../parts/gemini-cli.heard", "+first")
	s.holds("../parts/claude-work.heard", `name the cursor\nadd a test`)
	s.holds("pages.go", "second")
	s.holds("docs/pages.md", "notes")
}
