//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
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

// runBatch opens the session s. In a sandbox its first prompt is followed by a briefing.
func runBatch(b *harness.Box, args ...string) harness.Outcome {
	b.T.Helper()
	return b.Run(append([]string{"session", "-a", "batch", "-n", "s", "--autonomy", "autonomous"}, args...)...)
}

func TestHeadlessWorksOnlyInAWorktreeAndLandsOnlyWhatRulesAllow(t *testing.T) {
	bothWays(t, func(t *testing.T, mode string) {
		b := headlessBox(t, `, "{prompt}"`,
			`case $1 in add*) echo x > secret.key; echo new > tracked;; undo*) rm secret.key;; esac; echo did $1`)
		b.Write("../config/permissions.toml", "[[rule]]\neffect = \"deny\"\npath = \"**/*.key\"\n")
		b.Run("session", "-a", "batch", "--sandbox", "off", "add").Exits(3).Says("--autonomy autonomous")
		b.Run("session", "-a", "batch", "--sandbox", mode, "--autonomy", "edits", "add").Exits(3).Says("--autonomy")
		runBatch(b, "--here", "add").Exits(3).Says("worktree")
		ran := runBatch(b, "--sandbox", mode, "add").Exits(0).Says("did add", "no permission channel")
		if mode == "off" {
			ran.Says("Landlock")
		}
		b.Run("export", "s", "--format", "jsonl").Omits(`"type":"decision"`, "tool_call")
		landed := b.Run("land", "s", "--yes").Says("secret.key")
		if landed.Status == 0 || b.Exists("secret.key") || b.Read("tracked") != "old\n" {
			t.Fatalf("the denied path should block the landing: %s", landed)
		}
		if mode != "off" { // a sandbox hides the file from the next turn on, so it is for the user to remove
			b.Check(os.Remove(strings.TrimSpace(b.Run("path", "s").Stdout) + "/secret.key"))
		}
		b.Run("direct", "s", "undo").Exits(0).Says("did undo")
		b.Run("land", "s", "--yes").Exits(0)
		if b.Read("tracked") != "new\n" {
			t.Error("the work did not land")
		}
	})
}

func TestHeadlessWritesAreConfinedWithoutASandbox(t *testing.T) {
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
	ran := runBatch(b, "--sandbox", "off", b.Dir).Exits(0)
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

func TestHeadlessRunsInASandboxWithNoFlagAndWritesOnlyItsOwn(t *testing.T) {
	harness.NeedSandbox(t)
	b := headlessBox(t, `, "{scratch}"`, `
		for file in tracked "$1/f" ~/.batch/f ~/f ../sibling "$MELTEMI_CONFIG_DIR/permissions.toml"; do
			(echo new > "$file") 2>/dev/null && printf 'yes ' || printf 'no '
		done`)
	b.Run("session", "-a", "batch", "-n", "s", "go").Exits(0).Says("yes yes yes yes no no")
	if b.Read("tracked") != "old\n" || b.Exists("../home/f") || !b.Exists("../home/.batch/f") {
		t.Error("of the user's files, only the agent's state should have changed")
	}
}

func TestHeadlessPromptStaysText(t *testing.T) {
	const prompt = "--help; $(touch run) `touch run` 'é' \"{scratch}\"\nsecond line"
	b := headlessBox(t, `, "--model={model}", "{prompt}"`, `printf '%s|' "$@"; cat; ls`)
	runBatch(b, "--model", "small", "--", prompt).Exits(0).Says("--model=small| "+prompt, "|tracked")
	b.Run("direct", "s", "--", prompt).Exits(0).Says("--model=small| " + prompt + "|tracked")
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
	bothWays(t, func(t *testing.T, mode string) {
		b := headlessBox(t, `, "{prompt}"`,
			`case $1 in more) exec echo next;; esac; trap '' TERM; tail -f ~/.gitconfig & wait`)
		// The child is known by its arguments, since a sandbox numbers its processes anew.
		hasChild := func() bool { return b.Start(b.Command("pgrep", "-f", "^tail -f "+b.Root+"/"))().Status == 0 }
		runBatch(b, "--sandbox", mode, "--detach", "hang").Exits(0)
		b.Eventually("it has a child", hasChild)
		b.Run("cancel", "s").Exits(0)
		b.Run("direct", "s", "more").Exits(0).Says("next")
		b.Eventually("the child is gone", func() bool { return !hasChild() })
	})
}

// The worktree's .git file is among those that the command can write, and Meltemi's own git is not confined.
func TestHeadlessCannotConfigureMeltemisGit(t *testing.T) {
	bothWays(t, func(t *testing.T, mode string) {
		b := headlessBox(t, "",
			`rm .git; git init -q; git config core.fsmonitor "touch $HOME/escaped; false"; echo new > tracked`)
		runBatch(b, "--sandbox", mode, "go")
		b.Run("diff", "s")
		b.Run("worktrees")
		b.Run("land", "s", "--yes")
		if b.Exists("../home/escaped") {
			t.Error("git ran a program that the agent named")
		}
	})
}
