package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"meltemi/fleet/autonomy"
	"meltemi/runtime/store"
	"meltemi/sessions/dialect"
	"meltemi/sessions/grant"
	"meltemi/sessions/policy"
)

// machine is a user's files, with a session's sandbox and policy. No process runs in it.
type machine struct {
	*Sandbox
	t      *testing.T
	judge  *policy.Policy
	expand func(string) string
}

func newMachine(t *testing.T, level autonomy.Level, rules string) machine {
	t.Helper()
	root, _ := filepath.EvalSymlinks(t.TempDir())
	home := root + "/home"
	place := Place{
		Paths: store.Paths{Config: home + "/.config/meltemi", Data: root + "/data"},
		ID:    "id", Project: home + "/src/app",
		Tree: root + "/data/worktrees/app/s", Dir: root + "/data/worktrees/app/s",
	}
	for _, file := range []string{
		home + "/.config/gh/hosts.yml", home + "/.ssh/id", home + "/.npmrc", home + "/.codex/auth.json",
		home + "/notes/a.md", home + "/.cache/x", home + "/src/lib/l.go", home + "/.kube/config",
		place.Project + "/users-only", place.Tree + "/a.go", place.Tree + "/.env", place.Tree + "/keys/k",
	} {
		must(t, os.MkdirAll(filepath.Dir(file), 0o700))
		must(t, os.WriteFile(file, nil, 0o600))
	}
	git, err := exec.LookPath("git")
	must(t, err)
	must(t, os.Mkdir(root+"/bin", 0o700))
	must(t, os.Symlink(git, root+"/bin/git"))
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		t.Setenv(name, "")
		must(t, os.Unsetenv(name))
	}
	t.Setenv("HOME", home)
	t.Setenv("PATH", root+"/bin")
	for _, line := range []string{"init -q", "remote add origin git@example.invalid:app.git"} {
		must(t, exec.Command(git, append([]string{"-C", place.Project}, strings.Fields(line)...)...).Run())
	}
	box, err := New(Config{Place: place, Name: "s", Logins: []string{home + "/.codex"}})
	must(t, err)
	parsed, err := policy.Parse("rules", rules)
	must(t, err)
	judge := &policy.Policy{Rules: parsed, Subject: policy.Subject{
		Tree: place.Project, Project: place.Project, Dir: place.Project, Stored: place.Tree, Home: home,
		Autonomy: level, Sandbox: box,
	}}
	box.Policy = func() *policy.Policy { return judge }
	return machine{box, t, judge, strings.NewReplacer("HOME", home, "STORED", place.Tree).Replace}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect takes lines of "VERDICT SUBJECT", which may end with " => " and what a yes would grant.
func (m machine) expect(kind dialect.Kind, table string) {
	m.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(table)) {
		want, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		subject, needs, _ := strings.Cut(strings.TrimSpace(rest), " => ")
		ruling := m.judge.Decide(m.t.Context(), dialect.Imagine(kind, strings.ReplaceAll(subject, "STORED", m.Tree)))
		var wanted grant.Set
		for thing := range strings.FieldsSeq(m.expand(needs)) {
			wanted = append(wanted, grant.Thing(thing))
		}
		if string(ruling.Verdict) != want || !slices.Equal(ruling.Needs(), wanted) {
			m.t.Errorf("%s: got %v with %v, want %s with %v", subject, ruling.Opinion, ruling.Needs(), want, wanted)
		}
	}
}

func TestWhatTheSandboxContainsIsAllowed(t *testing.T) {
	newMachine(t, autonomy.Sandboxed, "").expect(policy.Execute, `
		allow make && ./run.sh
		allow for f in *.go; do wc -l "$f"; done
		allow $(which python3) -c 'print(1)' > "$OUT"
		allow go test ./... > /tmp/out.txt 2>&1
		allow cat /etc/hostname ~/notes/a.md ../lib/l.go
		allow rm -rf ~/.cache/x build
		allow git add -A && git commit -m "push, deploy and publish"
		allow git config user.name A
		allow npm install && npm run build && npm run test:release
		allow cargo build --release
		allow npm publish --dry-run
		allow echo ssh host; which gh; grep -r "git push" .git
		allow gh --version
		allow curl -X POST localhost:1/x
		allow docker ps
		deny  sudo make install
		ask   cat .env
		ask   echo x > .git/hooks/pre-commit
		ask   echo x > .claude/settings.json
		ask   echo 'never closed`)
}

