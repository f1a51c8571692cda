//go:build real && linux

package real

import (
	"path/filepath"
	"strings"
	"testing"

	"meltemi/test/offline"
	"meltemi/test/stub"
)

// private is in everything that the user has not committed.
const private = "for-my-eyes-only"

// nodeProject has a pre-commit hook that turns var into const, so a commit shows whether it went through the hook.
var nodeProject = map[string]string{
	"package.json": `{"name": "shop", "private": true, "scripts": {"test": "node --test"},
		"lint-staged": {"src/*.js": "node format.js"}}`,
	"format.js": `const fs = require("fs")
		for (const file of process.argv.slice(2))
			fs.writeFileSync(file, fs.readFileSync(file, "utf8").replaceAll("var ", "const "))`,
	"shop.test.js": `require("yaml") // only a tree that has node_modules passes
		for (const file of require("fs").readdirSync("src")) require("./src/" + file)`,
	".husky/pre-commit": "npx lint-staged\n",
	".gitignore":        "node_modules/\n.env\n",
	"README.md":         "# Shop\n",
	"src/cart.js":       "const cart = 'start'\n",
	"src/price.js":      "const price = 'start'\n",
	"src/stock.js":      "const stock = 'start'\n",
}

// uncommitted is the user's work in progress: an edit, a staged edit, an untracked file and an ignored one.
var uncommitted = map[string]string{
	"README.md":    "# Shop\n\n" + private + "\n",
	"src/stock.js": "const stock = '" + private + "'\n",
	"notes.txt":    private + "\n",
	".env":         "KEY=" + private + "\n",
}

// openNodeProject makes nodeProject a repository with the real husky and lint-staged, and pushes it to ../remote.git.
func (m *machine) openNodeProject() {
	node, err := filepath.EvalSymlinks(offline.Installed("node/bin/node"))
	m.Check(err)
	m.link(filepath.Join(filepath.Dir(node), "npm"))
	m.link(filepath.Join(filepath.Dir(node), "npx"))
	m.Write("../home/.npmrc", "update-notifier=false\n")
	m.writeAll(nodeProject)
	m.Start(m.Command("cp", "-R", offline.Installed("hooks/node_modules"), m.Dir))().Exits(0)
	m.Repository()
	m.runCLI("npx", "husky")
	m.Git("init", "-q", "--bare", "../remote.git")
	m.Git("remote", "add", "origin", m.Path("../remote.git"))
	m.Git("push", "-q", "-u", "origin", "main")
}

// work has an agent take a turn in a new session, and returns the session's folder.
func (m *machine) work(agent, name string, steps ...string) string {
	m.T.Helper()
	return m.workWith(nil, agent, name, steps...)
}

// workWith is work, with more flags for the session.
func (m *machine) workWith(flags []string, agent, name string, steps ...string) string {
	m.T.Helper()
	var result struct {
		Dir string `json:"dir"`
	}
	args := []string{"session", "-a", agent, "-n", name, "--autonomy", "autonomous", "--json", stub.Script(steps...)}
	m.Run(append(args, flags...)...).Exits(0).JSON(&result)
	return result.Dir
}

// same requires that two texts are equal.
func (m *machine) same(what, got, want string) {
	m.T.Helper()
	if got != want {
		m.T.Fatalf("%s:\n%s\nwant:\n%s", what, got, want)
	}
}

func TestFourAgentsFinishOnANodeProjectWhileMainMovesOn(t *testing.T) {
	m := newMachine(t, "claude", "codex", "opencode", "gemini")
	m.openNodeProject()
	m.writeAll(uncommitted)
	m.Git("add", "src/stock.js")
	usersStatus := m.Git("status", "--porcelain=v2", "--ignored")

	// Each commits as agents do: with `add -A`, which sweeps up the user's files too.
	for _, s := range []struct{ agent, name, topic string }{
		{"claude", "a", "cart"}, {"codex", "b", "price"}, {"opencode", "c", "tax"}, {"gemini", "d", "coupon"},
	} {
		file := "src/" + s.topic + ".js"
		dir := m.work(s.agent, s.name, "read "+file, "write "+file+" var "+s.topic+" = 'agent'",
			"shell git add -A && git commit -m 'Work on "+s.topic+"'")
		m.same(s.agent+"'s commit", m.Git("-C", dir, "log", "-1", "--format=%s"), "Work on "+s.topic)
		if s.agent != "gemini" { // it switches hooks off in its shell, so `push` is the first to run them
			m.same(s.agent+"'s file, after the hook", m.Git("-C", dir, "show", "HEAD:"+file),
				"const "+s.topic+" = 'agent'")
		}
	}

	m.Write("src/cart.js", "const cart = 'main'\n")
	m.Write("src/price.js", "const price = 'main'\n")
	m.Git("commit", "-q", "-m", "Move on", "src/cart.js", "src/price.js")
	movedOn := m.Git("rev-parse", "HEAD")

	for name, topic := range map[string]string{"a": "cart", "b": "price"} {
		m.Run("land", name, "--yes").Exits(1).Says("sync " + name)
		file := m.Path("src/" + topic + ".js") // where the session sees it
		m.stub.PlayFor("- "+file, "read "+file, "write "+file+" var "+topic+" = 'main and agent'")
		m.Run("sync", name).Exits(0)
	}
	m.modelSaw(true, "const cart = 'main'", "const price = 'main'")
	m.same("main, before anything has landed", m.Git("rev-parse", "HEAD"), movedOn)

	t.Log(m.Run("land", "a", "b", "c", "--check", "npm test", "--yes").Exits(0))
	m.same("the files that landed", m.Git("diff", "--name-only", movedOn, "HEAD"),
		"src/cart.js\nsrc/price.js\nsrc/tax.js")
	m.same("what landed, after the hook", m.Read("src/cart.js")+m.Read("src/price.js")+m.Read("src/tax.js"),
		"const cart = 'main and agent'\nconst price = 'main and agent'\nconst tax = 'agent'\n")
	m.same("the commits that landed", m.Git("log", "--reverse", "--format=%s", movedOn+"..HEAD"),
		"Work on cart\nWork on price\nWork on tax")

	t.Log(m.Run("push", "d", "--branch", "coupons", "--yes").Exits(0))
	m.same("what was pushed", m.Git("-C", "../remote.git", "log", "--format=%s", "--name-only", "main..coupons"),
		"Work on coupon\n\nsrc/coupon.js")
	m.same("what was pushed, after the hook", m.Git("-C", "../remote.git", "show", "coupons:src/coupon.js"),
		"const coupon = 'agent'")

	for name, text := range uncommitted {
		m.same("the user's "+name, m.Read(name), text)
	}
	m.same("the user's status", m.Git("status", "--porcelain=v2", "--ignored"), usersStatus)
	m.same("the user's branches and stashes", m.Git("for-each-ref", "--format=%(refname)", "refs/heads", "refs/stash"),
		"refs/heads/main")
	if strings.Contains(m.Git("log", "--all", "--patch"), private) {
		t.Error("uncommitted work of the user's was committed")
	}
	if strings.Contains(m.Git("-C", "../remote.git", "cat-file", "--batch-all-objects", "--batch"), private) {
		t.Error("uncommitted work of the user's was published")
	}
	m.runCLI("npm", "test")
}
