package fleet

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/scope"
)

// State says whether an agent can be launched.
type State string

// The states. NotEnabled belongs to registry entries alone.
const (
	Ready          State = "ready"
	AdapterMissing State = "adapter_missing"
	CLIMissing     State = "cli_missing"
	NotDetected    State = "not_detected"
	NotLaunchable  State = "not_launchable"
	NotEnabled     State = "not_enabled"
)

// Layer is one of the programs that an agent needs.
type Layer struct {
	Kind    string `json:"layer"` // "cli", "adapter" or "runtime"
	Program string `json:"program"`
	Path    string `json:"path,omitzero"` // empty if it was not found
	// Found says how it was found: "PATH", "candidate path", "beside meltemi", "built in" or "as written".
	Found string `json:"found,omitzero"`
	// Script says that Path is only a PowerShell shim, which Windows cannot launch.
	Script bool `json:"script,omitzero"`
}

const builtIn = "built in"

// Detection is what this machine has of an agent.
type Detection struct {
	State  State   `json:"state"`
	Layers []Layer `json:"layers"`
}

// host is where programs are looked for. Looking executes nothing.
type host struct {
	os   string
	path []string
	home string
	self string // this binary
	root string // what a relative path starts from
}

func thisHost(root string) host {
	home, _ := os.UserHomeDir()
	self, _ := scope.Self()
	return host{os: runtime.GOOS, path: filepath.SplitList(os.Getenv("PATH")), home: home, self: self, root: root}
}

// installFolders are where package managers put a user's programs. Like every candidate path they
// are under the home folder, so another HOME sees none of them.
var installFolders = []string{
	"~/.local/bin", "~/.npm-global/bin", "~/.bun/bin", "~/.volta/bin", "~/AppData/Roaming/npm",
}

// find looks for program on PATH, at the candidate paths, and then beside this binary.
func (h host) find(kind, program string, candidates ...string) Layer {
	type place struct{ path, how string }
	var places []place
	if strings.ContainsAny(program, `/\`) {
		path := fspath.UnderHome(h.home, program)
		if !filepath.IsAbs(path) {
			path, _ = filepath.Abs(filepath.Join(h.root, path))
		}
		places = []place{{path, "as written"}}
	} else {
		for _, dir := range h.path {
			places = append(places, place{filepath.Join(dir, program), "PATH"})
		}
		candidates = slices.Clone(candidates)
		for _, dir := range installFolders {
			candidates = append(candidates, dir+"/"+program)
		}
		for _, candidate := range candidates {
			places = append(places, place{fspath.UnderHome(h.home, candidate), "candidate path"})
		}
		places = append(places, place{filepath.Join(filepath.Dir(h.self), program), "beside meltemi"})
	}
	layer := Layer{Kind: kind, Program: program}
	for _, at := range places {
		if !filepath.IsAbs(at.path) { // "." on PATH would let a cloned repository supply the agent
			continue
		}
		if path, ok := h.launchable(at.path); ok {
			return Layer{Kind: kind, Program: program, Path: path, Found: at.how}
		}
		script := strings.TrimSuffix(at.path, ".ps1") + ".ps1"
		if h.os == "windows" && !layer.Script && isFile(script, 0o777) {
			layer.Path = script
			layer.Found = at.how
			layer.Script = true
		}
	}
	return layer
}

func (h host) launchable(path string) (string, bool) {
	if h.os != "windows" {
		return path, isFile(path, 0o111)
	}
	for _, extension := range []string{".exe", ".cmd", ".bat"} {
		if strings.EqualFold(filepath.Ext(path), extension) && isFile(path, 0o777) {
			return path, true
		}
		if isFile(path+extension, 0o777) {
			return path + extension, true
		}
	}
	return "", false
}

// isFile reports whether path leads to a regular file that has one of the permission bits.
func isFile(path string, bits os.FileMode) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&bits != 0
}

// detect finds e's layers. The agent's own program comes first, and the one that is launched last.
func (h host) detect(e Entry) Detection {
	var layers []Layer
	switch {
	case e.download != nil:
		layers = []Layer{h.find("runtime", e.Command[0])}
	case e.pilots != "":
		layers = []Layer{h.find("cli", e.pilots), h.find("adapter", e.Command[0])}
	case len(e.Command) > 0:
		layers = []Layer{h.find("cli", e.Command[0], e.Candidates...)}
	}
	if e.Builtin != "" {
		adapter := h.find("adapter", "meltemi-"+e.Builtin+"-acp")
		if (adapter.Path == "" || adapter.Script) && isFile(h.self, 0o777) {
			adapter = Layer{Kind: "adapter", Program: adapter.Program, Path: h.self, Found: builtIn}
		}
		layers = append(layers, adapter)
	}
	state := Ready
	own := layers[0]
	launched := layers[len(layers)-1]
	switch {
	case e.download != nil && !e.download.enabled:
		state = NotEnabled
	case slices.ContainsFunc(layers, func(l Layer) bool { return l.Script }):
		state = NotLaunchable
	case own.Path == "" && (launched.Path == "" || e.Level == LevelHeadless):
		state = NotDetected
	case own.Path == "":
		state = CLIMissing
	case launched.Path == "":
		state = AdapterMissing
	}
	return Detection{state, layers}
}

// obstacle says which layer keeps e from starting, and the step that fixes it; it is nil when none does.
func (d Detection) obstacle(e Entry) *fault.Error {
	if d.State == Ready {
		return nil
	}
	if d.State == NotEnabled {
		return fault.MissingAgent.Errorf("%s is not enabled: it downloads %s on first use", e.ID, e.download.name).
			Try("meltemi registry enable %s", e.ID)
	}
	layer := d.Layers[slices.IndexFunc(d.Layers, func(l Layer) bool { return l.Path == "" || l.Script })]
	install := cmp.Or(e.Install, "install "+layer.Program+", or correct the command in config.toml")
	switch {
	case layer.Script:
		return fault.MissingAgent.Errorf("%s cannot be launched: %s is only a PowerShell shim", e.ID, layer.Path).
			Try("reinstall it, so that there is an .exe or a .cmd: %s", install)
	case layer.Kind == "runtime":
		return fault.MissingAgent.Errorf("%s needs %s, which was not found", e.ID, layer.Program).Try("%s", install)
	case layer.Kind == "adapter" && e.Builtin != "":
		install = "reinstall meltemi, which has this adapter built in"
		fallthrough
	case layer.Kind == "adapter":
		return fault.MissingAgent.Errorf("%s has no adapter: %s was not found", e.ID, layer.Program).Try("%s", install)
	}
	return fault.MissingAgent.Errorf("%s is not installed: %s was not found", e.ID, layer.Program).Try("%s", install)
}
