package policy

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meltemi/fleet/autonomy"
	"meltemi/sessions/dialect"
)

const caseRules = `
[[rule]]
effect = "allow"
command = ["git status", "git log", "git fetch", "git stash", "go test", "cat", "grep", "echo"]

[[rule]]
effect = "allow"
kind = "edit"
path = "src/**"

[[rule]]
effect = "deny"
command = ["git push", "git clean", "rm"]

[[rule]]
effect = "deny"
path = ["protected/**", "**/.env"]
`

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newPolicy governs a new tree that holds src/a.go, protected/a, .env and a few links.
func newPolicy(t testing.TB, level autonomy.Level, rules string) *Policy {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	tree := filepath.Join(root, "data/worktrees/tree")
	p := &Policy{Subject: Subject{
		Agent:    "demo",
		Dir:      tree,
		Tree:     tree,
		Project:  filepath.Join(root, "project"),
		Home:     filepath.Join(root, "home"),
		Autonomy: level,
		Guarded:  []string{filepath.Join(root, "config"), filepath.Join(root, "data")},
		Secret:   []string{filepath.Join(root, "data/accounts")},
	}}
	plant(t, p, "src/a.go", "src/deep/b.go", "protected/a", ".env", ".git", "README.md", "~/notes")
	for name, target := range map[string]string{
		"shortcut": "protected",
		"down":     "src/deep",
		"away":     p.Subject.Home,
		"dangling": "protected/new",
		"loop":     "loop",
	} {
		check(t, os.Symlink(target, filepath.Join(tree, name)))
	}
	p.Rules, err = Parse("permissions.toml", rules)
	check(t, err)
	return p
}

func plant(t testing.TB, p *Policy, names ...string) {
	t.Helper()
	for _, name := range names {
		path := absolute(p.Subject.Tree, expandHome(p.Subject.Home, name))
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, nil, 0o600))
	}
}

func decide(p *Policy, kind dialect.Kind, subjects ...string) Ruling {
	return p.Decide(context.Background(), dialect.Imagine(kind, subjects...))
}

// expect checks a table whose lines read "VERDICT SUBJECT". In a subject ⏎ is a line end, ´ a
// backquote, and ROOT the folder that holds the home, config, data and project folders.
func expect(t *testing.T, p *Policy, kind dialect.Kind, table string) {
	t.Helper()
	spell := strings.NewReplacer("⏎", "\n", "␍", "\r", "´", "`", "ROOT", filepath.Dir(p.Subject.Home))
	for line := range strings.Lines(strings.TrimSpace(table)) {
		want, subject, _ := strings.Cut(strings.TrimSpace(line), " ")
		if got := decide(p, kind, spell.Replace(strings.TrimSpace(subject))); string(got.Verdict) != want {
			t.Errorf("%s %s: got %v, want %s", kind, strings.TrimSpace(subject), got.Opinion, want)
		}
	}
}

func TestCommands(t *testing.T) {
	expect(t, newPolicy(t, autonomy.Safe, caseRules), Execute, `
		allow git status -s
		ask   git statusx
		allow git log | grep fix
		ask   git status && make deploy
		deny  git fetch && git clean -fd
		allow echo "a; rm b"
		deny  echo $(rm x)
		allow cd src && git status
		allow /bin/bash -lc 'go test ./...'
		allow CI=1 go test ./...
		ask   LD_PRELOAD=./x.so go test
		ask   ./git status
		deny  /usr/bin/git push
		deny  git -C . push
		allow git stash push
		deny  env A=1 timeout 5 rm x
		deny  nohup rm x
		deny  command rm x
		deny  exec rm x
		deny  nice -n 5 rm x
		deny  time rm x
		deny  sudo rm x
		deny  xargs rm
		ask   sudo git status
		ask   xargs cat
		deny  cd protected && echo x > a
		ask   echo x > src/.git/config
		allow cat src/*.go
		ask   cat $VAR
		deny  cat prot*/a
		ask   cat ~/.ssh/id_rsa
		allow go test > src/out.log 2>&1
		allow go test 2>/dev/null
		ask   echo x > README.md
		deny  cat .env
		ask   $TOOL status
		ask   echo "unclosed`)
}

