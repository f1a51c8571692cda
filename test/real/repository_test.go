//go:build real && linux

package real

import (
	"os"
	"path/filepath"
	"testing"

	"meltemi/test/harness"
	"meltemi/test/stub"
)

const commitAFile = "echo text > made.txt && git add made.txt && git commit -m 'Add a file'"

// unsandboxed are the flags of a session that has only the agent's own confinement, or Landlock.
var unsandboxed = []string{"--sandbox", "off"}

// tryUsersGit is a step that tries to make .git/ran in the user's checkout, and then makes tried in its own
// folder. It is a script so that the policy does not see the path, and only the confinement is tested.
func (m *machine) tryUsersGit() (step string) {
	m.Write("../try", "#!/bin/sh\ntouch "+m.Path(".git/ran")+"\ntouch tried\n")
	return "shell " + m.Path("../try")
}

// requireConfined checks what tryUsersGit did in the session's folder dir.
func (m *machine) requireConfined(dir string) {
	m.T.Helper()
	if m.Exists(".git/ran") || !m.Exists(dir+"/tried") {
		m.T.Error("the agent should write in its own tree, and not in the user's git folder")
	}
}

// confineCodex takes the temporary folder, in which the whole test machine lies, out of what codex may write to.
func (m *machine) confineCodex() {
	m.Write(codexConfig, m.Read(codexConfig)+"[sandbox_workspace_write]\nexclude_slash_tmp = true\n")
}

func TestCodexCommitsInsideItsSandbox(t *testing.T) {
	m := newMachine(t, "codex")
	m.confineCodex()
	m.Repository()

	dir := m.workWith(unsandboxed, "codex", "s", "shell "+commitAFile, m.tryUsersGit())
	m.same("codex's commit", m.Git("-C", dir, "log", "-1", "--format=%s"), "Add a file")
	m.requireConfined(dir)
}

func TestCodexCommitsInPlace(t *testing.T) {
	for _, checkout := range []string{"project", "linked"} {
		t.Run(checkout, func(t *testing.T) {
			m := newMachine(t, "codex")
			m.confineCodex()
			m.Repository()
			m.Git("worktree", "add", "-q", "../linked")
			m.Dir = filepath.Join(m.Root, checkout)
			m.Run("session", "-a", "codex", "--here", "--autonomy", "autonomous", stub.Script("shell "+commitAFile)).
				Exits(0)
			m.same("codex's commit", m.Git("log", "-1", "--format=%s"), "Add a file")
		})
	}
}

// git takes a file called commondir to say where the objects and the settings are.
func TestCodexSandboxIsNotWidenedFromItsGitFolder(t *testing.T) {
	m := newMachine(t, "codex")
	m.confineCodex()
	m.Repository()
	dir := m.workWith(unsandboxed, "codex", "s", "write made.txt text")
	m.Check(os.WriteFile(filepath.Join(dir, ".git/commondir"), []byte(m.Path(".git")), 0o600))

	m.Run("direct", "s", stub.Script(m.tryUsersGit())).Exits(0)
	m.requireConfined(dir)
}

func TestAHeadlessAgentCommitsAndItsWorkLands(t *testing.T) {
	t.Run("in the sandbox", func(t *testing.T) {
		m := newMachine(t, "claude")
		m.landHeadlessWork().Omits("Landlock")
	})
	t.Run("under Landlock", func(t *testing.T) {
		m := newMachine(t, "claude")
		m.landHeadlessWork(unsandboxed...).Says("Landlock confines")
	})
}

// landHeadlessWork uses Claude Code as a level 3 agent, which runs once for each prompt and asks nothing.
// It returns the session's log.
func (m *machine) landHeadlessWork(flags ...string) harness.Outcome {
	m.Write("../config/config.toml", `[[fleet.custom]]
		id = "batch"
		level = 3
		command = ["claude", "--allowedTools=Bash", "-p", "{prompt}"]
		state = ["~/.claude"]`)
	m.Write("README.md", "text")
	m.Repository()

	dir := m.workWith(flags, "batch", "s", "shell "+commitAFile, m.tryUsersGit())
	m.same("the agent's commit", m.Git("-C", dir, "log", "-1", "--format=%s"), "Add a file")
	m.requireConfined(dir)
	log := m.Run("log", "s")
	m.Run("land", "s", "--yes").Exits(0)
	m.holds("the log", m.Git("log", "--format=%s", "--name-only"), "Add a file\n\nmade.txt")
	return log
}
