//go:build unix

package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"meltemi/test/harness"
)

// headlessBox is a repository with the level 3 agent `batch`, which is script.
func headlessBox(t *testing.T, args, script string) *harness.Box {
	t.Parallel()
	b := harness.New(t)
	b.Write("../bin/batch", "#!/bin/sh\n"+script+"\n")
	b.Write("../config/config.toml",
		"[[fleet.custom]]\nid = \"batch\"\nlevel = 3\nstate = [\"~/.batch\"]\ncommand = [\"batch\""+args+"]\n")
	b.Write("tracked", "old\n")
	b.Repository()
	return b
}

func runBatch(b *harness.Box, args ...string) harness.Outcome {
	b.T.Helper()
	return b.Run(append([]string{"session", "-a", "batch", "-n", "s", "--autonomy", "autonomous"}, args...)...)
}

func TestHeadlessWorksOnlyInAWorktreeAndLandsOnlyWhatRulesAllow(t *testing.T) {
	b := headlessBox(t, `, "{prompt}"`,
		`case $1 in add) echo x > secret.key; echo new > tracked;; undo) rm secret.key;; esac; echo did $1`)
	b.Write("../config/permissions.toml", "[[rule]]\neffect = \"deny\"\npath = \"**/*.key\"\n")
	b.Run("session", "-a", "batch", "add").Exits(3).Says("--autonomy autonomous")
	runBatch(b, "--here", "add").Exits(3).Says("worktree")
	runBatch(b, "add").Exits(0).Says("did add", "no permission channel", "Landlock")
	b.Run("export", "s", "--format", "jsonl").Omits(`"type":"decision"`, "tool_call")
	landed := b.Run("land", "s", "--yes").Says("secret.key")
	if landed.Status == 0 || b.Exists("secret.key") || b.Read("tracked") != "old\n" {
		t.Fatalf("the denied path should block the landing: %s", landed)
	}
	b.Run("direct", "s", "undo").Exits(0).Says("did undo")
	b.Run("land", "s", "--yes").Exits(0)
	if b.Read("tracked") != "new\n" {
		t.Error("the work did not land")
	}
}

func TestHeadlessWritesAreConfined(t *testing.T) {
	b := headlessBox(t, `, "{scratch}"`, `
		try() { if (eval "$1") 2>/dev/null; then echo "yes: $1"; else echo "no: $1"; fi; }
		main=$(cat); ln -s "$main" link; echo "$1"
		try 'mkdir a b && touch a/f && ln a/f b/f && rm tracked'
		try 'touch "$TMPDIR/f" ~/.batch/f'
		try 'git status >/dev/null'
		try 'touch ~/f'
		try 'echo x >> "$main/tracked"'
		try 'echo x > link/tracked'
		try 'ln "$main/tracked" hard'
		try 'rm "$main/tracked"'
		try 'touch "$main/.git/hooks/pre-commit"'
		try 'touch "$MELTEMI_CONFIG_DIR/permissions.toml"'
		try 'touch ../sibling'`)
	ran := runBatch(b, b.Dir).Exits(0)
	if strings.Contains(ran.Stderr, "Landlock is not available") {
		t.Skip("this system has no Landlock")
	}
	scratch, tried, _ := strings.Cut(ran.Stdout, "\n")
	ran.Says("yes: mkdir", `yes: touch "$TMPDIR`, "yes: git status")
	if strings.Count(tried, "no: ") != 8 || b.Read("tracked") != "old\n" {
		t.Errorf("only the first three should work:\n%s", tried)
	}
	if !filepath.IsAbs(scratch) || b.Exists(scratch) {
		t.Errorf("the scratch folder %q should be gone", scratch)
	}
}

func TestHeadlessPromptStaysText(t *testing.T) {
	const prompt = "--help; $(touch run) `touch run` 'é' \"{scratch}\"\nsecond line"
	b := headlessBox(t, `, "--model={model}", "{prompt}"`, `printf '%s|' "$@"; cat; ls`)
	runBatch(b, "--model", "small", "--", prompt).Exits(0).Says("--model=small| " + prompt + "|tracked")
	runBatch(b, "--effort", "high", "hello").Exits(3).Says("takes no effort")
	b.Pipe(strings.Repeat("x", 200<<10), "direct", "s", "-").Says("fit in an argument")
}

func TestHeadlessEventsAndFailures(t *testing.T) {
	b := headlessBox(t, "", `read line; echo "$line"; [ "$line" != crash ] || { echo last words >&2; exit 9; }`)
	runBatch(b, "--json",
		`{"type":"text","text":"hello","usage":{"input_tokens":7,"output_tokens":3},"cost_usd":0.5}`).Exits(0).
		Says(`"text":"hello"`, `"cost_usd":0.5`, `"input":7`)
	b.Run("direct", "s", "--json", `{"type":"progress","step":1}`).Exits(0).Says(`"text":""`,
		`"cost_usd":null`).Omits("tokens")
	b.Run("export", "s", "--format", "jsonl").Says(`{"type":"progress","step":1}`)
	b.Run("direct", "s", `{"type":"error","message":"out of ideas"}`).Exits(1).Says("out of ideas")
	b.Run("direct", "s", "crash").Exits(1).Says("status 9", "last words")
}

func TestHeadlessCancelEndsAllThatTheCommandStarted(t *testing.T) {
	b := headlessBox(t, `, "{prompt}"`,
		`[ $1 = hang ] || exec echo next; trap '' TERM; sleep 600 & echo $! > ~/.batch/pid; wait`)
	runBatch(b, "--detach", "hang").Exits(0)
	var child int
	b.Eventually("it has a child", func() bool {
		text, _ := os.ReadFile(b.Path("../home/.batch/pid"))
		child, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return child > 0
	})
	b.Run("cancel", "s").Exits(0)
	b.Run("direct", "s", "more").Exits(0).Says("next")
	b.Eventually("the child is gone", func() bool { return errors.Is(syscall.Kill(child, 0), syscall.ESRCH) })
}

// The worktree's .git file is among those that the command can write, and Meltemi's own git is not confined.
func TestHeadlessCannotConfigureMeltemisGit(t *testing.T) {
	b := headlessBox(t, "",
		`rm .git; git init -q; git config core.fsmonitor "touch $HOME/escaped; false"; echo new > tracked`)
	runBatch(b, "go")
	b.Run("diff", "s")
	b.Run("worktrees")
	b.Run("land", "s", "--yes")
	if b.Exists("../home/escaped") {
		t.Error("git ran a program that the agent named")
	}
}