func TestEdits(t *testing.T) {
	p := newPolicy(t, autonomy.Safe, caseRules)
	expect(t, p, Edit, `
		allow src/new/a.go
		ask   src-old/a.go
		deny  src/../protected/a
		deny  shortcut/a
		deny  dangling
		deny  PROTECTED/a
		deny  src/.ENV
		deny  down/../../protected/a
		deny  down/../protected/a
		deny  @protected/a
		deny  file://ROOT/project/protected/a
		deny  ROOT/project/protected/a
		deny  ~/elsewhere/.env
		allow down/b.go
		ask   SRC/a.go
		ask   away/notes
		ask   loop/x
		ask   /proc/self/cwd/src/a.go`)
	got := decide(p, Edit, "src/a.go", "README.md")
	if got.Verdict != Ask || got.Summary != "edit src/a.go, README.md" {
		t.Errorf("two paths: %+v", got)
	}
}

func TestFilesThatGrantRightsAlwaysAsk(t *testing.T) {
	p := newPolicy(t, autonomy.Autonomous,
		"[[rule]]\neffect='allow'\npath=['**', '/**']\n[[rule]]\neffect='allow'\nkind='execute'")
	expect(t, p, Edit, `
		ask   .git/hooks/pre-commit
		ask   .git
		ask   .GIT/config
		ask   .meltemi/init.lua
		ask   .meltemi/changes/x/hook.lua
		ask   .meltemi/changes/../permissions.toml
		ask   .meltemi/changes/.git/config
		ask   .claude/settings.json
		ask   sub/opencode.json
		ask   ROOT/config/permissions.toml
		ask   ROOT/data/trust/x.json
		ask   ROOT/data/worktrees/other/a.go
		ask   ~/.bashrc
		allow .meltemi/changes/x/tasks.md
		allow .meltemi/specs/a/spec.md
		allow .meltemi/constitution.draft.md
		allow .gitignore
		allow .github/workflows/ci.yml`)
	expect(t, p, Execute, `
		ask   tee .git/config
		ask   python3 patch.py .claude/settings.json
		ask   git config core.hooksPath x
		ask   rm -rf .
		ask   cp src/a.go .meltemi/init.lua
		ask   cat ROOT/data/accounts/work/auth
		allow git config user.name
		allow git config --get-regexp user
		allow cat .meltemi/init.lua
		allow ls .git`)
}

func TestDisguisedCommands(t *testing.T) {
	expect(t, newPolicy(t, autonomy.Autonomous, caseRules), Execute, `
		deny  \rm x
		deny  "r"'m' x
		deny  r\⏎m x
		deny  RM x
		deny  rm.exe x
		deny  rm $X
		deny  git status⏎rm x
		deny  git status & rm x
		deny  (rm x)
		deny  { rm x; }
		deny  ! rm x
		deny  echo ´rm x´
		deny  cat <(rm x)
		deny  echo ${x:-$(rm x)}
		deny  echo $((1+$(rm x)))
		deny  A=$(rm x) git status
		deny  export A=$(rm x)
		deny  cat <<E⏎$(rm x)⏎E
		deny  echo x > $(rm x)
		deny  if true; then :; else rm x; fi
		deny  for f in a; do rm $f; done
		deny  while true; do rm x; done
		deny  case a in a) rm x;; esac
		deny  f() { rm x; }
		deny  rm x⏎echo "unclosed
		deny  sh -c 'bash -ec "rm x"'
		deny  bash -o pipefail -c 'rm x'
		deny  bash -O extglob -c 'rm x'
		deny  bash <<E⏎rm x⏎E
		deny  bash <<< 'rm x'
		deny  eval rm x
		deny  eval 'true; rm x'
		deny  trap 'rm x' EXIT
		deny  env -i rm x
		deny  env -S 'rm x'
		deny  /usr/bin/env -u A rm x
		deny  timeout -s KILL 5 rm x
		deny  sudo -u root -- rm x
		deny  find . -exec rm {} +
		deny  echo x | xargs -n1 -I{} rm {}
		deny  busybox rm x
		deny  setsid -f rm x
		deny  flock lock -c 'rm x'
		deny  builtin command rm x
		deny  uv run rm x
		deny  git --no-pager -c a=b push
		deny  git --git-dir x push
		deny  git "push"
		deny  git {push,origin}
		deny  /usr/lib/git-core/git-push
		ask   {rm,x}
		ask   r? -f
		ask   $'\x72m' x
		ask   =rm x
		ask   git $SUB
		ask   git -c alias.p=push p
		ask   alias ls=rm
		ask   PATH=. ; ls
		ask   export PATH=.
		ask   for PATH in .; do ls; done
		ask   printf -v PATH .
		ask   test -v 'a[$(rm x)]'
		ask   [[ 'x[$(rm x)]' -eq 1 ]]
		ask   echo @($(rm x))
		ask   echo a␍# ; rm x
		ask   echo a &>/dev/null rm x
		ask   echo rm x | sh
		ask   sudo make install
		ask   pushd src
		ask   cd - && echo > a
		ask   CDPATH=/ cd etc
		ask   # nothing
		allow git --no-pager stash push
		allow git log push
		allow git commit -m "$(cat <<'E'⏎Fix rm (and git push)⏎E⏎)"
		allow cat <<'E'⏎$(rm x)⏎E
		allow set -euo pipefail; export CI=1; make
		allow command -v rm
		allow bash build.sh`)
	if got := decide(newPolicy(t, autonomy.Safe, caseRules), Execute, "echo a # b \\\nrm x"); got.Verdict == Allow {
		t.Error("a comment's backslash hid a command")
	}
}

