//go:build unix

package e2e

import (
	"testing"
)

const fakeKey = "sk-fake-0123456789abcdef"

func TestAKeyFromTheEnvironmentIsInNoCommitMessage(t *testing.T) {
	b := newWorkRepo(t)
	b.Env = append(b.Env, "SOME_API_KEY="+fakeKey)
	b.Run("dispatch", "-a", "demo", "-n", "prompt", "say use "+fakeKey+" ;; write new.txt new").Exits(0)
	b.Run("dispatch", "-a", "demo", "-n", "message", "--message", "add "+fakeKey, "write new.txt new").Exits(0)
	b.Run("land", "prompt", "--branch", "prompt", "--yes").Exits(0)
	b.Run("land", "message", "--branch", "message", "--yes").Exits(0)
	b.Start(b.Command("git", "log", "--all", "--format=%B"))().Exits(0).
		Says("use [redacted]", "add [redacted]").Omits(fakeKey)
}

func TestAKeyFromTheEnvironmentIsNotInTheShellsHistory(t *testing.T) {
	b := newWorkRepo(t)
	b.Env = append(b.Env, "SOME_API_KEY="+fakeKey)
	shell := openShell(b.Box)
	shell.Enter("dispatch -a demo 'say use " + fakeKey + "'")
	shell.Await("OUTCOME")
	leave(b.Box, shell)
	b.Start(b.Command("cat", "../data/history"))().Exits(0).Says("say use [redacted]").Omits(fakeKey)
}
