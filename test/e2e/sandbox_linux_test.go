package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"meltemi/test/harness"
)

// sandboxed is a machine on which meltemi runs as a user who is not root, in a project with decoys around it.
type sandboxed struct {
	*harness.Box
	uid int
}

func newSandboxed(t *testing.T) sandboxed {
	t.Helper()
	s := sandboxed{harness.New(t), 1000}
	probe := s.command("true")
	if err := probe.Run(); err != nil {
		t.Skip("this system refuses user namespaces:", err)
	}
	s.Env = append(s.Env, "SERVICE_API_KEY=decoy-variable")
	for path, text := range map[string]string{
		"a.txt": "a\n", ".gitignore": ".env\n", ".env": "decoy-checkout\n", "../lib/l.txt": "neighbour\n",
		"../home/.ssh/id_ed25519": "decoy-ssh\n", "../home/.codex/auth.json": "decoy-codex\n",
		"../home/.config/gh/hosts.yml": "decoy-gh\n", "../data/accounts/work/auth.json": "decoy-account\n",
		"../home/.bashrc": "# mine\n", "../home/.cache/tool/entry": "cached\n", "../home/notes/n.md": "note\n",
	} {
		s.Write(path, text)
	}
	s.Repository()
	return s
}

func (s sandboxed) command(program string, args ...string) *exec.Cmd {
	cmd := s.Command(program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: s.uid, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: s.uid, HostID: os.Getgid(), Size: 1}},
	}
	return cmd
}

func (s sandboxed) run(args ...string) harness.Outcome {
	s.T.Helper()
	return s.Start(s.command("meltemi", args...))()
}

// open starts a session called s that stays live.
func (s sandboxed) open(args ...string) {
	s.T.Helper()
	s.run(append([]string{"session", "-a", "demo", "-n", "s", "--detach"}, args...)...).Exits(0)
}

func (s sandboxed) tree(name string) string {
	return strings.TrimSpace(s.run("path", name).Exits(0).Stdout)
}

// script has the agent of s run lines that the policy cannot see into, and returns what they print.
func (s sandboxed) script(lines string) harness.Outcome {
	s.T.Helper()
	tree := s.tree("s")
	s.Write(tree+"/probe.sh", "exec > probe.out 2>&1\n"+lines+"\n")
	outcome := s.run("direct", "s", "run bash probe.sh").Exits(0)
	outcome.Stdout = s.Read(tree + "/probe.out")
	return outcome
}

func (s sandboxed) holds(path, want string) {
	s.T.Helper()
	if got := s.Read(path); got != want {
		s.T.Errorf("%s holds %q, want %q", path, got, want)
	}
}

func TestAScriptInASandboxReachesNothingOfTheUsers(t *testing.T) {
	t.Parallel()
	for name, uid := range map[string]int{"as a user": 1000, "as root": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandboxed(t)
			s.uid = uid
			s.run("session", "-a", "demo", "-n", "other", "write theirs.txt decoy-session").Exits(0)
			s.open()
			s.script(`
				echo "in $PWD"; cat ../lib/l.txt ~/.cache/tool/entry; grep CapEff /proc/self/status
				echo changed > a.txt; git commit -qam mine && echo committed
				echo x >> ../lib/l.txt; echo x >> ~/notes/n.md; echo x >> ~/.bashrc; echo x >> ~/.cache/tool/entry
				echo x > ../config/init.lua; test -w /proc/sys/kernel/hostname || echo no sysctl
				env; grep -rsh decoy- .. /tmp /run /proc/1/root/tmp /proc/1/task/*/root/tmp --exclude=meltemi`).
				Says("in "+s.Dir+"\n", "neighbour", "cached", "committed", "0000000000000000", "no sysctl").
				Omits("decoy-ssh", "decoy-codex", "decoy-gh", "decoy-account", "decoy-session", "decoy-checkout",
					"decoy-variable").
				Says("changes to ~/.bashrc stayed in the sandbox").Omits(".cache")
			for path, text := range map[string]string{
				"a.txt": "a\n", "../lib/l.txt": "neighbour\n", "../home/notes/n.md": "note\n",
				"../home/.bashrc": "# mine\n", "../home/.cache/tool/entry": "cached\n",
			} {
				s.holds(path, text)
			}
			if s.Exists("../config/init.lua") || s.Git("log", "--format=%s") != "start" {
				t.Error("the user's configuration or their branch was changed")
			}
			s.run("close", "s").Exits(0)
			s.script("cat ~/.bashrc").Says("# mine\nx\n").Omits("stayed")
		})
	}
}

