// Package enclosure drives the supervisor of a sandboxed command: it has files mounted, takes sockets in the
// command's network, and tells which of its processes holds one. What a sandbox shows is decided elsewhere.
//
// It needs Linux. On other systems New fails.
package enclosure

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"meltemi/internal/scope"
)

// Enclosure is the namespaces of one command. Start a scope.Command with its Namespaces, then call Enter, make
// the mounts and call Run. The command never starts unless Run is called. The caller must Close it.
type Enclosure struct {
	Namespaces *scope.Namespaces
	// Stage is a folder in memory, for the files that are made for this sandbox. Staged gives its paths to Mount.
	Stage *os.Root
	// Inside is the files as the command sees them.
	Inside *os.Root

	mu       sync.Mutex // one request at a time
	control  *net.UnixConn
	overlays int
	events   *os.File // of Watch
	held     []interface{ Close() error }
}

// stagePoint is where the stage is mounted, in the supervisor's whole view only. Nothing is ever brought in
// from that folder, so it may be covered.
const stagePoint = "/sys"

// Staged returns the source by which a file of the stage is mounted.
func Staged(name string) string { return filepath.Join(stagePoint, name) }

// Close lets go of the sandbox. A command that has not been started never will be.
func (e *Enclosure) Close() {
	_ = e.control.Close()
	_ = e.Namespaces.Control.Close()
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, held := range e.held {
		_ = held.Close()
	}
	e.held = nil
}

// hold keeps something open until Close.
func (e *Enclosure) hold(held interface{ Close() error }) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.held = append(e.held, held)
}

// do makes a request that is answered with no descriptor.
func (e *Enclosure) do(words ...string) error {
	_, err := e.ask(words...)
	return err
}

func (e *Enclosure) ask(words ...string) (*os.File, error) {
	file, err := e.exchange(strings.Join(words, "\x00") + "\x00")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", strings.TrimSpace(strings.Join(words, " ")), err)
	}
	return file, nil
}

// Access says whether a mount may be written to.
type Access bool

// The kinds of access.
const (
	ReadOnly Access = false
	Writable Access = true
)

// Mount shows source, a path of the user's or a Staged one, at target. It makes the target if that is missing.
func (e *Enclosure) Mount(source, target string, access Access) error {
	info, err := e.statSource(source)
	if err != nil {
		return err
	}
	if err := MakePoint(e.Inside, target, info.IsDir()); err != nil {
		return err
	}
	return e.bind(fromOutside, source, target, access)
}

func (e *Enclosure) statSource(source string) (fs.FileInfo, error) {
	if name, isStaged := strings.CutPrefix(source, stagePoint+"/"); isStaged {
		return e.Stage.Lstat(name)
	}
	return os.Lstat(source)
}

// Relative returns an absolute path as the name that it has in Inside.
func Relative(path string) string { return filepath.Join(".", path) }

// MakePoint makes an empty folder or file at a path below root, unless something is there.
func MakePoint(root *os.Root, path string, isFolder bool) error {
	name := Relative(path)
	if _, err := root.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if isFolder {
		return root.MkdirAll(name, 0o700)
	}
	return WriteFile(root, name, "")
}

// WriteFile writes a file below root, and makes its folders.
func WriteFile(root *os.Root, name, text string) error {
	if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	return root.WriteFile(name, []byte(text), 0o600)
}

// Repeat shows what is seen at path at target too, read-only.
func (e *Enclosure) Repeat(path, target string) error {
	return e.bind(fromInside, path, target, ReadOnly)
}

// Pin mounts what is at path onto itself, so that it can be neither changed, replaced nor removed from inside.
func (e *Enclosure) Pin(path string) error { return e.Repeat(path, path) }

// Layers are the folders of a copy-on-write mount.
type Layers struct {
	Lower []string // what is shown, the topmost first
	Upper string   // where writes go; without one, the result is read-only
	Work  string   // an empty folder on the same disk as Upper
}

// Overlay puts layers together, and returns the source by which the result is mounted.
func (e *Enclosure) Overlay(layers Layers) (source string, err error) {
	e.overlays++
	folder := "overlays/" + strconv.Itoa(e.overlays)
	merged := folder + "/merged"
	if err := e.Stage.MkdirAll(merged, 0o700); err != nil {
		return "", err
	}
	// The options name links, since a real path may hold the commas and colons that separate them.
	links := 0
	link := func(layer string) string {
		links++
		name := folder + "/" + strconv.Itoa(links)
		err = errors.Join(err, e.Stage.Symlink(layer, name))
		return name
	}
	var lower []string
	for _, layer := range layers.Lower {
		lower = append(lower, link(layer))
	}
	options := "userxattr,index=off,lowerdir=" + strings.Join(lower, ":")
	if layers.Upper != "" { // without "volatile", unmounting would wait until the whole disk is synced
		options += ",volatile,upperdir=" + link(layers.Upper) + ",workdir=" + link(layers.Work)
	}
	if err != nil {
		return "", err
	}
	return Staged(merged), e.mount(fromOutside, "overlay", merged, options)
}

// ErrEnded says that the supervisor has gone, or was never started.
var ErrEnded = errors.New("the sandbox has ended")
