package fleet

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/userfile"
)

// Imported is an entry of the ACP registry, reduced to what this machine can use.
type Imported struct {
	ID      string        `json:"id"`
	Name    string        `json:"name"`
	Version string        `json:"version"`
	Binary  *Distribution `json:"binary,omitzero"`
	Package *Distribution `json:"package,omitzero"`
	Runner  string        `json:"runner,omitzero"` // npx or uvx, for Package
	Enabled bool          `json:"enabled,omitzero"`
}

// Distribution is one way to get and start a registry entry.
type Distribution struct {
	Package string            `json:"package,omitzero"`
	Archive string            `json:"archive,omitzero"`
	Cmd     string            `json:"cmd,omitzero"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
}

// download is the package that an entry's runner fetches on first use.
type download struct {
	name    string
	words   int // of the entry's Command, how many run the package
	enabled bool
}

// Skipped is a registry entry that was not imported.
type Skipped struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
}

// Import is what reading the registry did.
type Import struct {
	Imported []Imported `json:"imported"`
	Skipped  []Skipped  `json:"skipped"`
	// Disabled were enabled, and now run something other than a new version of the same package.
	Disabled []string `json:"disabled"`
}

// published is an entry as the registry writes it.
type published struct {
	ID           string `json:"id"`
	Name         string `json:"name"`
	Version      string `json:"version"`
	Distribution struct {
		Npx    *Distribution            `json:"npx"`
		Uvx    *Distribution            `json:"uvx"`
		Binary map[string]*Distribution `json:"binary"`
	} `json:"distribution"`
}

func thisPlatform() string {
	return runtime.GOOS + "-" + strings.NewReplacer("amd64", "x86_64", "arm64", "aarch64").Replace(runtime.GOARCH)
}

// parseRegistry reads the registry's JSON. One bad entry does not cost the others.
func parseRegistry(text, platform string) (result Import, err error) {
	var file struct {
		Agents []jsonx.Raw `json:"agents"`
	}
	if err := jsonx.Unmarshal([]byte(text), &file); err != nil || file.Agents == nil {
		return result, fault.Failed.Errorf(
			`that is not the ACP registry: it should be a JSON object with a list of "agents"`).
			Try("download registry.json again; `help registry import` has the command")
	}
	seen := map[string]bool{}
	for _, raw := range file.Agents {
		var p published
		unreadable := jsonx.Unmarshal(raw, &p) != nil
		r := Imported{ID: p.ID, Name: cmp.Or(p.Name, p.ID), Version: p.Version, Binary: p.Distribution.Binary[platform]}
		if p.Distribution.Npx != nil {
			r.Runner = "npx"
			r.Package = p.Distribution.Npx
		} else if p.Distribution.Uvx != nil {
			r.Runner = "uvx"
			r.Package = p.Distribution.Uvx
		}
		var reason string
		switch l, inCatalog := listed(p.ID); {
		case unreadable || checkName(p.ID) != nil || !r.wellFormed():
			reason = "it is malformed"
		case inCatalog:
			reason = "the catalog has it as " + l.ID
		case seen[p.ID]:
			reason = "it is listed twice"
		case r.Binary == nil && r.Package == nil:
			reason = "it has no distribution for " + platform
		default:
			seen[p.ID] = true
			result.Imported = append(result.Imported, r)
			continue
		}
		result.Skipped = append(result.Skipped, Skipped{p.ID, reason})
	}
	return result, nil
}

func (r Imported) wellFormed() bool {
	if r.Binary != nil && checkName(r.Binary.program()) != nil {
		return false
	}
	return r.Package == nil || (r.Package.Package != "" && !isFlag(r.Package.Package))
}

// program is the name that a binary has on PATH.
func (d *Distribution) program() string { return path.Base(strings.ReplaceAll(d.Cmd, `\`, "/")) }

// unversioned is the package's name alone. An alias, address or repository in the version's place
// is other code under that name, and stays.
func unversioned(name string) string {
	if i := strings.IndexAny(name[1:], "@="); i >= 0 && !strings.ContainsAny(name[i+1:], ":/") {
		return name[:i+1]
	}
	return name
}

// entry prefers an installed binary to a download.
func (r Imported) entry(dataDir string) Entry {
	e := Entry{
		ID:     r.ID,
		Alias:  r.ID,
		Name:   r.Name,
		Level:  LevelNative,
		Source: SourceRegistry,
		env:    map[string]string{},
	}
	d := r.Binary
	switch {
	case r.Package == nil || (d != nil && thisHost("").find("", d.program()).Path != ""):
		e.Command = []string{d.program()}
		e.Install = "put " + d.program() + " on PATH, from " + cmp.Or(d.Archive, "its publisher")
	case r.Runner == "npx":
		// With the project as its prefix, npx would take that project's .npmrc and node_modules.
		d = r.Package
		e.Command = []string{"npx", "--yes", "--prefix", dataDir, r.Package.Package}
		e.Install = "install Node.js, which has npx"
	default:
		d = r.Package
		e.Command = []string{"uvx", r.Package.Package}
		e.Install = "install uv, which has uvx"
	}
	if d == r.Package {
		e.download = &download{d.Package, len(e.Command), r.Enabled}
	}
	e.Command = append(e.Command, d.Args...)
	for name, value := range d.Env {
		e.env[name] = verbatim(value)
	}
	e = gated(e)
	maps.DeleteFunc(e.env, func(name, _ string) bool {
		return e.Gate.Env[name] != "" || name == e.Config.Variable // only the gate may set these
	})
	return e
}

func (f *Fleet) registryPath() string { return filepath.Join(f.dataDir, "registry.json") }

func (f *Fleet) readRegistry() (all []Imported, err error) {
	data, err := os.ReadFile(f.registryPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	unusable := func(r Imported) bool { return !r.wellFormed() || (r.Binary == nil && r.Package == nil) }
	if jsonx.Unmarshal(data, &all) != nil || slices.ContainsFunc(all, unusable) {
		return nil, fault.Config.Errorf("%s is damaged", f.registryPath()).
			Try("run `meltemi registry import` again, or remove that file")
	}
	return all, nil
}

func (f *Fleet) writeRegistry(all []Imported) error {
	f.imported = sync.OnceValues(f.readRegistry)
	return writeJSON(f.registryPath(), all)
}

func writeJSON(path string, value any) error {
	data, err := jsonx.Indent(value)
	if err != nil {
		return err
	}
	return userfile.Replace(path, append(data, '\n'), 0o600)
}

// Imported lists the entries of the last import.
func (f *Fleet) Imported() ([]Imported, error) { return f.imported() }

// ImportRegistry replaces the imported entries with those in text, the registry's JSON. An entry
// stays enabled as long as it names the same package.
func (f *Fleet) ImportRegistry(text string) (Import, error) {
	result, err := parseRegistry(text, thisPlatform())
	if err != nil {
		return result, err
	}
	err = f.exclusively(func() error {
		before, _ := f.readRegistry() // importing is how a damaged file is repaired
		for _, old := range before {
			if !old.Enabled || old.Package == nil {
				continue
			}
			i := slices.IndexFunc(result.Imported, func(r Imported) bool {
				samePackage := unversioned(r.Package.Package) == unversioned(old.Package.Package)
				return r.ID == old.ID && r.Runner == old.Runner && samePackage
			})
			if i >= 0 {
				result.Imported[i].Enabled = true
			} else {
				result.Disabled = append(result.Disabled, old.ID)
			}
		}
		return f.writeRegistry(result.Imported)
	})
	return result, err
}

// Downloadable finds the imported entry that npx or uvx runs.
func (f *Fleet) Downloadable(id string) (Imported, error) {
	all, err := f.imported()
	if err != nil {
		return Imported{}, err
	}
	var ids []string
	for _, r := range all {
		switch {
		case r.ID != id:
			ids = append(ids, r.ID)
		case r.Package == nil:
			return r, fault.Refused.Errorf("%s is a binary, which Meltemi never downloads and which needs no enabling",
				id).
				Try("%s", r.entry(f.dataDir).Install)
		default:
			return r, nil
		}
	}
	remedy := "`meltemi registry import` reads the registry"
	if ids != nil {
		remedy = fault.Suggest(id, ids)
	}
	return Imported{}, fault.NotFound.Errorf("the imported registry has no entry %q", id).Try("%s", remedy)
}

// SetEnabled lets the entry called id download its package on first use, or no longer.
func (f *Fleet) SetEnabled(id string, enabled bool) error {
	return f.exclusively(func() error {
		all, err := f.readRegistry()
		if err != nil {
			return err
		}
		for i := range all {
			if all[i].ID == id {
				all[i].Enabled = enabled
			}
		}
		return f.writeRegistry(all)
	})
}