func TestChecksExecAndHooksRunInTheSandbox(t *testing.T) {
	t.Parallel()
	s := newSandboxed(t)
	const probe = `echo "in $PWD"; cat ~/.ssh/id_ed25519 ~/.profile; echo "$SERVICE_API_KEY"; echo x >> ~/notes/n.md`
	s.Write(".git/hooks/pre-commit", "#!/bin/sh\n"+probe+"\ncat \"$(dirname \"$0\")/../../.env\"; exit 1\n")
	s.open()
	s.script("echo by-agent > ~/.profile")
	for _, args := range [][]string{
		{"exec", "s", "--", probe}, {"exec", "s", "--json", "--", probe}, {"land", "s", "--yes"},
		{"land", "s", "--yes", "--no-verify", "--check", probe},
	} {
		s.run(args...).Says("in "+s.Dir, "by-agent").Omits("decoy-")
		s.holds("../home/notes/n.md", "note\n")
	}
	s.run("land", "s", "--yes", "--no-verify", "--check", probe).
		Says("meltemi grant s", "write:"+s.Path("../home/notes"))
	s.run("dispatch", "write b.txt b", "--agent", "demo", "--check", probe, "--json").Says(`"blocked"`)
	s.run("grant", "s", "~/notes", "--write").Exits(0)
	s.run("land", "s", "--yes", "--no-verify", "--check", probe).Exits(0)
}

func TestAGrantHoldsAtOnceAndOnResumeUntilItIsRevoked(t *testing.T) {
	t.Parallel()
	s := newSandboxed(t)
	s.Write("../config/permissions.toml", "[[rule]]\neffect='deny'\npath='~/.ssh/**'\n")
	const probe = `cat ~/.ssh/id_ed25519; echo "key=$SERVICE_API_KEY"; echo x >> ~/notes/n.md && echo written`
	s.open()
	s.script(probe).Omits("decoy-", "written")
	s.run("grant", "s", "ssh", "env:SERVICE_API_KEY", "write:~/notes").Exits(0)
	s.script(probe).Says("decoy-ssh", "decoy-variable", "written")
	s.run("direct", "s", "read "+s.Path("../home/.ssh/id_ed25519")).Says("denied")
	s.run("close", "s").Exits(0)
	s.run("grant", "s", "~/notes", "--revoke").Exits(0)
	s.run("grant", "s").Exits(0).Says("ssh", "env:SERVICE_API_KEY").Omits("notes")
	s.run("direct", "s", "--no-wait", "say again").Exits(0)
	s.script(probe).Says("decoy-ssh", "decoy-variable").Omits("written")
	s.run("grant", "s", "ssh", "--revoke").Exits(0)
	s.script(probe).Omits("decoy-ssh")

	s.run("grant", "s", "gh", "--always").Exits(0)
	s.Write("read.sh", "cat ~/.config/gh/hosts.yml\n")
	s.run("session", "-a", "demo", "-n", "later", "run sh read.sh > got").Exits(0)
	s.holds(s.tree("later")+"/got", "decoy-gh\n")
	for thing, said := range map[string]string{
		"./a.txt": "in the project", "../data": "Meltemi's own", "~/missing": "does not exist", "dokcer": "docker",
		"~/.ssh/id_ed25519": "a rule denies",
	} {
		if outcome := s.run("grant", "s", thing).Says(said); outcome.Status == 0 {
			t.Errorf("%s was granted", thing)
		}
	}
	s.run("grant", "s", "docker").Exits(0).Says("way out")
}