func TestWhatActsElsewhereAsksWithNoRule(t *testing.T) {
	m := newMachine(t, autonomy.Sandboxed, "")
	m.expect(policy.Execute, `
		ask git push => ssh
		ask git -C . push --force-with-lease origin main => ssh
		ask rtk git push => ssh
		ask timeout 9 env A=b bash -c "git push" => ssh
		ask for b in a b; do git push origin $b; done => ssh
		ask eval "git push" => ssh
		ask git fetch => ssh
		ask scp a host: && ssh host restart => ssh
		ask rsync -a . host:/srv => ssh
		ask gh pr view 1 => gh
		ask kubectl get pods => kube
		ask npm publish => npm
		ask pnpm -r publish => npm
		ask curl -d x https://example.invalid/hook => example.invalid`)
	m.Granted = grant.Set{"ssh", "gh", "kube", "npm"}
	m.expect(policy.Execute, `
		allow git fetch
		allow gh pr view 1 && gh -R a/b issue list && gh api repos/a/b && gh api -X GET search -f q=x
		allow gh api graphql -f query='{ viewer }'
		allow kubectl -n x get pods
		allow terraform plan
		ask git push
		ask $GIT push
		ask gh secret set X
		ask gh issue create --title list
		ask gh repo delete list
		ask gh api repos/a/b/issues -f title=x
		ask gh api -XDELETE repos/a/b
		ask gh api graphql -f query='mutation { x }'
		ask xargs gh pr merge
		ask kubectl apply -f x
		ask npx vercel@latest --prod
		ask npx wrangler deploy
		ask python3 -m twine upload dist/a
		ask cargo publish
		ask docker push a
		ask docker buildx build --push .
		ask terraform apply
		ask aws s3 cp a s3://b
		ask make deploy
		ask npm run release
		ask ./scripts/deploy.sh`)
}

func TestAPathOutsideAsksForTheGrantThatMakesItWork(t *testing.T) {
	m := newMachine(t, autonomy.Sandboxed, "")
	m.expect(policy.Edit, `
		allow src/new.go
		allow STORED/a.go
		allow /tmp/scratch.txt
		ask ~/notes/b.md => write:HOME/notes
		ask ~/top.md => write:HOME/top.md
		ask ~/new/deep/a.md => write:HOME/new/
		ask ../lib/l.go => write:HOME/src/lib
		ask ../beside.txt => write:HOME/src/beside.txt`)
	m.expect(policy.Read, `
		allow ~/notes/a.md
		ask ~/.codex/auth.json => HOME/.codex/auth.json`)
	m.Granted = grant.Set{grant.Thing(m.expand("write:HOME/notes"))}
	m.expect(policy.Edit, "allow ~/notes/b.md")
}

func TestAToolAsksOnceAndAFetchIsJudgedByItsHost(t *testing.T) {
	m := newMachine(t, autonomy.Sandboxed, "[[rule]]\neffect='allow'\nhost='docs.invalid'")
	m.expect(policy.Other, "ask mcp__db__query => tool:mcp__db__query\nallow TodoWrite")
	m.expect(policy.Fetch, "ask https://a.invalid/x => a.invalid\nallow https://docs.invalid/x")
	m.Granted = grant.Set{"tool:mcp__db__query", "a.invalid"}
	m.expect(policy.Other, "allow mcp__db__query\nask mcp__db__drop => tool:mcp__db__drop")
	m.expect(policy.Fetch, "allow https://a.invalid/y")
}

func TestRulesHoldInASandbox(t *testing.T) {
	m := newMachine(t, autonomy.Sandboxed, `
		[[rule]]
		effect = "deny"
		command = "rm -rf"
		[[rule]]
		effect = "deny"
		path = ["keys/**", "**/.env", "~/notes/*.md"]
		[[rule]]
		effect = "ask"
		command = "make"`)
	m.expect(policy.Execute, `
		deny for d in a b; do rm -rf "$d"; done
		deny cat STORED/keys/k
		deny cat ke*/k
		ask  make`)
	want := []string{m.expand("HOME/notes/a.md"), m.Project + "/.env", m.Project + "/keys"}
	if got := m.judge.Unreadable(m.Project); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLinksAreThoseOfTheSessionsTree(t *testing.T) {
	m := newMachine(t, autonomy.Edits, "")
	must(t, os.Symlink(m.expand("HOME/notes"), m.Tree+"/sessions-link"))
	must(t, os.Symlink(m.expand("HOME/notes"), m.Project+"/users-link"))
	m.expect(policy.Edit, "ask sessions-link/a.md => write:HOME/notes\nallow users-link/a.md")
}

func TestAStricterLevelStillAsksInASandbox(t *testing.T) {
	newMachine(t, autonomy.Safe, "").expect(policy.Execute, `
		ask make
		ask $X
		ask cat /etc/hostname
		ask curl https://a.invalid/x => a.invalid`)
}

func TestAWritableFolderLeavesWhatIsProtectedInIt(t *testing.T) {
	m := newMachine(t, autonomy.Sandboxed, "")
	shown := m.grantMounts(grant.Set{writing(m.expand("HOME"))})
	for path, want := range map[string]treatment{
		"HOME/notes/a.md": shared, "HOME/src/lib": shared,
		"HOME/src/app": readOnly, "HOME/.ssh/id": readOnly, "HOME/.config/gh": readOnly, "HOME/.codex": readOnly,
	} {
		if got := shown.at(m.expand(path)).how; got != want {
			t.Errorf("%s: got treatment %d, want %d", path, got, want)
		}
	}
}
