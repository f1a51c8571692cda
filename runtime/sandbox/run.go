package sandbox

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"net"
	"os"
	"path"
	"sync"

	"meltemi/internal/enclosure"
	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/proxy"
	"meltemi/internal/scope"
)

// Purpose says what a run is for.
type Purpose int

// The purposes.
const (
	// ForCommand is a check or `exec`. It has no login of the agent's, and nobody is asked about its connections.
	ForCommand Purpose = iota
	// ForTerminal is ForCommand, on the person's terminal.
	ForTerminal
	// ForHooks is ForCommand, with the user's checkout to be read.
	ForHooks
	// ForUser is one of the user's own commands, set-up or tear-down. Only the tree's path is changed for it.
	ForUser
	ForAgent
)

// Run is one command, with all that it starts, in a sandbox. Start Command, and Close the run once that has ended.
// Meanwhile the sandbox is made, and only then does the command's own program start.
type Run struct {
	*Sandbox
	Command scope.Command

	purpose  Purpose
	box      *enclosure.Enclosure
	network  *network
	scratch  string // on disk, for its overlays
	programs []string
	trusted  bool           // the project's own agent settings apply
	serve    func(net.Conn) // takes a client of Endpoint
	built    chan struct{}  // guards err
	err      error

	withheld     []string // the names of variables
	usersStartup string   // the BASH_ENV that the user had

	mu          sync.Mutex // guards the rest, and is held while mounts change
	masked      []string   // the folders that are hidden
	concealed   []string   // what the rules hide
	granted     layout
	anchored    []fs.FileInfo // the folders that cannot be moved
	watched     []string
	covered     map[string]bool // the paths that have been given a mask
	layered     []string        // the folders that are copy-on-write
	notCopied   []string        // and those that could not be made so
	mountPoints []string        // the machine's
}

// Enclose prepares a run of a command whose folder is in the tree.
func (s *Sandbox) Enclose(command scope.Command, purpose Purpose) (*Run, error) {
	r, err := s.newRun(command, purpose)
	if err == nil {
		r.network.judge = &unattended{run: r}
		go r.build()
	}
	return r, err
}

// EncloseUsers is Enclose for one of the user's own commands.
func (p Place) EncloseUsers(command scope.Command) (*Run, error) {
	return (&Sandbox{Config: Config{Place: p}}).Enclose(command, ForUser)
}

func (s *Sandbox) newRun(command scope.Command, purpose Purpose) (*Run, error) {
	box, err := enclosure.New(purpose == ForUser)
	if err != nil {
		return nil, NotMade(err)
	}
	r := &Run{
		Sandbox:  s,
		Command:  command,
		purpose:  purpose,
		box:      box,
		scratch:  s.in("runs", rand.Text()),
		programs: []string{command.Argv[0]},
		built:    make(chan struct{}),
		covered:  map[string]bool{},
	}
	r.network = newNetwork(r, proxy.OnwardOf(func(name string) string { return valueIn(command.Env, name) }))
	r.Command.Namespaces = box.Namespaces
	r.Command.Dir = s.Seen(command.Dir)
	if purpose != ForUser {
		r.Command.Env = r.environment(command.Env)
	}
	return r, nil
}

func (r *Run) build() {
	defer close(r.built)
	steps := []func() error{
		r.box.Enter, r.box.Isolate, r.box.ShieldMachine, r.furnish, r.applyGrants, r.openNetwork, r.guard,
	}
	if r.purpose == ForUser {
		steps = []func() error{r.box.Enter, r.furnishForUser}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			r.err = NotMade(err)
			r.box.Close()
			return
		}
	}
	if err := r.box.Run(r.Command.Dir); err != nil {
		r.err = fault.Refused.Errorf("%s could not be started in the sandbox: %w", r.Command.Argv[0], err).
			Try("check that it is a program, and that the sandbox shows it; `grant` can add its folder")
		r.box.Close()
	}
}

// NotMade is the error for a sandbox that could not be made.
func NotMade(err error) error {
	return fault.Refused.Errorf("nothing was started, because the sandbox could not be made: %w", err).
		Try("`meltemi doctor` says what this machine lacks; a new session can do without, with --sandbox off")
}

func (r *Run) openNetwork() error {
	if r.serve != nil {
		listener, err := r.box.ListenOnFile(stagedOwn, path.Base(Endpoint))
		if err != nil {
			return err
		}
		r.network.accept(listener, r.serve)
	}
	return r.network.open()
}

func (r *Run) guard() error {
	switch r.purpose {
	case ForAgent: // its tree may still be being filled
		return nil
	case ForTerminal:
		return errors.Join(r.box.ProtectTerminal(), r.nameTerminal(), r.Prepare())
	}
	return r.Prepare()
}

// nameTerminal gives the person's terminal a name in the sandbox's /dev, where programs look for it.
func (r *Run) nameTerminal() error {
	device, _ := os.Readlink("/proc/self/fd/0")
	if !isWithin("/dev/pts", device) {
		return nil
	}
	return r.mount(mount{target: "/dev/console", source: device})
}

// Started waits until the command's program has started, or cannot.
func (r *Run) Started() error {
	<-r.built
	return r.err
}

// Close lets go of the sandbox. It returns the reason if the command's program never started.
func (r *Run) Close() error {
	r.box.Close()
	err := r.Started()
	r.box.Close() // what was opened meanwhile
	r.network.close()
	_ = fspath.RemoveAll(r.scratch) // what is left goes with the session's caches
	return err
}
