package fleet

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/userfile"
)

// Gate is how an agent is launched so that it asks. A built-in adapter is its agent's gate, so its
// entry has only Settings.
type Gate struct {
	Env map[string]string `toml:"env"` // set on every launch
	// Variable takes inline JSON configuration, and Config is what makes the agent ask.
	Variable string `toml:"variable"`
	Config   string `toml:"config"`

	// Settings are the files and folders in which a project configures the agent. On is the
	// environment under which they apply, and Off the one that switches them off.
	Settings []string          `toml:"settings"`
	On       map[string]string `toml:"on"`
	Off      map[string]string `toml:"off"`
	// Instructions are the files that Off hides too, so that they are passed on another way. Of
	// those in one folder, the first counts.
	Instructions []string `toml:"instructions"`
	// Bypass are the settings that can act without asking and that nothing switches off. A JSON file
	// among them passes if it has only Harmless keys.
	Bypass   []string `toml:"bypass"`
	Harmless []string `toml:"harmless"`
}

func (l *launcher) gate() error {
	g := l.Entry.Gate
	if err := l.checkBypass(); err != nil {
		return err
	}
	if err := l.configureAsking(); err != nil {
		return err
	}
	if g.Off == nil {
		return nil
	}
	present := l.site.find(g.Settings)
	if l.site.Trusted || len(present) == 0 && g.On != nil {
		l.vars.setAll(g.On)
		return nil
	}
	l.vars.setAll(g.Off)
	if len(present) > 0 {
		l.note("this project is not trusted, so its settings for %s (%s) are switched off; `meltemi trust` turns them on", l.Entry.Name, l.site.name(present))
	}
	return l.passInstructions()
}

func (l *launcher) checkBypass() error {
	g := l.Entry.Gate
	risky := slices.DeleteFunc(l.site.find(g.Bypass), func(path string) bool { return hasOnly(path, g.Harmless) })
	switch {
	case len(risky) == 0:
	case l.site.Trusted:
		l.note("%s follows this trusted project's %s: what that allows or starts is not asked for", l.Entry.Name, l.site.name(risky))
	default:
		return fault.Refused.Errorf("%s in this untrusted project can make %s act without asking, and cannot be switched off", l.site.name(risky), l.Entry.Name).
			Try("read it and run `meltemi trust`, or remove it, or use another agent")
	}
	return nil
}

// hasOnly reports whether path is a JSON object with no keys but these.
func hasOnly(path string, keys []string) bool {
	var object map[string]jsonx.Raw
	if text, err := userfile.Read(path); err != nil || jsonx.Unmarshal([]byte(text), &object) != nil {
		return false
	}
	for _, key := range keys {
		delete(object, key)
	}
	return len(object) == 0
}

// configureAsking merges the gate into the user's own inline configuration, unless that has permissions of its own.
func (l *launcher) configureAsking() error {
	g := l.Entry.Gate
	if g.Variable == "" {
		return nil
	}
	theirs := cmp.Or(strings.TrimSpace(l.vars.get(g.Variable)), "{}")
	if !jsonx.Valid([]byte(theirs)) || theirs[0] != '{' {
		return fault.Config.Errorf("%s is not a JSON object, so the settings that make %s ask cannot be added to it", g.Variable, l.Entry.Name).
			Try("correct it (comments and trailing commas are not read), or unset it")
	}
	if gjson.Get(theirs, "permission").Exists() {
		l.note("your %s has a permission key, which stands: %s asks only for what that makes it ask", g.Variable, l.Entry.Name)
		return nil
	}
	l.configure(g.Config)
	return nil
}

// configure lays JSON over the agent's inline configuration.
func (l *launcher) configure(config string) {
	variable := l.Entry.Gate.Variable
	l.vars.set(variable, mergeJSON(gjson.Parse(l.vars.get(variable)), gjson.Parse(config)))
}

// mergeJSON merges objects, joins the lists called "instructions", and otherwise takes top. Keys
// keep their order, with top's last: of an agent's permission rules, the last that matches wins.
func mergeJSON(base, top gjson.Result) string {
	if !base.IsObject() || !top.IsObject() {
		return top.Raw
	}
	var members []string
	below, above := base.Map(), top.Map()
	for key, value := range base.ForEach {
		if _, replaced := above[key.Str]; !replaced {
			members = append(members, key.Raw+":"+value.Raw)
		}
	}
	for key, value := range top.ForEach {
		merged := mergeJSON(below[key.Str], value)
		if key.Str == "instructions" && len(below[key.Str].Array()) > 0 {
			merged = gjson.Get("["+below[key.Str].Raw+","+value.Raw+"]", "@flatten").Raw
		}
		members = append(members, key.Raw+":"+merged)
	}
	return "{" + strings.Join(members, ",") + "}"
}

// passInstructions names the project's instruction files to an agent that would no longer look for them.
func (l *launcher) passInstructions() error {
	g := l.Entry.Gate
	var files []string
	for _, dir := range l.site.folders() {
		for _, name := range g.Instructions {
			if l.site.holds(filepath.Join(dir, name)) {
				files = append(files, filepath.Join(l.site.tree(), dir, name))
				break
			}
		}
	}
	if len(files) == 0 {
		return nil
	}
	list, err := jsonx.Marshal(files)
	l.configure(`{"instructions":` + string(list) + `}`)
	return err
}

func (s Site) tree() string { return cmp.Or(s.Tree, s.Project) }

// folders lists those from the root of the tree down to Dir, relative to it. Agents look in each.
func (s Site) folders() []string {
	if s.Project == "" {
		return nil
	}
	folders := []string{"."}
	if dir, err := filepath.Rel(s.tree(), s.Dir); err == nil && filepath.IsLocal(dir) {
		for ; dir != "."; dir = filepath.Dir(dir) {
			folders = slices.Insert(folders, 1, dir)
		}
	}
	return folders
}

// find returns the paths at which the project, or the session's tree if that exists yet, has one of names.
func (s Site) find(names []string) (paths []string) {
	for _, root := range slices.Compact([]string{s.Project, s.tree()}) {
		for _, dir := range s.folders() {
			for _, name := range names {
				path := filepath.Join(root, dir, name)
				if _, err := os.Lstat(path); err == nil && !isUsersOwn(root, dir) {
					paths = append(paths, path)
				}
			}
		}
	}
	return paths
}

// isUsersOwn reports whether a folder is the home folder, where an agent's settings are the user's.
func isUsersOwn(root, dir string) bool {
	home, _ := os.UserHomeDir()
	return sameFolder(filepath.Join(root, dir), home)
}

func sameFolder(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// holds reports whether the project has a file at the relative path, that no link leads out of it.
func (s Site) holds(path string) bool {
	f, err := os.OpenRoot(s.Project)
	if err != nil {
		return false
	}
	defer f.Close()
	info, err := f.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// name lists paths that find returned, as the project knows them.
func (s Site) name(paths []string) string {
	var names []string
	for _, path := range paths {
		name, err := filepath.Rel(s.tree(), path)
		if err != nil || !filepath.IsLocal(name) {
			name, _ = filepath.Rel(s.Project, path)
		}
		names = append(names, filepath.ToSlash(name))
	}
	slices.Sort(names)
	return fault.List(slices.Compact(names))
}
