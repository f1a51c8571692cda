//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"meltemi/commands"
	"meltemi/runtime/runner"
	"meltemi/test/harness"
)

// newFolderBox has one session, api, whose folder holds new.txt.
func newFolderBox(t *testing.T) (b workBox, dir string) {
	b = newWorkRepo(t)
	return b, b.session("api", "echo fresh > new.txt")
}

func TestPathPrintsOnlyTheFolder(t *testing.T) {
	b, dir := newFolderBox(t)
	printed := b.Run("path", "api").Exits(0)
	b.same(printed.Stdout+printed.Stderr, dir+"\n")
	var folder commands.Folder
	b.Run("path", "api", "--json").Exits(0).JSON(&folder)
	b.same(folder.Name+" "+folder.Dir, "api "+dir)
	b.Write("../path.lua", `local f = require("meltemi").path("api") print(f.session, f.dir)`)
	b.Run("run", "../path.lua").Exits(0).Says(folder.Session + "\t" + dir)
	b.Run("path", "nobody").Exits(1)
}

func TestPathBringsAWorktreeBack(t *testing.T) {
	b := newWorkRepo(t)
	dir := b.session("idle", "true")
	if b.Exists(dir) {
		t.Fatal("the untouched worktree was kept")
	}
	b.Run("path", "idle").Exits(0).Says(dir)
	b.same(b.Read(filepath.Join(dir, "a.txt")), tenLines)
}

func TestExecLeavesStreamsAndStatusAlone(t *testing.T) {
	b, dir := newFolderBox(t)
	const raw = "\x1b[2J\r\n\x00\xff no line end"
	ran := b.Pipe(raw, "exec", "api", "--", "cat; printf oops >&2; exit 7").Exits(7)
	b.same(ran.Stdout, raw)
	b.same(ran.Stderr, "oops")
	b.same(b.Run("exec", "api", "--", "echo", "$HOME; *", "--json").Exits(0).Stdout, "$HOME; * --json\n")
	seenAt := dir
	if harness.CanSandbox() {
		seenAt = b.Dir
	}
	b.Run("exec", "api", "--", "env", "--").Exits(0).Says("\nPWD="+seenAt+"\n", runner.SessionVariable+"=")
	b.Run("exec", "api", "--", "kill -TERM $$").Exits(143)
	b.Run("exec", "api", "--", "no-such-program", "x").Exits(1).Says("install it")
	b.Write(filepath.Join(dir, "own.sh"), "#!/bin/sh\necho own $1\n")
	b.Run("exec", "api", "--", "./own.sh", "script").Exits(0).Says("own script")
	b.Pipe(`echo "${BASH_VERSION:+bash} $(cat new.txt)"`, "exec", "api").Exits(0).Says("bash fresh")
}

func TestExecEndsItsCommandWhenItIsEnded(t *testing.T) {
	b, dir := newFolderBox(t)
	cmd := b.Command("meltemi", "exec", "api", "--", "sh", "-c",
		"trap 'exit 9' TERM; touch started; while :; do sleep 0.1; done")
	wait := b.Start(cmd)
	b.Eventually("the command to start", func() bool { return b.Exists(filepath.Join(dir, "started")) })
	b.Check(cmd.Process.Signal(syscall.SIGTERM))
	wait().Exits(9)
}

func TestExecCapturesForAProgram(t *testing.T) {
	b, _ := newFolderBox(t)
	var exit runner.Exit
	b.Run("exec", "api", "--json", "--", "cat new.txt; exit 3").Exits(3).JSON(&exit)
	b.same(fmt.Sprintf("%t %d %s", exit.OK, exit.Status, exit.Output), "false 3 fresh\n")
	b.Run("exec", "api", "--json").Exits(2).Says("needs a command")
	const request = `{"id":1,"method":"exec","params":{"session":"api","command":["cat","new.txt"]}}` + "\n"
	b.Pipe(hello+request, "bridge").Says(`"output":"fresh\n"`)
}

func TestExecInAPipedShellDoesNotReadItsLines(t *testing.T) {
	b, dir := newFolderBox(t)
	b.same(b.Pipe("exec api -- cat\npath api\n", "shell").Exits(0).Stdout, dir+"\n")
	b.Pipe("exec api\n", "shell").Exits(2).Says("needs a command")
}

