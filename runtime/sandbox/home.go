package sandbox

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"meltemi/internal/enclosure"
	"meltemi/internal/fspath"
)

// caches are the folders at home that tools fill by themselves.
var caches = strings.Fields(`.cache .npm .pnpm-store .local/share/pnpm .yarn .bun/install/cache .node-gyp .deno go
	.cargo/registry .cargo/git .rustup .m2/repository .gradle .ivy2 .nuget/packages .dotnet .gem .pub-cache .ccache
	.local/share/uv .local/share/virtualenvs .local/share/mise .local/state .config/go/telemetry .config/configstore`)

// cachesElsewhere lists the folders of the same kind that the user's variables name.
func cachesElsewhere() (folders []string) {
	for _, variable := range strings.Fields(`XDG_CACHE_HOME XDG_STATE_HOME GOPATH GOCACHE GOMODCACHE CARGO_HOME
		CARGO_TARGET_DIR RUSTUP_HOME npm_config_cache NPM_CONFIG_CACHE PNPM_HOME YARN_CACHE_FOLDER PIP_CACHE_DIR
		UV_CACHE_DIR GRADLE_USER_HOME CCACHE_DIR SCCACHE_DIR DENO_DIR`) {
		for _, folder := range filepath.SplitList(os.Getenv(variable)) {
			if filepath.IsAbs(folder) && fspath.Exists(folder) {
				folders = append(folders, fspath.Canonical(folder))
			}
		}
	}
	return folders
}

// isForTools reports whether a folder at the top of the home is copy-on-write. The others are the user's work, and are
// read-only, which also lets the session see later changes to them.
func isForTools(name string) bool { return strings.HasPrefix(name, ".") || name == "go" }

func (s *Sandbox) homeMounts() (l layout) {
	if s.home != "" {
		l = append(l, mount{target: s.home, how: copyOnWrite})
	}
	entries, _ := os.ReadDir(s.home)
	for _, entry := range entries {
		path := filepath.Join(s.home, entry.Name())
		switch isLink := entry.Type()&fs.ModeSymlink != 0; {
		case entry.IsDir() && !isForTools(entry.Name()):
			l = append(l, mount{target: path})
		case isLink && holdsCache(entry.Name()): // as to a larger disk
			l = s.withCache(l, fspath.Canonical(path))
		}
	}
	for _, folder := range cachesElsewhere() {
		l = s.withCache(l, folder)
	}
	return l
}

func holdsCache(name string) bool {
	return slices.ContainsFunc(caches, func(cache string) bool { return isWithin(name, cache) })
}

func (s *Sandbox) withCache(l layout, folder string) layout {
	isSessions := isWithin(s.Project, folder) || slices.Contains(temporaryFolders, folder)
	if l.at(folder).how == copyOnWrite || isSessions || isWithin(folder, s.home) || !fspath.Exists(folder) {
		return l
	}
	return append(l, mount{target: folder, how: copyOnWrite})
}

// copyOnWrite mounts a folder so. Where the disk has no overlays for it, the folder is read-only.
func (r *Run) copyOnWrite(folder string) error {
	if r.hasMountBelow(folder) {
		return r.copyOnWriteByParts(folder)
	}
	_, err := r.mountOverlay(folder, folder)
	return err
}

// mountOverlay covers folder with an overlay on lower. If none can be made, it mounts the folder itself read-only.
func (r *Run) mountOverlay(folder, lower string) (isOverlaid bool, err error) {
	source, err := r.overlay(folder, lower)
	if err != nil {
		r.notCopied = append(r.notCopied, folder)
		return false, r.box.Mount(folder, folder, enclosure.ReadOnly)
	}
	return true, r.box.Mount(source, folder, enclosure.Writable)
}

// overlay lays the session's writes to folder over lower. Only the agent's run adds to those. Any other sees them,
// and has a layer of its own, since two overlays cannot write to one.
func (r *Run) overlay(folder, lower string) (source string, err error) {
	scratch := filepath.Join(r.scratch, rand.Text())
	layers := enclosure.Layers{Lower: []string{lower}, Upper: r.private(folder), Work: filepath.Join(scratch, "work")}
	if r.purpose != ForAgent {
		if agents, err := r.agentsLayer(folder); err == nil {
			layers.Lower = []string{agents, lower}
		}
		layers.Upper = filepath.Join(scratch, "upper")
	}
	if err := errors.Join(os.MkdirAll(layers.Upper, 0o700), os.MkdirAll(layers.Work, 0o700)); err != nil {
		return "", err
	}
	if !slices.Contains(r.layered, folder) {
		r.layered = append(r.layered, folder)
	}
	return r.box.Overlay(layers)
}

// agentsLayer returns what the agent has written to a folder, as a file system of its own. The data folder is mostly
// in the home, and an overlay takes no two lower layers of which one lies in the other.
func (r *Run) agentsLayer(folder string) (source string, err error) {
	const empty = "empty"
	if _, err := os.Stat(r.private(folder)); err != nil {
		return "", err
	}
	if err := r.box.Stage.MkdirAll(empty, 0o700); err != nil {
		return "", err
	}
	return r.box.Overlay(enclosure.Layers{Lower: []string{r.private(folder), enclosure.Staged(empty)}})
}

// copyOnWriteByParts is for a folder with a mount below it, which no overlay can cover. It covers an outline of the
// folder, and then mounts each entry.
func (r *Run) copyOnWriteByParts(folder string) error {
	entries, _ := os.ReadDir(folder)
	outline := filepath.Join("outlines", folderName(folder))
	err := r.box.Stage.MkdirAll(outline, 0o700)
	for _, entry := range entries {
		name := filepath.Join(outline, entry.Name())
		if entry.Type()&fs.ModeSymlink != 0 {
			target, _ := os.Readlink(filepath.Join(folder, entry.Name()))
			err = errors.Join(err, r.box.Stage.Symlink(target, name))
		} else {
			err = errors.Join(err, enclosure.MakePoint(r.box.Stage, name, entry.IsDir()))
		}
	}
	if err != nil {
		return err
	}
	isOverlaid, err := r.mountOverlay(folder, enclosure.Staged(outline))
	if err != nil || !isOverlaid {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		switch {
		case entry.Type()&fs.ModeSymlink != 0, r.layout().at(path).target == path: // it needs no mount, or has its own
		case entry.IsDir():
			_ = r.copyOnWrite(path) // one that cannot be reached stays empty
		default:
			_ = r.box.Mount(path, path, enclosure.ReadOnly)
		}
	}
	return nil
}

func (r *Run) hasMountBelow(folder string) bool {
	if r.mountPoints == nil {
		r.mountPoints = mountPoints()
	}
	isBelow := func(point string) bool { return point != folder && isWithin(folder, point) }
	return slices.ContainsFunc(r.mountPoints, isBelow)
}

func mountPoints() (points []string) {
	table, _ := os.ReadFile("/proc/self/mounts")
	for line := range strings.Lines(string(table)) {
		if fields := strings.Split(line, " "); len(fields) > 1 {
			point, _ := strconv.Unquote(`"` + strings.ReplaceAll(fields[1], `"`, `\"`) + `"`) // it has octal escapes
			points = append(points, point)
		}
	}
	return points
}
