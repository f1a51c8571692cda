package supervisor

import (
	"errors"
	"os"
	"runtime"
	"strconv"
	"syscall"
)

// A sandbox's supervisor starts in new namespaces, and carries out its owner's requests there. It decides nothing
// itself. A request is one packet of words, each ended by a NUL; the answer is an error number, which may come
// with a descriptor.
//
// It has two views of the files. One thread lives Inside, where the command is started. All others stay Outside,
// with the whole view, so that more can be brought in while the command runs.
const (
	// RequestMount has a view, a type of file system, a target and options.
	RequestMount = "mount"
	// RequestBind has the view of the source, the source, a target inside, and ReadOnly or nothing.
	// A link at the end of either path is not followed.
	RequestBind = "bind"
	// RequestSeal makes every mount inside read-only.
	RequestSeal = "seal"
	// RequestUnmount has a target inside.
	RequestUnmount = "unmount"
	// RequestOpen has a view and a folder, and is answered with its descriptor. Outside, that becomes the
	// working directory, from which a mount's options may name paths.
	RequestOpen = "open"
	// RequestSocket has the three numbers of socket(2), and is answered with a socket of the sandbox's network.
	RequestSocket = "socket"
	// RequestFilter has the flags of seccomp(2) and then, to the end of the packet, a program for the command.
	RequestFilter = "filter"
	// RequestDisarm keeps the command from having, or ever gaining, a capability.
	RequestDisarm = "disarm"
	// RequestRun starts the command, in the given folder.
	RequestRun = "run"

	Inside   = "inside"
	Outside  = "outside"
	ReadOnly = "read-only"
)

const (
	controlFD    = 4
	noDescriptor = -1
)

// keeper serves the requests. Its methods run on the thread that lives inside.
type keeper struct {
	argv       []string
	attributes *syscall.SysProcAttr
	started    chan int // gets the command's process id, and is closed once no request can come
}

// startSandboxed serves the owner until it has the command started, and goes on serving afterwards.
func startSandboxed(argv []string, attributes *syscall.SysProcAttr) (child int, err error) {
	if err := errors.Join(closeOnExec(), forbidInspection(), stopPropagation()); err != nil {
		return 0, err
	}
	k := keeper{argv: argv, attributes: attributes, started: make(chan int, 1)}
	go k.serve()
	child, started := <-k.started
	if !started {
		return 0, errors.New("its sandbox could not be made")
	}
	return child, nil
}

func (k *keeper) serve() {
	runtime.LockOSThread()
	refusal := syscall.Unshare(syscall.CLONE_FS | syscall.CLONE_NEWNS)
	packet := make([]byte, 16<<10)
	for {
		size, err := syscall.Read(controlFD, packet)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if size <= 0 {
			break
		}
		if refusal != nil {
			answer(noDescriptor, refusal)
			continue
		}
		answer(k.carryOut(request(packet[:size])))
	}
	close(k.started)
	select {} // the command is killed if the thread that started it ends
}

func answer(descriptor int, err error) {
	var number syscall.Errno
	if err != nil && !errors.As(err, &number) {
		number = syscall.EINVAL
	}
	var rights []byte
	if err == nil && descriptor != noDescriptor {
		rights = syscall.UnixRights(descriptor)
		defer syscall.Close(descriptor) //nolint:errcheck // the owner has its own by then
	}
	_ = syscall.Sendmsg(controlFD, []byte(strconv.Itoa(int(number))), rights, nil, syscall.MSG_NOSIGNAL)
}

// request is what is left of a packet.
type request string

func (r *request) word() string {
	text := string(*r)
	for i := range len(text) {
		if text[i] == 0 {
			*r = request(text[i+1:])
			return text[:i]
		}
	}
	return ""
}

func (r *request) number() int {
	number, _ := strconv.Atoi(r.word())
	return number
}

func (k *keeper) carryOut(r request) (descriptor int, err error) {
	switch r.word() {
	case RequestMount:
		view, kind, target, options := r.word(), r.word(), r.word(), r.word()
		return within(view, func() (int, error) {
			return noDescriptor, syscall.Mount(kind, target, kind, syscall.MS_NOSUID, options)
		})
	case RequestBind:
		return noDescriptor, bind(r.word(), r.word(), r.word(), r.word() == ReadOnly)
	case RequestSeal:
		return noDescriptor, makeReadOnly(workingDirectory, "/")
	case RequestUnmount:
		return noDescriptor, unmount(r.word())
	case RequestOpen:
		return openFolder(r.word(), r.word())
	case RequestSocket:
		return syscall.Socket(r.number(), r.number()|syscall.SOCK_CLOEXEC, r.number())
	case RequestFilter:
		flags := r.number()
		return installFilter(flags, []byte(r))
	case RequestDisarm:
		return noDescriptor, disarm()
	case RequestRun:
		return noDescriptor, k.run(r.word())
	}
	return noDescriptor, syscall.EINVAL
}

// within does something in one of the views. No other goroutine can run on the thread that is inside.
func within(view string, act func() (int, error)) (descriptor int, err error) {
	if view == Inside {
		return act()
	}
	done := make(chan struct{})
	go func() {
		descriptor, err = act()
		close(done)
	}()
	<-done
	return descriptor, err
}

func bind(view, source, target string, readOnly bool) error {
	copied, err := within(view, func() (int, error) { return copyMounts(source) })
	if err != nil {
		return err
	}
	defer syscall.Close(copied) //nolint:errcheck // nothing is written to it
	if readOnly {
		if err := makeReadOnly(copied, ""); err != nil {
			return err
		}
	}
	return attach(copied, target)
}

func openFolder(view, path string) (int, error) {
	return within(view, func() (int, error) {
		if view == Outside {
			if err := syscall.Chdir(path); err != nil {
				return noDescriptor, err
			}
		}
		return syscall.Open(path, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	})
}

func (k *keeper) run(dir string) error {
	if err := passNoCapabilities(); err != nil {
		return err
	}
	child, err := syscall.ForkExec(k.argv[0], k.argv, &syscall.ProcAttr{
		Dir:   dir,
		Env:   os.Environ(),
		Files: []uintptr{0, 1, 2},
		Sys:   k.attributes,
	})
	if err == nil {
		k.started <- child
	}
	return err
}
