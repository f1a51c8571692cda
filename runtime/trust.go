package runtime

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"meltemi/fleet"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/internal/userfile"
	"meltemi/sessions/policy"
)

// NotTrusted is the refusal to open a session in a project whose files wait for `trust`.
var NotTrusted = fault.Kind{Name: "untrusted", Code: 3000, Exit: fault.ExitRefused}

// maxTrustEntries is how many files and folders are looked at in one project's settings.
const maxTrustEntries = 50_000

// ownFiles is the text of a project's configuration, rules and Lua, by path inside .meltemi.
type ownFiles map[string]string

// digests is the SHA-256 of files, by path inside the project.
type digests map[string]string

// trustRecord is what `trust` keeps in the data folder.
type trustRecord struct {
	Root   string  `json:"root"`
	Own    digests `json:"own"`
	Agents digests `json:"agents"`
}

func (d *Daemon) trustPath(root string) string {
	return d.Paths.InData("trust", ProjectKey(root)+".json")
}

// trustRecord returns root's record, or its main tree's, or nil. One that cannot be read trusts nothing.
func (d *Daemon) trustRecord(root string) *trustRecord {
	for _, tree := range slices.Compact([]string{root, mainTree(root)}) {
		var record trustRecord
		data, err := os.ReadFile(d.trustPath(tree))
		if err == nil && jsonx.Unmarshal(data, &record) == nil && record.Root == tree {
			return &record
		}
	}
	return nil
}

// eachFile visits the files at or below root/name, by their path from root. It follows links, as the
// programs that load the files do, and passes over the names in skip.
func eachFile(root, name string, skip []string, visit func(name string) error) error {
	w := settingsWalk{root: root, skip: skip, visit: visit, seen: map[string]bool{}}
	return w.walk(name, fs.ModeSymlink)
}

// settingsWalk is one run of eachFile.
type settingsWalk struct {
	root    string
	skip    []string
	visit   func(name string) error
	seen    map[string]bool // the folders that links have led to
	entries int
}

func (w *settingsWalk) walk(name string, mode fs.FileMode) error {
	whole := filepath.Join(w.root, filepath.FromSlash(name))
	w.entries++
	if w.entries > maxTrustEntries {
		return fault.TooLarge.Errorf("%s is among more than %d files of settings", whole, maxTrustEntries).
			Try("move what is not a setting elsewhere")
	}
	if mode&fs.ModeSymlink != 0 {
		info, err := os.Stat(whole)
		if leadsNowhere(err) {
			return nil
		}
		if err != nil {
			return err
		}
		mode = info.Mode()
		if mode.IsDir() && !w.enter(whole) {
			return nil
		}
	}
	if !mode.IsDir() {
		return w.visit(name)
	}
	children, err := os.ReadDir(whole)
	for _, child := range children {
		if err == nil && !slices.Contains(w.skip, child.Name()) {
			err = w.walk(path.Join(name, child.Name()), child.Type())
		}
	}
	return err
}

func leadsNowhere(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
}

// enter reports whether a link to a folder is worth following: not twice, and not back to the project or above it.
func (w *settingsWalk) enter(link string) bool {
	target := Canonical(link)
	if w.seen[target] || IsWithin(target, w.root) {
		return false
	}
	w.seen[target] = true
	return true
}

func (d *Daemon) readOwnFiles(root string) (ownFiles, error) {
	files := ownFiles{}
	if filepath.Join(root, projectFolder) == d.Paths.Config { // they are the user's
		return files, nil
	}
	err := eachFile(root, projectFolder, nil, func(name string) (err error) {
		inner := strings.TrimPrefix(name, projectFolder+"/")
		if inner == configFile || inner == permissionsFile || strings.HasSuffix(inner, ".lua") {
			files[inner], err = userfile.Read(filepath.Join(root, filepath.FromSlash(name)))
		}
		return err
	})
	return files, err
}

func (f ownFiles) digests() digests {
	all := digests{}
	for name, text := range f {
		all[projectFolder+"/"+name] = fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
	}
	return all
}

// grants reports whether a file holds anything but comments and deny and ask rules.
func (f ownFiles) grants(name string) bool {
	if name == permissionsFile {
		rules, err := policy.ParseUnchecked(name, f[name])
		return err != nil || slices.ContainsFunc(rules, func(r *policy.Rule) bool { return r.Effect == policy.Allow })
	}
	comment := "--"
	if name == configFile {
		comment = "#"
	}
	for line := range strings.Lines(f[name]) {
		line = strings.TrimSpace(line)
		// Code may follow a block comment.
		if (line != "" && !strings.HasPrefix(line, comment)) || strings.HasPrefix(line, "--[") {
			return true
		}
	}
	return false
}

// agentSettings lists the files and folders of the agents' own settings that root has. In the home
// folder they are the user's, and no project's.
func agentSettings(root string) []string {
	if home, err := os.UserHomeDir(); err == nil && Canonical(home) == root {
		return nil
	}
	return slices.DeleteFunc(fleet.ProjectSettings(), func(name string) bool {
		_, err := os.Stat(filepath.Join(root, filepath.FromSlash(name)))
		return err != nil
	})
}

