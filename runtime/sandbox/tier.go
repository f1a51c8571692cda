package sandbox

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"meltemi/fleet"
	"meltemi/internal/enclosure"
	"meltemi/internal/fault"
	"meltemi/internal/proxy"
	"meltemi/internal/scope"
	"meltemi/internal/shellword"
)

// Mode is which sandbox the user wants. An empty one is Auto.
type Mode string

// The modes.
const (
	Auto     Mode = "auto"     // the best that can be had
	Required Mode = "required" // Meltemi's, or no session
	Agent    Mode = "agent"    // not Meltemi's, but the agent's own
	Off      Mode = "off"
)

func (m Mode) check() error {
	if slices.Contains([]Mode{"", Auto, Required, Agent, Off}, m) {
		return nil
	}
	return fault.Config.Errorf("mode cannot be %q", m).Try("use auto, required, agent or off")
}

// Tries reports whether Meltemi's sandbox is wanted.
func (m Mode) Tries() bool { return m.Obstacle() == nil }

// Obstacle returns the one that the mode itself is, or nil.
func (m Mode) Obstacle() *Obstacle {
	switch m {
	case Off:
		return &Obstacle{
			Reason:   "it is switched off",
			Remedy:   "remove mode from [sandbox] in config.toml",
			Expected: true,
		}
	case Agent:
		return &Obstacle{Reason: "the agent's own was asked for, and Meltemi does not yet verify any"}
	}
	return nil
}

// Obstacle is why a session cannot have Meltemi's sandbox.
type Obstacle struct {
	Reason string `json:"reason"`
	Remedy string `json:"remedy,omitzero"`
	// Hint stands for a Remedy that is too long for a notice.
	Hint string `json:"-"`
	// Expected says that the user would not count on a sandbox there, and so need not be told each time.
	Expected bool `json:"-"`
}

// Undeclared returns the obstacle of an agent whose entry does not say enough, or nil.
func Undeclared(entry *fleet.Entry) *Obstacle {
	if entry.CanBeSandboxed() {
		return nil
	}
	return &Obstacle{
		Reason:   "it is not known which folders " + entry.ID + " must write to",
		Remedy:   "declare it as a [[fleet.custom]] agent, with those folders as its state",
		Expected: true,
	}
}

// Obstacle returns what keeps this very session from having one, or nil. env is its agent's.
func (s *Sandbox) Obstacle(env []string, canAsk bool) *Obstacle {
	isInProject := func(folder string) bool { return isWithin(s.Project, folder) && !s.isMeltemis(folder) }
	switch {
	case s.home != "" && isWithin(s.Project, s.home), slices.ContainsFunc(s.Agent.Shared, isInProject):
		return &Obstacle{Reason: "the project holds your home folder, or the agent's login"}
	case s.Agent.OwnProxy != "":
		return &Obstacle{
			Reason: s.Agent.OwnProxy + " sends the agent through a proxy of its own",
			Remedy: "set HTTPS_PROXY in your environment instead",
		}
	case proxy.OnwardOf(func(name string) string { return valueIn(env, name) }).NeedsTLS():
		return &Obstacle{Reason: "your proxy is reached over https, which Meltemi does not speak"}
	}
	if wanted := s.Wanted(); len(wanted) > 0 && !canAsk {
		return &Obstacle{
			Reason: s.Agent.Bundles[string(wanted[0])] + ", and nobody can be asked to grant that",
			Remedy: fmt.Sprintf("add %q to grants under [sandbox] in config.toml", wanted[0]),
		}
	}
	return nil
}

var tried struct {
	sync.Mutex
	works bool
}

// Try makes a sandbox, and returns what stood in the way, or nil. Only a success is remembered.
func Try() *Obstacle {
	if runtime.GOOS != "linux" {
		return &Obstacle{Reason: "Meltemi's sandbox needs Linux", Expected: true}
	}
	tried.Lock()
	defer tried.Unlock()
	if tried.works {
		return nil
	}
	if err := makeEmptySandbox(); err != nil {
		return &Obstacle{
			Reason: fmt.Sprintf("this system refuses namespaces (%v)", err),
			Remedy: remedy(),
			Hint:   "`meltemi doctor` says how to allow them",
		}
	}
	tried.works = true
	return nil
}

// makeEmptySandbox really mounts, since some systems let the namespaces be made and then refuse all else.
func makeEmptySandbox() error {
	box, err := enclosure.New(false)
	if err != nil {
		return err
	}
	defer box.Close()
	process, err := scope.Start(scope.Command{Argv: []string{"nothing"}, Env: []string{}, Namespaces: box.Namespaces})
	if cause := errors.Unwrap(errors.Unwrap(err)); cause != nil {
		return cause
	}
	if err != nil {
		return err
	}
	_ = process.Stdin.Close()
	_ = process.Stdout.Close()
	if err := box.Enter(); err != nil {
		return err
	}
	if err := box.Isolate(); err != nil {
		return err
	}
	_, err = box.Listening()
	return err
}

//go:embed meltemi.apparmor
var appArmorProfile string

func setting(name string) string {
	text, _ := os.ReadFile("/proc/sys/" + name)
	return strings.TrimSpace(string(text))
}

// remedy is the step that lets this machine make namespaces.
func remedy() string {
	_, inDocker := os.Stat("/.dockerenv")
	_, inPodman := os.Stat("/run/.containerenv")
	switch {
	case setting("user/max_user_namespaces") == "0":
		return "run: sudo sysctl -w user.max_user_namespaces=15000"
	case setting("kernel/unprivileged_userns_clone") == "0":
		return "run: sudo sysctl -w kernel.unprivileged_userns_clone=1"
	case inDocker == nil || inPodman == nil:
		return "start the container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined " +
			"--security-opt systempaths=unconfined"
	case setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
		program, _ := os.Executable()
		return appArmorStep(program)
	}
	return "it takes Linux 5.12 or later, with user namespaces allowed to ordinary users"
}

// appArmorStep is the command that installs the profile, for a program that is at the given path.
func appArmorStep(program string) string {
	var lines []string
	for line := range strings.Lines(strings.ReplaceAll(appArmorProfile, "/usr/local/bin/meltemi", program)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	return `run: printf '%s\n' ` + shellword.Join(lines) +
		" | sudo tee /etc/apparmor.d/meltemi && sudo apparmor_parser -r /etc/apparmor.d/meltemi"
}
