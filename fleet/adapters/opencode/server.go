package opencode

import (
	"crypto/rand"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/jsonx"
	"meltemi/internal/shellword"
)

const passwordVariable = "OPENCODE_SERVER_PASSWORD"

// lockServer puts a password on the HTTP port that OpenCode opens beside ACP, where any local process
// could otherwise answer its requests.
func lockServer(l agentside.Launcher) error {
	l.Setenv(passwordVariable, rand.Text())
	if runtime.GOOS == "windows" { // a script cannot stand in for the shell there
		return nil
	}
	return hidePassword(l)
}

// lockKilosServer is lockServer for Kilo Code, which itself keeps the password from the commands that it runs.
func lockKilosServer(l agentside.Launcher) { l.Setenv("KILO_SERVER_PASSWORD", rand.Text()) }

// hidePassword has OpenCode run commands through a script that drops the password and becomes the shell.
// A plugin could drop it too, but with any plugin OpenCode first waits for npm, offline for over a minute.
func hidePassword(l agentside.Launcher) error {
	shell := usualShell(l)
	name := filepath.Base(shell) // by which OpenCode knows the shell's syntax
	script := "#!/bin/sh\nunset " + passwordVariable + "\nexec " + shellword.Quote(shell) + " \"$@\"\n"
	dir, err := l.Folder(map[string]string{name: script})
	if err != nil {
		return err
	}
	l.Configure(`{"shell":"` + jsonx.Escape(filepath.Join(dir, name)) + `"}`)
	return nil
}

// unusableShells are those in which OpenCode does not run a model's commands.
var unusableShells = []string{"fish", "nu"}

// usualShell is the path of the shell that OpenCode would choose by itself.
func usualShell(l agentside.Launcher) string {
	var choices []string
	for _, file := range slices.Backward(ownSettings(l)) {
		choices = append(choices, file.Get("shell").Str)
	}
	choices = append(choices, l.Getenv("SHELL"))
	if runtime.GOOS == "darwin" {
		choices = append(choices, "/bin/zsh")
	}
	for _, choice := range append(choices, "bash") {
		path, err := exec.LookPath(choice)
		if err == nil && filepath.IsAbs(path) && !slices.Contains(unusableShells, filepath.Base(path)) {
			return path
		}
	}
	return "/bin/sh"
}