// agentClutter is what agents themselves leave among their settings as they run.
var agentClutter = []string{
	"node_modules", "worktrees", ".DS_Store", ".gitignore", "bun.lock", "package-lock.json", "__pycache__",
}

func agentDigests(root string, settings []string) (digests, error) {
	all := digests{}
	for _, name := range settings {
		if err := eachFile(root, name, agentClutter, func(name string) error {
			whole := filepath.Join(root, filepath.FromSlash(name))
			if info, err := os.Stat(whole); err != nil || !info.Mode().IsRegular() {
				return err
			}
			file, err := os.Open(whole)
			if err != nil {
				return err
			}
			defer file.Close()
			sum := sha256.New()
			_, err = io.Copy(sum, file)
			all[name] = fmt.Sprintf("%x", sum.Sum(nil))
			return err
		}); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// differing lists the files that were added, changed or removed since old.
func (now digests) differing(old digests) []string {
	both := digests{}
	maps.Copy(both, now)
	maps.Copy(both, old)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(name string) bool { return now[name] == old[name] })
}

// checkTrust reads p's own files, and compares them and the agents' settings with the record.
func (d *Daemon) checkTrust(p *Project) (err error) {
	p.files, err = d.readOwnFiles(p.Root)
	if err != nil {
		return err
	}
	var granting []string
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		if p.files.grants(name) {
			granting = append(granting, projectFolder+"/"+name)
		}
	}
	record := d.trustRecord(p.Root)
	settings := agentSettings(p.Root)
	if record == nil {
		p.Untrusted = slices.Concat(granting, settings)
		return nil
	}
	agents, err := agentDigests(p.Root, settings)
	if err != nil {
		return err
	}
	changed := p.files.digests().differing(record.Own)
	p.inForce = len(changed) == 0
	if len(granting) > 0 {
		p.Untrusted = changed
	}
	if len(agents) > 0 {
		p.Untrusted = append(p.Untrusted, agents.differing(record.Agents)...)
	}
	p.Trusted = len(p.Untrusted) == 0
	return nil
}

// TrustedFile is one of the files that `trust` covers.
type TrustedFile struct {
	Path  string `json:"path"`  // inside the project
	State string `json:"state"` // new, changed, unchanged or removed, since it was last trusted
	Agent bool   `json:"agent_settings,omitzero"`
	Text  string `json:"text"` // empty if it is not text
}

// TrustOffer is a project's files at one moment, ready to be shown and then recorded.
type TrustOffer struct {
	Root    string
	Files   []TrustedFile
	Token   string // changes if any of the files does
	Current bool   // they are trusted as they are

	record trustRecord
}

// OfferTrust reads all that trusting dir's project would cover. Files that do not load cannot be trusted.
func (d *Daemon) OfferTrust(dir string) (*TrustOffer, error) {
	p := &Project{Root: d.Root(dir)}
	files, err := d.readOwnFiles(p.Root)
	if err != nil {
		return nil, err
	}
	_, err = policy.Parse(p.ownPath(permissionsFile), files[permissionsFile])
	err = cmp.Or(p.overlayConfig(p.ownPath(configFile), files[configFile]), err)
	if err != nil {
		return nil, err
	}
	agents, err := agentDigests(p.Root, agentSettings(p.Root))
	if err != nil {
		return nil, err
	}
	offer := &TrustOffer{Root: p.Root, record: trustRecord{p.Root, files.digests(), agents}}
	encoded, err := jsonx.Marshal(offer.record)
	offer.Token = fmt.Sprintf("%x", sha256.Sum256(encoded))[:32]
	old := d.trustRecord(p.Root)
	offer.Current = old != nil && maps.Equal(old.Own, offer.record.Own) && maps.Equal(old.Agents, agents)
	if old == nil {
		old = &trustRecord{}
	}
	offer.list(offer.record.Own, old.Own, false, func(name string) string {
		return files[strings.TrimPrefix(name, projectFolder+"/")]
	})
	offer.list(agents, old.Agents, true, func(name string) string {
		text, err := userfile.Read(filepath.Join(p.Root, filepath.FromSlash(name)))
		if err != nil || strings.ContainsRune(text, 0) {
			return ""
		}
		return text
	})
	return offer, err
}

func (o *TrustOffer) list(now, old digests, agent bool, text func(name string) string) {
	for _, name := range slices.Sorted(maps.Keys(now)) {
		file := TrustedFile{Path: name, State: "changed", Agent: agent, Text: text(name)}
		switch old[name] {
		case "":
			file.State = "new"
		case now[name]:
			file.State = "unchanged"
		}
		o.Files = append(o.Files, file)
	}
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if now[name] == "" {
			o.Files = append(o.Files, TrustedFile{Path: name, State: "removed", Agent: agent})
		}
	}
}

// Trust records an offer's files.
func (d *Daemon) Trust(offer *TrustOffer) error {
	data, err := jsonx.Indent(offer.record)
	if err != nil {
		return err
	}
	return userfile.Replace(d.trustPath(offer.Root), data, 0o600)
}

// Distrust removes the record that covers the project at root, and reports whether there was one.
func (d *Daemon) Distrust(root string) (was bool, err error) {
	for record := d.trustRecord(root); record != nil && err == nil; record = d.trustRecord(root) {
		was = true
		err = os.Remove(d.trustPath(record.Root))
	}
	return was, err
}
