//go:build unix

package e2e

import (
	"os"
	"strings"
	"testing"

	"meltemi/test/harness"
)

const dialsProfile = "[[fleet.profile]]\nname = \"work\"\nagent = \"dials\"\nenv = { DIALS_ACCOUNT = \"office\" }\n"

func TestResumeKeepsTheProfileAndItsLevers(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	useDials(b, dialsProfile+"model = \"big\"\neffort = \"high\"\n")
	b.Run("session", "-a", "work", "-n", "s", "--effort", "max", "go").Exits(0).Says("big max office")
	useDials(b, dialsProfile+"model = \"plain\"\n")
	dialsHeard(b)
	b.Run("direct", "s", "go", "--json").Exits(0).Says("big max office", `"account":"work"`)
	wantHeard(b, "resume", `set_config_option llm="big"`, `set_config_option think="max"`, "prompt")
}

func TestLoginWithoutATerminal(t *testing.T) {
	t.Parallel()
	b := dialsBox(t, "signed-out")
	b.Run("session", "go").Exits(3).Says("Who are you?", "meltemi login dials")
	b.Run("login", "dials", "--json").Exits(0).Says(`"id":"tty","name":"In the terminal","type":"terminal"`,
		`"id":"browser","name":"In a browser","type":"agent"`)
	b.Run("login", "dials", "--method", "tty").Exits(2).Says("takes over a terminal")
	b.Run("login", "dials", "--method", "browsr").Exits(2).Says(`did you mean "browser"`)
	wantHeard(b, "new")
	b.Run("login", "dials", "--method", "broken").Exits(1).Says("the portal is closed", "--list")
	b.Run("login", "dials", "--method", "idle").Exits(1).Says("signed nothing in", "Who are you?")
	b.Write("login.lua", `assert(require("meltemi").login{"dials", method = "browser"}.confirmed)`)
	b.Run("run", "login.lua").Exits(0)
	b.Run("login", "dials", "--method", "browser").Exits(0).Says("enter the code WXYZ", "dials is signed in")
	b.Run("session", "go").Exits(0)
}

func TestATerminalLoginRunsInTheProfilesContext(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	useDials(b, dialsProfile, "signed-out")
	wrong := b.Terminal("login", "work", "--method", "tty")
	wrong.Await("password for office/tty:")
	wrong.Enter("wrong")
	wrong.Await("ended with exit status 9")

	right := b.Terminal("shell")
	right.Await("meltemi>")
	right.Enter("login work")
	right.Await("Which method")
	right.Enter("1")
	right.Await("password for office/tty:")
	right.Enter("right")
	right.Await("work is signed in")
	if heard := dialsHeard(b); strings.Contains(heard, "authenticate") {
		t.Errorf("a terminal method went to authenticate:\n%s", heard)
	}
	right.Enter("login work --method browser")
	right.Await("enter the code WXYZ")
}

func TestModelsComeFromTheOptionsOrTheListCommand(t *testing.T) {
	t.Parallel()
	b := dialsBox(t)
	b.Run("models").Exits(0).Says("small      (current)\nbig\n", "low, high")
	wantHeard(b, "new")
	b.Run("__complete", "session", "--model", "b").Says("big")

	b.Write("../bin/kilo",
		"#!/bin/sh\n[ \"$1\" = models ] || exit 9\necho loading >&2\nprintf 'Available "+
			"models:\\r\\n\\033[1ma/one\\033[0m\\r\\ntwo - The Second\\n - Third One [three]\\n'\n")
	b.Run("models", "kilo", "--json").Exits(0).
		Says(`"models":[{"value":"a/one"},{"value":"two","name":"The Second"},{"value":"three","name":"Third One"}]`)
	b.Run("__complete", "session", "-a", "kilo", "--model", "t").Says("two", "three")
	b.Write("../bin/kilo", "#!/bin/sh\necho 'Please log in' >&2\nexit 4\n")
	b.Run("models", "kilo").Exits(1).Says("status 4: Please log in", "meltemi login kilo-code")
	b.Run("models", "opencode").Exits(3).Says("npm i -g opencode-ai")
}

func TestNativeSessionsAreListedAndAdopted(t *testing.T) {
	t.Parallel()
	b := dialsBox(t)
	listed := b.Run("sessions", "--native", "dials").Exits(0).Says("first ␛[31mtalk").Stdout
	newer := strings.Index(listed, "newer")
	if newer < 0 || newer > strings.Index(listed, "older") || strings.Count(listed, "newer") != 1 {
		t.Errorf("want each session once, newest first:\n%s", listed)
	}
	b.Run("sessions", "--native", "demo").Exits(3).Says("cannot list its sessions")
	dialsHeard(b)
	b.Run("session", "-n", "s", "--adopt", "older", "--detach").Exits(0)
	b.Run("close", "s").Exits(0)
	b.Run("direct", "s", "go").Exits(0)
	wantHeard(b, "resume", "resume", "prompt")
}