func TestDisguisedPaths(t *testing.T) {
	expect(t, newPolicy(t, autonomy.Safe, caseRules), Execute, `
		deny  cat ./src/../.env
		deny  cat .e"n"v
		deny  cat .en?
		deny  cat .[d-f]nv
		deny  cat .{env,x}
		deny  cat < .env
		deny  cat shortcut/a
		deny  cat down/../../.env
		deny  cat src/.?/protected/a
		deny  grep -f .env src/a.go
		deny  grep --reg=x .env
		deny  go test --env-file=.env
		deny  go test -fprotected/a
		deny  git log HEAD:.env
		deny  git -C protected log
		deny  A=.env go test
		deny  cd src; cat ../.env
		deny  cd down && cat ../../protected/a
		deny  cd down && cd .. && cat protected/a
		deny  cd nowhere; cat protected/a
		deny  (cd src); cat protected/a
		deny  cd src | cat protected/a
		deny  cd src & cat protected/a
		deny  cd src || cat protected/a
		deny  echo x && cd src; cat protected/a
		deny  bash -c 'cd src'; cat protected/a
		deny  echo x >& protected/a
		deny  echo x >| shortcut/a
		deny  echo x <> .env
		deny  > protected/a
		deny  { echo x; } > protected/a
		ask   echo x > $F
		ask   cat ~root/x
		ask   cat /proc/self/cwd/protected/a
		ask   cat /proc/1/environ
		ask   cat src/**/x
		ask   grep -r KEY .
		ask   grep -rn KEY
		ask   rg KEY
		ask   grep -d recurse KEY
		ask   cd .. && go test
		ask   ./env git status
		ask   ./bash -c 'git status'
		ask   BASH_ENV=x bash -c 'git status'
		ask   env GIT_DIR=x git status
		ask   /usr/bin/git status
		ask   echo x > /dev/tcp/example.com/80
		allow grep -r KEY src
		allow grep -r --include='*.go' KEY .
		allow grep .env src/a.go
		allow echo .env
		allow cd src; echo x > b.go
		allow timeout 5 nice go test
		allow cat /etc/hosts`)
}

func TestBuiltInReads(t *testing.T) {
	p := newPolicy(t, autonomy.Safe, "")
	plant(t, p, "src/bare/HEAD", "options/--pre=x")
	expect(t, p, Execute, `
		allow ls -la
		allow pwd
		allow cat src/a.go | head -n 5 | tail -3 | wc -l
		allow grep -n -A 3 '/api/' src/a.go
		allow rg -n --glob '*.go' 'func main'
		allow rg --files
		allow sed -n '1,80p' src/a.go
		allow sed -n '/^func [A-Z]/,/^}/p' src/a.go
		allow find . -name '*.go' -not -path './x/*'
		allow git --no-pager diff --stat HEAD~1..HEAD -- src
		allow git -C src log --oneline -5
		allow git show HEAD:src/a.go
		allow cat .env.example
		ask   cat .env
		ask   cat .env.local
		ask   head server.pem
		ask   git show HEAD:.env
		ask   rg --hidden KEY
		ask   rg -g '.env' KEY
		ask   rg -g '*' KEY
		ask   cat /etc/hosts
		ask   cat away/notes
		ask   ls ..
		ask   ls ~
		ask   cd
		ask   find / -name x
		ask   git diff ../x src/a.go
		ask   git -C .. status
		ask   cd src/bare && git status
		ask   cd options && rg x *
		ask   sed -i s/a/b/ src/a.go
		ask   sed -n '1w out' src/a.go
		ask   sed -n '1e id' src/a.go
		ask   sed -n -e 1p -e 'w x' src/a.go
		ask   sed -n -f script src/a.go
		ask   sed -n '/[/p;/]/e id' src/a.go
		ask   sed -n 1p -i src/a.go
		ask   find . -delete
		ask   find . -fprint x
		ask   find -L . -name x
		ask   find . -exec cat {} ';'
		ask   rg --pre sh x
		ask   rg -z x
		ask   wc --files0-from=list
		ask   git diff --output=x
		ask   git diff --ext
		ask   git -c core.fsmonitor=x status
		ask   git --exec-path=. status
		ask   git branch -D x
		ask   GIT_EXTERNAL_DIFF=x git diff
		ask   ls > list
		ask   ./ls
		ask   echo hello`)
}