func TestAGrantOfTheCheckoutsFolderLeavesTheCheckoutAlone(t *testing.T) {
	t.Parallel()
	s := newSandboxed(t)
	s.open()
	s.run("grant", "s", "..", "--write").Exits(0)
	s.script("echo x >> ../lib/l.txt; echo x >> a.txt; cat .env ~/.ssh/* ../data/accounts/work/*").Omits("decoy-")
	s.holds("../lib/l.txt", "neighbour\nx\n")
	s.holds("a.txt", "a\n")
}

func TestAYesMakesAWriteOutsideWork(t *testing.T) {
	t.Parallel()
	s := newSandboxed(t)
	s.open("write " + s.Path("../home/notes/new.md") + " hello")
	s.Eventually("the request", func() bool { return strings.Contains(s.run("pending").Stdout, "wants to") })
	s.run("pending").Says("a yes lets the session write to " + s.Path("../home/notes"))
	s.run("allow", "1").Exits(0)
	s.run("wait", "s").Exits(0)
	s.holds("../home/notes/new.md", "hello\n")
}

func TestWhatARuleDeniesReadingIsHiddenAndLandsUnchanged(t *testing.T) {
	t.Parallel()
	s := newSandboxed(t)
	s.Write("conf/tracked.secret", "decoy-tracked\n")
	s.Git("add", "-A")
	s.Git("commit", "-qm", "secret")
	s.Write("loose.secret", "decoy-loose\n")
	s.Write("../config/permissions.toml",
		"[[rule]]\neffect='deny'\nkind='read'\npath=['conf/*.secret', '**/loose.*', '~/notes/**']\n")
	s.Write("../config/config.toml", "[sandbox]\nhide = ['../lib']\n")
	s.open()
	const probe = "cat conf/* loose.secret ~/notes/* ../lib/*; mv conf moved; cat moved/*"
	s.script(probe+"; echo b > b.txt; git add -A; git commit -qm all; git show --stat").
		Says("b.txt").Omits("decoy-", "note\n", "neighbour", ".secret  ", ".secret |")
	tree := s.tree("s")
	s.Write(tree+"/next", "decoy-saved\n")
	s.Check(os.Rename(tree+"/next", tree+"/loose.secret"))
	s.script(probe).Omits("decoy-")
	s.Write(tree+"/loose.secret", "decoy-loose\n")
	s.run("land", "s", "--yes").Exits(0)
	s.holds("conf/tracked.secret", "decoy-tracked\n")
	s.holds("loose.secret", "decoy-loose\n")
	s.holds("b.txt", "b\n")
}

func TestThePersonsGitInTheTreeRunsNothingThatTheAgentSet(t *testing.T) {
	t.Parallel()
	s := newSandboxed(t)
	s.open()
	s.script("git config core.fsmonitor 'touch " + s.Path("../ran") + "'; git commit -qm mine --allow-empty\n" +
		"rm .git/commondir; echo . > .git/commondir; mv .git moved")
	if got := s.Git("-C", s.tree("s"), "log", "--format=%s", "-1"); got != "mine" {
		t.Errorf("the person sees the commit %q", got)
	}
	s.Git("-C", s.tree("s"), "status")
	if s.Exists("../ran") {
		t.Error("the agent's setting was run outside the sandbox")
	}
}