func TestConformOnTheDemoAgent(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.Check(os.Mkdir(b.Path("../scratch"), 0o700))
	b.Env = append(b.Env, "TMPDIR="+b.Path("../scratch"))
	b.Write("../config/permissions.toml", "[[rule]]\neffect = \"deny\"\npath = \"**\"\n")
	passed := b.Run("conform", "demo", "--json").Exits(0).Says(`"verified_level":1`)
	if strings.Count(passed.Stdout, `"outcome":"passed"`) != 8 {
		t.Errorf("want seven checks and the whole to pass: %s", passed)
	}
	b.Run("fleet", "--json").Says(`"verified_level":1`)
	b.Run("sessions", "--all", "--json").Says("[]")
	if left, _ := os.ReadDir(b.Path("../scratch")); len(left) > 0 && strings.HasPrefix(left[0].Name(), "conform") {
		t.Errorf("left behind: %v", left)
	}

	b.Run("conform", "demo", "--append", "read=@fail signed_out").Exits(1).Says("not measured")
	b.Run("fleet", "--json").Says(`"verified_level":1`)
	b.Run("conform").Exits(1).Says("Not installed, so not measured: claude-code").Omits("demo", "spends tokens")
}

// The dials agent answers every prompt in words, and does nothing.
func TestConformBelievesNoWords(t *testing.T) {
	t.Parallel()
	b := dialsBox(t)
	failed := b.Run("conform").Exits(1).Says("dials 7.7 failed", "lever passed", "write-denied failed: it never asked")
	if !strings.HasPrefix(failed.Stderr, "conform: this spends tokens") ||
		strings.Count(failed.Stdout, " failed: ") != 6 {
		t.Errorf("want the warning first, and six failures: %s", failed)
	}
	b.Run("fleet", "--json").Omits(`"verified_level":1`)
	b.Run("doctor").Exits(0).Says("its last conformance run failed")
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.Run("doctor").Exits(1).Says("✓ git", "no agent is installed", "not ready")
	useDials(b, "", "signed-out")
	b.Run("doctor", "--quick").Exits(0).Says("dials: installed")
	wantHeard(b)
	b.Run("doctor").Exits(1).Says("dials: looks signed out: Who are you?", "meltemi login dials")
	b.Write("../home/signed-in", "")
	b.Run("doctor", "--json").Exits(0).Says(`"ready":true`)
	wantHeard(b, "new", "new")

	useDials(b, "[[fleet.profile]]\nname = \"other\"\nagent = \"dials\"\nenv = { A = \"${UNSET_HERE}\" }\n")
	b.Run("doctor", "--quick").Exits(0).Says("! other:", "UNSET_HERE")
	for file, c := range map[string]struct{ text, says string }{
		"permissions.toml": {"[[rule]]\nefect = 1\n", "permissions.toml:2"},
		"init.lua":         {"\n\nerror('boom')", "init.lua:3"},
	} {
		b.Write("../config/"+file, c.text)
		b.Run("doctor", "--quick").Exits(1).Says("✗ policy", c.says)
		b.Check(os.Remove(b.Path("../config/" + file)))
	}
	for config, says := range map[string]string{
		"[agent\n":                  "✗ config",
		"[agent]\nid = \"claud\"\n": "agent.id: unknown agent",
		"[agent]\nid = \"codex\"\n": "npm i -g @openai/codex",
	} {
		b.Write("../config/config.toml", config)
		b.Run("doctor").Exits(1).Says(says)
	}
	useDials(b, "")
	b.Write("../file", "")
	b.Env = append(b.Env, "MELTEMI_DATA_DIR="+b.Path("../file/data"), "PATH="+b.Path("../bin"))
	b.Run("doctor", "--quick").Exits(1).Says("✗ folders", "✗ git")
}

func TestSetupOnATerminal(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	unasked := b.Terminal("setup", "--non-interactive", "--agent", "demo", "--profile", "autonomous")
	unasked.Await("Add --yes")
	if unasked.Wait() != 1 || b.Exists("../config/config.toml") {
		t.Errorf("autonomous needs --yes:\n%s", unasked.Text())
	}
	asked := b.Terminal("setup")
	asked.Await("Which agent")
	asked.Enter("dmeo")
	asked.Await(`did you mean "demo"\?\nWhich agent`)
	asked.Enter("demo")
	asked.Await("Which profile")
	asked.Enter("3")
	asked.Await(`without asking\? \[y/N\]`)
	asked.Enter("y")
	if asked.Wait() != 0 {
		t.Fatal(asked.Text())
	}
	b.Run("session", "run touch made").Exits(0)
	b.Run("session", "run git push").Exits(5)
}
