package project

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/fleet"
	"meltemi/internal/fspath"
	"meltemi/internal/jsonx"
	"meltemi/internal/userfile"
	"meltemi/runtime/store"
	"meltemi/sessions/policy"
)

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

func (l Loader) trustPath(root string) string {
	return l.Paths.InData("trust", store.ProjectKey(root)+".json")
}

// trustRecord returns root's record, or its main tree's, or nil. One that cannot be read trusts nothing.
func (l Loader) trustRecord(root string) *trustRecord {
	for _, tree := range slices.Compact([]string{root, mainTree(root)}) {
		var record trustRecord
		data, err := os.ReadFile(l.trustPath(tree))
		if err == nil && jsonx.Unmarshal(data, &record) == nil && record.Root == tree {
			return &record
		}
	}
	return nil
}

func (l Loader) readOwnFiles(root string) (ownFiles, error) {
	files := ownFiles{}
	if filepath.Join(root, projectFolder) == l.Paths.Config { // they are the user's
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
	if home, err := os.UserHomeDir(); err == nil && fspath.Canonical(home) == root {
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
func (l Loader) checkTrust(p *Project) (err error) {
	p.files, err = l.readOwnFiles(p.Root)
	if err != nil {
		return err
	}
	var granting []string
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		if p.files.grants(name) {
			granting = append(granting, projectFolder+"/"+name)
		}
	}
	record := l.trustRecord(p.Root)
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
