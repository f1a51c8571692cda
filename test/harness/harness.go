// Package harness runs the real meltemi binary in a sandbox: a scratch home, an environment made
// from nothing, and a PATH that holds only ordinary tools, so that no agent of this machine is found.
package harness

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"meltemi/internal/jsonx"
)

// BinVariable names a folder that Build has already filled, to share it with a child process.
const BinVariable = "MELTEMI_TEST_BIN"

// Patience bounds every wait in a test. It is long because it is only reached on failure.
const Patience = 2 * time.Minute

// Bin is the only folder on a sandbox's PATH. It holds meltemi, the puppet agent and links to tools.
var Bin string

var tools = strings.Fields(`git sh bash env cat ls cp mv rm mkdir rmdir touch ln chmod sleep true false test
	echo printf pwd head tail wc grep sed awk find sort tr cut tee diff xargs dirname basename uname id date seq
	setsid nohup timeout kill readlink mktemp stty which getconf ldd ps pgrep git-lfs git-crypt`)

// Root is the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Main builds meltemi, runs the tests and cleans up. Call it from TestMain.
func Main(m *testing.M) {
	cleanup := Build()
	defer cleanup()
	m.Run()
}

// Build fills Bin, with the race detector if the tests have it.
func Build() (cleanup func()) {
	Bin = os.Getenv(BinVariable)
	if Bin != "" {
		return func() {}
	}
	var err error
	Bin, err = os.MkdirTemp("", "meltemi-bin")
	if err != nil {
		panic(err)
	}
	args := []string{"build", "-ldflags=-s -w", "-o", Bin}
	if DetectsRaces() {
		args = append(args, "-race")
	}
	build := exec.Command("go", append(args, ".", "./test/puppet")...)
	build.Dir = Root()
	if out, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("building meltemi: %v\n%s", err, out))
	}
	for _, tool := range tools {
		if path, err := exec.LookPath(tool); err == nil {
			_ = os.Symlink(path, filepath.Join(Bin, tool))
		}
	}
	return func() { _ = os.RemoveAll(Bin) }
}

// DetectsRaces reports whether the tests, and so meltemi, are built with the race detector.
func DetectsRaces() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// CanSandbox reports whether meltemi can give a session its own sandbox on this machine.
var CanSandbox = sync.OnceValue(func() bool {
	root, err := os.MkdirTemp("", "box")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(root) //nolint:errcheck // it is a temporary folder
	fleet := exec.Command(filepath.Join(Bin, "meltemi"), "fleet", "demo", "--json")
	fleet.Env = Environment(root)
	fleet.Dir = root
	out, err := fleet.Output()
	if err != nil {
		panic(err)
	}
	return bytes.Contains(out, []byte(`"sandbox":"meltemi"`))
})

// NeedSandbox skips a test where meltemi cannot sandbox a session.
func NeedSandbox(t testing.TB) {
	t.Helper()
	if !CanSandbox() {
		t.Skip("this machine cannot sandbox a session")
	}
}

// Environment is all that a sandbox rooted at root passes on.
func Environment(root string) []string {
	return []string{
		"PATH=" + filepath.Join(root, "bin") + string(os.PathListSeparator) + Bin,
		"HOME=" + filepath.Join(root, "home"),
		"MELTEMI_CONFIG_DIR=" + filepath.Join(root, "config"),
		"MELTEMI_DATA_DIR=" + filepath.Join(root, "data"),
		"TERM=xterm-256color", "LANG=C.UTF-8", "SHELL=" + filepath.Join(Bin, "bash"), "GIT_CONFIG_NOSYSTEM=1",
		"GORACE=atexit_sleep_ms=0 halt_on_error=1 log_path=" + filepath.Join(root, "race"),
	}
}

// Prepare makes the folders that Environment names, and a git identity.
func Prepare(root string) error {
	for _, dir := range []string{"bin", "home", "config", "project"} {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o700); err != nil {
			return err
		}
	}
	identity := "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
	return os.WriteFile(filepath.Join(root, "home", ".gitconfig"), []byte(identity), 0o600)
}

// TearDown stops what was left in the background under root, and returns any report of the race detector.
func TearDown(root string) (races string) {
	stop := exec.Command(filepath.Join(Bin, "meltemi"), "stop")
	stop.Env = Environment(root)
	stop.Dir = root
	_ = stop.Run()
	reports, _ := filepath.Glob(filepath.Join(root, "race.*"))
	for _, path := range reports {
		report, _ := os.ReadFile(path)
		races += string(report)
	}
	return races
}

// Box is one user's machine. Its fields may be changed between commands.
type Box struct {
	T    testing.TB
	Root string // holds bin, home, config, data and project
	Dir  string // where commands run; at first, the project
	Env  []string
}