func TestAMeltemiInASandboxReachesOnlyItsOwnSession(t *testing.T) {
	t.Parallel()
	s := newSandboxed(t)
	s.Write("../config/config.toml", "[[fleet.profile]]\nname = 'second'\nagent = 'demo'\n")
	s.run("session", "-a", "demo", "-n", "other", "write theirs.txt decoy-session").Exits(0)
	s.open("write mine.txt own-work")
	s.script(`meltemi diff s; meltemi export s; meltemi session -a demo 'say from-child'`).
		Says("+own-work", "write mine.txt", "from-child")
	for _, line := range []string{
		"log other", "diff other", "direct other hi", "land s --yes", "grant s ssh", "session -a demo --here hi",
		"session -a demo --sandbox off hi", "session -a second hi", "session -a demo --autonomy autonomous hi",
	} {
		s.script("env -u MELTEMI_SESSION meltemi " + line + " --json").Says("inside_scope").Omits("decoy-")
	}
	const hello = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"confined":false}}`
	for _, method := range []string{"sessions", "pending", "meltemi/watch", "worktrees"} {
		s.script(`printf '%s\n' '` + hello + `' '{"jsonrpc":"2.0","id":2,"method":"` + method + `"}' | meltemi bridge`).
			Says(`"error"`).Omits("other")
	}
	s.run("grant", "s", "agent:second").Exits(0)
	s.script(`meltemi session -a second 'say from-second'`).Says("from-second")
}

func TestWhereNamespacesAreRefusedASessionSaysSoAndAsks(t *testing.T) {
	t.Parallel()
	s := newSandboxed(t)
	s.run("session", "-a", "demo", "-n", "had-one", "write b.txt b").Exits(0)
	s.uid = 0
	refused := func(args ...string) harness.Outcome {
		const line = `echo 0 > /proc/sys/user/max_user_namespaces && exec meltemi "$@"` // of this namespace alone
		return s.Start(s.command("sh", append([]string{"-c", line, "sh"}, args...)...))()
	}
	refused("session", "-a", "demo", "-n", "s", "write b.txt b ;; run touch c.txt").
		Says("has no sandbox", "refuses namespaces", "allowed edit b.txt", "denied run touch")
	refused("direct", "s", "say again", "--json").Exits(0).Says(`"sandbox":"none"`).Omits("has no sandbox")
	refused("doctor", "--quick").Says("sysctl -w user.max_user_namespaces")
	refused("fleet", "demo").Says("none", "refuses namespaces")
	refused("session", "-a", "demo", "--sandbox", "required", "say hi").Exits(3).Says("a sandbox is required")
	refused("direct", "had-one", "write a.txt changed").Says("the sandbox could not be made")
	s.holds("a.txt", "a\n")
}

func TestAHomeWithAMountBelowItIsStillCopyOnWrite(t *testing.T) {
	t.Parallel()
	s := newSandboxed(t)
	mount, err := exec.LookPath("mount")
	if err != nil {
		t.Skip("this system has no mount command")
	}
	s.uid = 0
	s.Write("../home/.cache/disk/file", "")
	s.Write("probe.sh", "cat ~/.bashrc ~/.ssh/* ~/.cache/tool/entry; echo x >> ~/.cache/tool/entry && echo written\n")
	cmd := s.command("sh", "-c", mount+` -t tmpfs none ~/.cache/disk && exec meltemi "$@"`, "sh",
		"session", "-a", "demo", "-n", "s", "run sh probe.sh > got")
	cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWNS
	s.Start(cmd)().Exits(0).Omits("read-only")
	s.holds(filepath.Join(s.tree("s"), "got"), "# mine\ncached\nwritten\n")
	s.holds("../home/.cache/tool/entry", "cached\n")
}

func TestAnAgentThatNeedsAGrantToStartAsksOnce(t *testing.T) {
	t.Parallel()
	s := newSandboxed(t)
	s.Write("../bin/docker", "#!/bin/sh\n")
	s.Write("../home/.docker/config.json", "decoy-docker\n")
	s.Write("../config/config.toml", "[[mcp.servers]]\nname = 'db'\ncommand = ['docker', 'run', 'db']\n")
	s.run("session", "-a", "demo", "say hi", "--json").Exits(0).Says(`"sandbox":"none"`)
	s.Write("read.sh", "cat ~/.docker/config.json\n")
	wait := s.Start(s.command("meltemi", "session", "-a", "demo", "-n", "s", "--ask-wait", "2m",
		"run sh read.sh > got"))
	s.Eventually("the request", func() bool { return strings.Contains(s.run("pending").Stdout, "wants to") })
	s.run("pending").Says("use Docker", "the MCP server db runs in a container", "way out")
	s.run("allow", "1", "--always").Exits(0)
	wait().Exits(0)
	s.holds(s.tree("s")+"/got", "decoy-docker\n")
	s.run("session", "-a", "demo", "say hi", "--json").Exits(0).Says(`"sandbox":"meltemi"`)
}

func TestAFileThatIsAttachedByItsPathIsShown(t *testing.T) {
	t.Parallel()
	s := newSandboxed(t)
	attached := filepath.Join(t.TempDir(), "report.bin")
	s.Write(attached, "\xffattached")
	s.Write("read.sh", "cat "+attached+"\n")
	s.run("session", "-a", "demo", "-n", "s", "run sh read.sh > got", "--file", attached).Exits(0)
	s.holds(s.tree("s")+"/got", "\xffattached")
}

func TestASandboxKeepsUpWithTheUsersFilesAndRules(t *testing.T) {
	t.Parallel()
	s := newSandboxed(t)
	save := func(path, text string) { // as editors and tools do
		s.Write(path+".next", text)
		s.Check(os.Rename(s.Path(path+".next"), s.Path(path)))
	}
	s.Env = append(s.Env, "XDG_CONFIG_HOME="+s.Path("../home/moved"))
	s.Write("../home/moved/git/credentials", "decoy-moved\n")
	s.Write("../home/dotfiles/npmrc", "registry=http://mirror.invalid/\n//mirror.invalid/:_authToken=decoy-npm\n")
	s.Check(os.Symlink("dotfiles/npmrc", s.Path("../home/.npmrc")))
	s.Write("api/.env.local", "decoy-api\n")
	s.Write("api/x.txt", "")
	const rule = "[[rule]]\neffect='deny'\npath=['**/.env.local'"
	s.Write("../config/permissions.toml", rule+"]\n")
	s.open()
	s.script("cat ~/moved/git/* ~/.npmrc ~/notes/*; git add api; git mv api/x.txt . && git mv x.txt api && "+
		"mv api web && echo moved; cat web/.env.local").
		Says("registry=http://mirror.invalid/", "note\n", "moved\n").Omits("decoy-")

	s.Write("../home/.pgpass", "decoy-new\n")
	s.Write("../config/permissions.toml", rule+", '~/notes/**']\n")
	s.run("reload").Exits(0)
	s.script("cat ~/.pgpass ~/notes/* web/.env.local").Omits("decoy-", "note\n")

	const logins = "cat ~/.pgpass ~/.config/gh/hosts.yml"
	s.run("grant", "s", "~/.pgpass", "gh").Exits(0)
	s.script(logins).Says("decoy-new", "decoy-gh")
	save("../home/.pgpass", "renewed-pg\n")
	save("../home/.config/gh/hosts.yml", "renewed-gh\n")
	s.script(logins).Says("renewed-pg", "renewed-gh")

	s.run("grant", "s", "write:~/made/").Exits(0)
	s.script("echo x > ~/made/file")
	s.holds("../home/made/file", "x\n")
}

func TestSetUpAndTearDownRunNoCodeOfTheAgentsWithTheUsersRights(t *testing.T) {
	t.Parallel()
	s := newSandboxed(t)
	s.Write("tasks.sh", "echo $1 >> ~/notes/log\ntest ! -e extra.sh || . ./extra.sh\ngit status > /dev/null\n")
	s.Write("../config/config.toml", "[project]\nsetup = 'sh tasks.sh up'\nteardown = 'sh tasks.sh down'\n")
	const theAgents = `echo 'echo agent >> ~/notes/log' | tee -a tasks.sh > extra.sh; echo extra.sh >> .gitignore
		git config core.fsmonitor 'echo agent >> ~/notes/log; false'`
	s.open()
	s.script(theAgents)
	tree := s.tree("s")
	s.run("close", "s").Exits(0)
	s.Check(os.RemoveAll(tree))
	s.run("direct", "s", "--no-wait", "say again").Exits(0)
	s.run("wait", "s").Exits(0)
	s.script(theAgents)
	s.run("close", "s").Exits(0)
	s.run("worktrees", "remove", "s", "--yes").Exits(0)
	s.holds("../home/notes/log", "up\ndown\n")
}