// Without a sandbox, sandboxed is edits.
func TestAutonomyLevels(t *testing.T) {
	for _, row := range []struct {
		kind              dialect.Kind
		subject, verdicts string
	}{
		{Read, "src/a.go", "allow allow allow allow allow"},
		{Read, ".env", "ask ask ask ask ask"},
		{Read, "/etc/hosts", "ask ask ask ask ask"},
		{Edit, "src/a.go", "deny ask allow allow allow"},
		{Edit, ".env", "deny ask ask ask ask"},
		{Edit, "../x", "deny ask ask ask ask"},
		{Edit, "docs/x", "deny allow allow allow allow"},
		{Fetch, "https://example.com", "deny ask ask ask allow"},
		{Other, "mcp__db__query", "deny ask ask ask allow"},
		{Other, "TodoWrite", "allow allow allow allow allow"},
		{Execute, "git status", "allow allow allow allow allow"},
		{Execute, "cat /etc/hosts", "ask ask ask ask ask"},
		{Execute, "go test", "deny allow allow allow allow"},
		{Execute, "make", "deny ask ask ask allow"},
		{Execute, "ls > list", "deny ask allow allow allow"},
		{Execute, "$X", "deny ask ask ask ask"},
		{Execute, "rm -r src", "deny ask ask ask allow"},
	} {
		for i, want := range strings.Fields(row.verdicts) {
			p := newPolicy(t, autonomy.Levels[i],
				"[[rule]]\neffect='allow'\ncommand='go test'\n[[rule]]\neffect='allow'\npath='docs/**'")
			if got := decide(p, row.kind, row.subject); string(got.Verdict) != want {
				t.Errorf("%s: %s %s: got %v, want %s", autonomy.Levels[i], row.kind, row.subject, got.Opinion, want)
			}
		}
	}
}

func TestFileCommandsAreEdits(t *testing.T) {
	p := newPolicy(t, autonomy.Autonomous,
		"[[rule]]\neffect='deny'\nkind='edit'\npath=['protected/**', 'src/deep/*.go']")
	plant(t, p, "stage/protected/b")
	expect(t, p, Execute, `
		allow rm -f src/a.go
		allow rm away
		allow mkdir -p out/{a,b} && cp protected/a out
		allow mv README.md src
		allow chmod +x src/a.go
		allow cat protected/a
		allow ln -s a.go src/c.go
		allow go build ./...
		ask   rm -rf ~
		ask   rm -rf ../other
		ask   rm away/notes
		ask   rm -rf away/
		ask   rm -- /tmp/x
		ask   mv src/a.go /tmp
		ask   mv ~/notes .
		ask   cp -t /tmp src/a.go
		ask   cp src/a.go /tmp/x -S y
		ask   cp .env x
		ask   echo x | tee -a ~/notes
		ask   chmod -R 777 ~
		ask   ln -s /etc x
		ask   ln -s ../.. src/up
		ask   ln -s . x && echo > x/protected/a
		ask   dd of=/dev/sda
		ask   python3 fix.py protected/a
		deny  rm -rf protected
		deny  rm -rf src
		deny  mv src old
		deny  cp README.md protected
		deny  cp README.md shortcut/
		deny  cp --target=protected README.md
		deny  cp -r stage/. .
		deny  ln protected/a x
		deny  touch protected/new
		deny  sed -i s/a/b/ protected/a
		deny  find protected -delete
		deny  git diff --output=protected/a`)
}