// New makes an empty sandbox.
func New(t testing.TB) *Box {
	t.Helper()
	scratch, err := os.MkdirTemp("", "box")
	if err != nil {
		t.Fatal(err)
	}
	root, _ := filepath.EvalSymlinks(scratch)
	if err := Prepare(root); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if races := TearDown(root); races != "" {
			t.Error(races)
		}
		_ = os.RemoveAll(root)
	})
	return &Box{T: t, Root: root, Dir: filepath.Join(root, "project"), Env: Environment(root)}
}

// Path resolves path from Dir, so that "../config/init.lua" is the user's init.lua.
func (b *Box) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(b.Dir, path)
}

// Write makes a file and its folders. Text that starts with #! is executable.
func (b *Box) Write(path, text string) {
	b.T.Helper()
	mode := os.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	b.Check(os.MkdirAll(filepath.Dir(b.Path(path)), 0o755))
	b.Check(os.WriteFile(b.Path(path), []byte(text), mode))
}

// Read returns a file's text, which must exist.
func (b *Box) Read(path string) string {
	b.T.Helper()
	text, err := os.ReadFile(b.Path(path))
	b.Check(err)
	return string(text)
}

// Exists reports whether there is a file at path.
func (b *Box) Exists(path string) bool {
	_, err := os.Lstat(b.Path(path))
	return err == nil
}

// Check ends the test on an error.
func (b *Box) Check(err error) {
	b.T.Helper()
	if err != nil {
		b.T.Fatal(err)
	}
}

// Command prepares a program of Bin to run in the sandbox. It is killed when the test ends.
func (b *Box) Command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(b.T.Context(), 2*Patience)
	b.T.Cleanup(cancel)
	if !filepath.IsAbs(program) {
		program = filepath.Join(Bin, program)
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = b.Dir
	cmd.Env = b.Env
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// Outcome is how a command ended.
type Outcome struct {
	t              testing.TB
	line           string
	Stdout, Stderr string
	Status         int
}

// Start starts cmd, and returns the function that waits for it.
func (b *Box) Start(cmd *exec.Cmd) (wait func() Outcome) {
	b.T.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	b.Check(cmd.Start())
	return func() Outcome {
		_ = cmd.Wait()
		return Outcome{
			b.T, strings.Join(cmd.Args[1:], " "), stdout.String(), stderr.String(), cmd.ProcessState.ExitCode(),
		}
	}
}

// Run runs meltemi.
func (b *Box) Run(args ...string) Outcome {
	b.T.Helper()
	return b.Start(b.Command("meltemi", args...))()
}

// Pipe runs meltemi with input on its standard input.
func (b *Box) Pipe(input string, args ...string) Outcome {
	b.T.Helper()
	cmd := b.Command("meltemi", args...)
	cmd.Stdin = strings.NewReader(input)
	return b.Start(cmd)()
}

// Git runs git, which must succeed, and returns its trimmed output.
func (b *Box) Git(args ...string) string {
	b.T.Helper()
	return strings.TrimSpace(b.Start(b.Command("git", args...))().Exits(0).Stdout)
}

// Repository commits whatever Dir holds to a new repository there.
func (b *Box) Repository() {
	b.T.Helper()
	b.Git("init", "-q")
	b.Git("add", "-A")
	b.Git("commit", "-q", "--allow-empty", "-m", "start")
}

// Eventually waits until holds does.
func (b *Box) Eventually(what string, holds func() bool) {
	b.T.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(15 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.T.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (o Outcome) String() string {
	clip := func(text string) string { return text[:min(len(text), 4<<10)] }
	return fmt.Sprintf("%s\nexit %d\n[stdout]\n%s\n[stderr]\n%s",
		clip(o.line), o.Status, clip(o.Stdout), clip(o.Stderr))
}

// Exits requires an exit status.
func (o Outcome) Exits(status int) Outcome {
	o.t.Helper()
	if o.Status != status {
		o.t.Fatalf("want exit %d from %s", status, o)
	}
	return o
}

// Says requires each text on one output or the other.
func (o Outcome) Says(texts ...string) Outcome {
	o.t.Helper()
	for _, text := range texts {
		if !strings.Contains(o.Stdout+o.Stderr, text) {
			o.t.Fatalf("want %q from %s", text, o)
		}
	}
	return o
}

// Omits requires each text on neither output.
func (o Outcome) Omits(texts ...string) Outcome {
	o.t.Helper()
	for _, text := range texts {
		if strings.Contains(o.Stdout+o.Stderr, text) {
			o.t.Fatalf("want no %q from %s", text, o)
		}
	}
	return o
}

// JSON decodes standard output, which must be one value.
func (o Outcome) JSON(into any) {
	o.t.Helper()
	if err := jsonx.Unmarshal([]byte(o.Stdout), into); err != nil {
		o.t.Fatalf("%v in the output of %s", err, o)
	}
}