func TestExecLeavesCtrlCToItsCommand(t *testing.T) {
	b, _ := newFolderBox(t)
	terminal := b.Terminal("exec", "api", "--", "sh", "-c",
		`n=0; trap 'n=$((n+1)); echo caught $n' INT; echo ready; until [ $n = 3 ]; do sleep 0.1; done; exit 6`)
	terminal.Await("ready")
	for n := 1; n <= 3; n++ {
		terminal.Type(ctrlC)
		terminal.Await(fmt.Sprint("caught ", n))
	}
	if status := terminal.Wait(); status != 6 {
		t.Errorf("exit %d:\n%s", status, terminal.Text())
	}
}

func TestExecAndOpenGetTheShellsTerminal(t *testing.T) {
	b, _ := newFolderBox(t)
	b.Write("../bin/edit", "#!/bin/sh\ntest -t 0 && echo editing $(cat \"$1/new.txt\")\n")
	b.Env = append(b.Env, "EDITOR=edit")
	shell := openShell(b.Box)
	shell.Enter(`exec api -- 'echo $(cat new.txt)?; read word </dev/tty; echo "got $word"; exit 4'`)
	shell.Await(`fresh\?`)
	shell.Enter("this")
	shell.Await(`(?s)got this.*exit status 4.*meltemi>`)
	shell.Enter("open api")
	shell.Await(`(?s)editing fresh.*meltemi>`)
	leave(b.Box, shell)
}

func TestOpenGivesTheEditorOneArgument(t *testing.T) {
	t.Parallel()
	b := newWorkBox(t)
	b.Write("../bin/edit", "#!/bin/sh\nprintf '[%s]' \"$@\" \"$MELTEMI_SESSION\"\n")
	b.Dir = filepath.Join(b.Root, `it's "a" $(folder); *`)
	b.Check(os.Mkdir(b.Dir, 0o700))
	b.session("api", "true")
	b.Run("open", "api").Exits(3).Says("no editor is set", "VISUAL or EDITOR")
	b.Env = append(b.Env, "EDITOR=edit -w")
	b.same(b.Run("open", "api").Exits(0).Stdout, "[-w]["+b.Dir+"][]")
	b.Env = append(b.Env, "VISUAL=edit 'new window'")
	b.same(b.Run("open", "api").Exits(0).Stdout, "[new window]["+b.Dir+"][]")
	b.Env = append(b.Env, "VISUAL=true")
	b.Run("open", "api", "--json").Exits(0).Says(`"name":"api"`)
	b.Env = append(b.Env, "VISUAL=false")
	b.Run("open", "api").Exits(1).Says("the editor `false` failed")
}

func TestAnAgentGetsOnlyThePathOfItsOwnSession(t *testing.T) {
	b := newWorkRepo(t)
	dir := b.session("api", "echo fresh > new.txt", "--sandbox", "off")
	b.session("other", "true")
	b.Env = append(b.Env, "EDITOR=touch "+b.Path("ran"))
	// s:exec starts the line as an agent is started: in the session's process scope.
	b.Write("../inside.lua", `print(require("meltemi").wait("api"):exec(arg[1]).output)`)
	for line, want := range map[string]string{
		"meltemi path api":                        dir,
		"meltemi path other":                      "neither its own session",
		"meltemi exec api touch " + b.Path("ran"): "cannot run `exec`",
		"meltemi open api":                        "cannot run `open`",
	} {
		b.Run("run", "../inside.lua", line).Exits(0).Says(want)
	}

	var own commands.Folder
	b.Run("path", "api", "--json").Exits(0).JSON(&own)
	served := b.Start(b.Command("meltemi", "serve"))
	client := dial(b.Box, statusOf(b.Box).Endpoint)
	client.expect("initialize", fmt.Sprintf(`{"version":1,"sessions":[%q]}`, own.Session), `"version":1`)
	client.expect("path", `["api"]`, "cannot have another process run `path`")
	client.expect("exec", fmt.Sprintf(`["api","touch",%q]`, b.Path("ran")), "cannot run `exec`")
	b.Run("stop").Exits(0)
	served().Exits(0)
	if b.Exists("ran") {
		t.Error("a refused command ran")
	}
}

func TestACheckInASandboxGetsNoPathAndRunsNothingOutside(t *testing.T) {
	harness.NeedSandbox(t)
	b, _ := newFolderBox(t)
	b.Env = append(b.Env, "EDITOR=true")
	b.Write("../inside.lua", `print(require("meltemi").wait("api"):exec(arg[1]).output)`)
	for verb, line := range map[string]string{"path": "path api", "exec": "exec api true", "open": "open api"} {
		b.Run("run", "../inside.lua", "meltemi "+line).Exits(0).Says("cannot run `" + verb + "`")
	}
}
