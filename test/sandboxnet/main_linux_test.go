package sandboxnet

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"meltemi/test/harness"
)

// This program runs three times: outside, then in new namespaces to furnish them, then there without privileges.
const (
	stageVariable = "MELTEMI_TEST_STAGE"
	furnishing    = "furnishing"
	testingInside = "testing"
)

// refusedStatus is that of a run whose namespaces are of no use.
const refusedStatus = 77

// The addresses that loopback is given. It answers for their neighbours too.
const (
	machineAddress = "203.0.113.1" // a public one of this machine's own
	publicAddress  = "203.0.113.10"
	privateAddress = "10.9.8.7"
)

const userID = 1000

// systemFiles take the place of the machine's, for these tests only. Ssh finds the home folder in passwd.
var systemFiles = map[string]string{
	"/etc/hosts": "127.0.0.1 localhost inward.test\n::1 localhost\n" +
		publicAddress + " one.test two.test three.test sub.one.test\n" +
		privateAddress + " intranet.test\n" +
		machineAddress + " machine.test\n",
	"/etc/resolv.conf":   "nameserver 127.0.0.1\n",
	"/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
	"/etc/passwd":        fmt.Sprintf("tester:x:%d:%[1]d::/nonexistent:/bin/sh\n", userID),
}

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "probe" {
		os.Exit(probe(os.Args[1], os.Args[2:]))
	}
	switch os.Getenv(stageVariable) {
	case furnishing:
		fmt.Println("skipped, since the namespaces cannot be used:", furnishAndGoOn())
		os.Exit(refusedStatus)
	case testingInside:
		harness.Main(m)
	default:
		os.Exit(runCutOff())
	}
}

// runCutOff builds meltemi, and runs the tests in their namespaces.
func runCutOff() (status int) {
	defer harness.Build()()
	program, err := install()
	if err != nil {
		fmt.Println(err)
		return 1
	}
	const nobody = 65534
	err = errors.ErrUnsupported
	if os.Getuid() == 0 { // who would own the machine's files under any name
		err = runAs(program, nobody, nobody)
	}
	var exit *exec.ExitError
	if err != nil && !errors.As(err, &exit) {
		err = runAs(program, os.Getuid(), os.Getgid())
	}
	if err != nil && !errors.As(err, &exit) {
		fmt.Println("skipped, since this system refuses namespaces:", err)
		return 0
	}
	if err == nil || exit.ExitCode() == refusedStatus {
		return 0
	}
	return 1
}

// install puts this program on the tests' PATH, as itself and as the probe, with the tools that only they need.
func install() (program string, err error) {
	for _, tool := range []string{"ssh", "node", "npm"} {
		if path, err := exec.LookPath(tool); err == nil {
			_ = os.Symlink(path, filepath.Join(harness.Bin, "real-"+tool))
		}
	}
	self, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return "", err
	}
	program = filepath.Join(harness.Bin, "sandboxnet.test")
	return program, errors.Join(
		os.WriteFile(program, self, 0o755),
		os.Link(program, filepath.Join(harness.Bin, "probe")),
		os.Chmod(harness.Bin, 0o755),
	)
}

// runAs runs the tests as a user who has the given ids outside.
func runAs(program string, uid, gid int) error {
	args := slices.DeleteFunc(slices.Clone(os.Args[1:]), func(arg string) bool { // they name files of the caller's
		return strings.HasPrefix(arg, "-test.testlogfile") || strings.HasPrefix(arg, "-test.gocoverdir")
	})
	again := exec.Command(program, args...)
	again.Dir = "/"
	again.Stdout = os.Stdout
	again.Stderr = os.Stderr
	again.Env = []string{stageVariable + "=" + furnishing, harness.BinVariable + "=" + harness.Bin}
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: userID, HostID: uid, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: userID, HostID: gid, Size: 1}},
		Credential:  &syscall.Credential{Uid: userID, Gid: userID, NoSetGroups: true},
		AmbientCaps: []uintptr{unix.CAP_NET_ADMIN, unix.CAP_SYS_ADMIN},
	}
	return again.Run()
}

// furnishAndGoOn readies the namespaces, and starts this program again without privileges. It returns if it fails.
func furnishAndGoOn() error {
	if err := errors.Join(furnishNetwork(), furnishFiles()); err != nil {
		return err
	}
	runtime.LockOSThread() // capabilities are a thread's
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return err
	}
	env := []string{stageVariable + "=" + testingInside, harness.BinVariable + "=" + os.Getenv(harness.BinVariable)}
	return syscall.Exec(os.Args[0], os.Args, env)
}

func furnishNetwork() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	up, _ := unix.NewIfreq("lo")
	up.SetUint16(unix.IFF_UP)
	err = unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, up)
	for label, address := range map[string]string{"lo:1": machineAddress, "lo:2": "10.0.0.1"} {
		alias, _ := unix.NewIfreq(label)
		err = errors.Join(err, alias.SetInet4Addr(net.ParseIP(address).To4()))
		err = errors.Join(err, unix.IoctlIfreq(socket, unix.SIOCSIFADDR, alias))
	}
	return err
}

func furnishFiles() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	const scratch = "/dev/shm"
	if err := unix.Mount("tmpfs", scratch, "tmpfs", 0, ""); err != nil {
		return err
	}
	for path, text := range systemFiles {
		if _, err := os.Stat(path); err != nil {
			continue
		}
		source := filepath.Join(scratch, filepath.Base(path))
		if err := os.WriteFile(source, []byte(text), 0o644); err != nil {
			return err
		}
		if err := unix.Mount(source, path, "", unix.MS_BIND, ""); err != nil {
			return err
		}
	}
	return nil
}
