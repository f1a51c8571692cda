package enclosure

import (
	"errors"
	"net"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"meltemi/internal/scope"
	"meltemi/internal/scope/supervisor"
)

const (
	fromInside  = supervisor.Inside
	fromOutside = supervisor.Outside
)

// New returns an enclosure for a command that is yet to start. filesOnly is as in scope.Namespaces.
func New(filesOnly bool) (*Enclosure, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	near := os.NewFile(uintptr(ends[0]), "sandbox")
	defer near.Close()
	far := os.NewFile(uintptr(ends[1]), "sandbox")
	conn, err := net.FileConn(near)
	if err != nil {
		return nil, errors.Join(err, far.Close())
	}
	control, _ := conn.(*net.UnixConn)
	return &Enclosure{Namespaces: &scope.Namespaces{Control: far, FilesOnly: filesOnly}, control: control}, nil
}

// exchange sends a request, and returns the descriptor that came with its answer, if any.
func (e *Enclosure) exchange(request string) (*os.File, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, err := e.control.Write([]byte(request)); err != nil {
		return nil, ErrEnded
	}
	answer := make([]byte, 8)
	rights := make([]byte, unix.CmsgSpace(4))
	size, rightsSize, _, _, err := e.control.ReadMsgUnix(answer, rights)
	if err != nil || size == 0 {
		return nil, ErrEnded
	}
	if number, _ := strconv.Atoi(string(answer[:size])); number != 0 {
		return nil, syscall.Errno(number)
	}
	messages, err := unix.ParseSocketControlMessage(rights[:rightsSize])
	if len(messages) == 0 {
		return nil, err
	}
	descriptors, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(descriptors[0]), "sandbox"), nil
}

// Enter waits for the supervisor, and opens Stage and Inside.
func (e *Enclosure) Enter() (err error) {
	if err := e.mount(fromOutside, "tmpfs", stagePoint, "mode=0700"); err != nil {
		return err
	}
	e.Stage, err = e.openRoot(fromOutside, stagePoint)
	if err != nil {
		return err
	}
	e.Inside, err = e.openRoot(fromInside, "/")
	return err
}

func (e *Enclosure) openRoot(view, path string) (*os.Root, error) {
	folder, err := e.ask(supervisor.RequestOpen, view, path)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	root, err := os.OpenRoot(pathOf(folder))
	if err == nil {
		e.hold(root)
	}
	return root, err
}

// pathOf returns a path that leads to an open file, in whichever namespace that is.
func pathOf(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) }

func (e *Enclosure) mount(view, kind, target, options string) error {
	return e.do(supervisor.RequestMount, view, kind, target, options)
}

func (e *Enclosure) bind(view, source, target string, access Access) error {
	if access == ReadOnly {
		return e.do(supervisor.RequestBind, view, source, target, supervisor.ReadOnly)
	}
	return e.do(supervisor.RequestBind, view, source, target)
}

// Unmount takes away the latest mount at target.
func (e *Enclosure) Unmount(target string) error { return e.do(supervisor.RequestUnmount, target) }

// IsMounted reports whether something is mounted at path. A mount goes when the file under it is replaced
// from outside.
func (e *Enclosure) IsMounted(path string) bool {
	root, err := e.Inside.Open(".")
	if err != nil {
		return false
	}
	defer root.Close()
	file, err := unix.Openat2(int(root.Fd()), path, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_IN_ROOT,
	})
	if err != nil {
		return false
	}
	defer unix.Close(file)
	var status unix.Statx_t
	err = unix.Statx(file, "", unix.AT_EMPTY_PATH, 0, &status)
	return err == nil && status.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// Isolate makes every file read-only, gives the sandbox its own /proc, switches its loopback on, and takes all
// privileges from the command. A system that refuses a sandbox refuses one of these.
func (e *Enclosure) Isolate() error {
	if err := e.do(supervisor.RequestSeal); err != nil {
		return err
	}
	if err := e.mount(fromInside, "proc", "/proc", ""); err != nil {
		return err
	}
	if err := e.raiseLoopback(); err != nil {
		return err
	}
	return e.do(supervisor.RequestDisarm)
}

// ShieldMachine follows Isolate. It keeps the command from the machine's devices and the kernel's settings.
func (e *Enclosure) ShieldMachine() error {
	// Root owns these, and so needs no capability to change the machine through them. In a container, any user id
	// may stand for the machine's root.
	for _, path := range []string{"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs"} {
		if err := e.Pin(path); err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	return e.mountDevices()
}

func (e *Enclosure) mountDevices() error {
	err := errors.Join(e.Stage.MkdirAll("dev/pts", 0o755), e.Stage.Mkdir("dev/shm", 0o700))
	for name, target := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2",
	} {
		err = errors.Join(err, e.Stage.Symlink(target, "dev/"+name))
	}
	if err := errors.Join(err, e.Mount(Staged("dev"), "/dev", Writable)); err != nil {
		return err
	}
	// A device is still written to through a read-only mount, but its owner and mode cannot be changed.
	for _, device := range []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"} {
		if err := e.Mount(device, device, ReadOnly); err != nil {
			return err
		}
	}
	return e.mount(fromInside, "devpts", "/dev/pts", "ptmxmode=0666,mode=0620")
}

// Run starts the command in dir.
func (e *Enclosure) Run(dir string) error {
	_, err := e.exchange(supervisor.RequestRun + "\x00" + dir + "\x00")
	if errors.Is(err, ErrEnded) { // a quick command may be over, and its supervisor gone, before the answer is sent
		return nil
	}
	return err
}
