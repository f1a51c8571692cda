package private

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"meltemi/internal/fspath"
	"meltemi/internal/shellword"
	"meltemi/runtime/git"
)

// Setting is one line of git's configuration. Its key is in lower case, but for any subsection.
type Setting struct{ Key, Value string }

// Settings are in the order in which git reads them, so the last of a key counts.
type Settings []Setting

// Get returns the value of a key, or nothing.
func (all Settings) Get(key string) string {
	for _, setting := range slices.Backward(all) {
		if setting.Key == key {
			return setting.Value
		}
	}
	return ""
}

func readSettings(ctx context.Context, from git.Checkout) (all Settings, err error) {
	records, err := from.Unpinned().Records(ctx, "config", "--list", "-z")
	for _, record := range records {
		key, value, hasValue := strings.Cut(record, "\n")
		if !hasValue {
			value = "true"
		}
		all = append(all, Setting{key, value})
	}
	return all, err
}

// beyond returns what a repository adds to the settings that hold everywhere.
func (all Settings) beyond(everywhere Settings) (added Settings) {
	general := map[string][]string{}
	for _, setting := range everywhere {
		general[setting.Key] = append(general[setting.Key], setting.Value)
	}
	for _, setting := range all {
		if values := general[setting.Key]; len(values) > 0 && values[0] == setting.Value {
			general[setting.Key] = values[1:]
			continue
		}
		delete(general, setting.Key) // from here on, its values must override what came before
		added = append(added, setting)
	}
	return added
}

func (all Settings) text() string {
	var b strings.Builder
	for _, setting := range all {
		section, name, _ := strings.Cut(setting.Key, ".")
		if at := strings.LastIndexByte(name, '.'); at >= 0 {
			section += " " + git.Quote(name[:at])
			name = name[at+1:]
		}
		b.WriteString("[" + section + "]\n\t" + name + " = " + git.Quote(setting.Value) + "\n")
	}
	return b.String()
}

// staysBehind reports whether a key describes the user's git folder itself, or holds a credential.
func staysBehind(key string) bool {
	section, _, _ := strings.Cut(key, ".")
	return slices.Contains([]string{"include", "includeif", "extensions", "maintenance"}, section) ||
		slices.Contains([]string{
			"core.worktree", "core.bare", "core.repositoryformatversion", "core.fsmonitor", "core.splitindex",
			"lfs.storage", "sendemail.smtppass",
		}, key) ||
		strings.HasSuffix(key, ".extraheader") || strings.HasSuffix(key, ".token") ||
		webLogin.MatchString(key)
}

// These match the user and password of an address. They are patterns since git takes addresses that Go's parser
// refuses. The user of an ssh address is no secret, and is needed.
var (
	webLogin   = regexp.MustCompile(`(?i)\b((?:https?|ftps?)://)[^/\s]*@`)
	proxyLogin = regexp.MustCompile(`^(\w+://)?[^/\s]*@`)
)

// withoutLogin returns a setting's value without the user and password of any web address in it.
func (s Setting) withoutLogin() string {
	if strings.HasSuffix(s.Key, ".proxy") {
		return proxyLogin.ReplaceAllString(s.Value, "$1")
	}
	return webLogin.ReplaceAllString(s.Value, "$1")
}

// portable returns the settings as they must be written to mean the same in another folder.
func (all Settings) portable(root string) (kept Settings) {
	for _, setting := range all {
		holdsPassword := strings.HasSuffix(setting.Key, ".helper") && strings.Contains(setting.Value, "password=")
		if staysBehind(setting.Key) || holdsPassword {
			continue
		}
		setting.Value = setting.withoutLogin()
		if strings.HasSuffix(setting.Key, "url") {
			if path := setting.Value; !filepath.IsAbs(path) && path != "" && fspath.Exists(root, path) {
				setting.Value = filepath.Join(root, path)
			}
		}
		kept = append(kept, setting)
	}
	return kept
}

// filtersAt returns the filters, made to start in root. One that names a script of the project then runs
// the user's copy, and never the agent's.
func (all Settings) filtersAt(root string) (filters Settings) {
	for _, setting := range all {
		isCommand := slices.Contains([]string{".clean", ".smudge", ".process"}, filepath.Ext(setting.Key))
		if strings.HasPrefix(setting.Key, "filter.") && isCommand && setting.Value != "" {
			setting.Value = "cd " + shellword.Quote(filepath.ToSlash(root)) + " && " + setting.Value
			filters = append(filters, setting)
		}
	}
	return filters
}

// usersSettings is the file, in Meltemi's git folder, that the config of both git folders includes.
const usersSettings = "user.config"

func (r Repository) configure(inSource, everywhere Settings) error {
	users := inSource.beyond(everywhere).portable(r.Source.Root)
	own := append(inSource.filtersAt(r.Source.Root), Setting{"lfs.skipdownloaderrors", "true"})
	return errors.Join(
		fspath.Put(filepath.Join(r.Own, usersSettings), users.text()),
		fspath.Put(filepath.Join(r.Own, "config"), r.config(inSource, own)),
	)
}

// config is the text of a git folder's config: its format, the user's settings, and then more.
func (r Repository) config(inSource, more Settings) string {
	all := Settings{{"core.repositoryformatversion", "1"}, {"core.bare", "false"}}
	if r.Source.Format != "sha1" {
		all = append(all, Setting{"extensions.objectformat", string(r.Source.Format)})
	}
	if remote := inSource.Get("extensions.partialclone"); remote != "" {
		all = append(all, Setting{"extensions.partialclone", remote})
	}
	all = append(all, Setting{"include.path", filepath.Join(r.Own, usersSettings)})
	return append(all, more...).text()
}

// infoFiles are the files of a git folder, beside its config, that say how files are ignored and checked out.
func (s Source) infoFiles() map[string]string {
	return map[string]string{
		"info/exclude":         readText(s.Common, "info", "exclude"),
		"info/attributes":      readText(s.Common, "info", "attributes"),
		"info/sparse-checkout": readText(s.Dir, "info", "sparse-checkout"),
	}
}

func readText(elements ...string) string {
	text, _ := os.ReadFile(filepath.Join(elements...))
	return string(text)
}

// copiedList is the file, in Meltemi's git folder, of ignore patterns for what was copied into the tree.
const copiedList = "copied"

var special = regexp.MustCompile(`[\\*?\[ ]`)

// Exclude keeps ignored files that were copied into the tree ignored, whatever becomes of its .gitignore.
func (r Repository) Exclude(paths []string) error {
	if err := fspath.Put(filepath.Join(r.Own, copiedList), patternsFor(paths)); err != nil {
		return err
	}
	return r.copyInfo()
}

// patternsFor returns the lines of an ignore file that name some paths.
func patternsFor(paths []string) string {
	var patterns strings.Builder
	for _, path := range paths {
		patterns.WriteString("/" + strings.ReplaceAll(special.ReplaceAllString(path, `\$0`), "\n", "?") + "\n")
	}
	return patterns.String()
}

func (r Repository) copyInfo() error {
	files := r.Source.infoFiles()
	if copied := readText(r.Own, copiedList); copied != "" {
		files["info/exclude"] += "\n" + copied
	}
	files["shallow"] = union(readText(r.Own, "shallow"), readText(r.Source.Common, "shallow"))
	for name, text := range files {
		if text == "" && !fspath.Exists(r.Own, name) {
			continue
		}
		if err := fspath.Put(filepath.Join(r.Own, name), text); err != nil {
			return err
		}
	}
	return r.copyKeys(r.Own)
}

// copyKeys copies git-crypt's keys, without which an unlocked repository cannot be checked out.
func (r Repository) copyKeys(gitDir string) error {
	every := func(string) bool { return true }
	for _, from := range slices.Compact([]string{r.Source.Dir, r.Source.Common}) {
		err := fspath.CopyFolder(filepath.Join(from, "git-crypt"), filepath.Join(gitDir, "git-crypt"), every)
		if err != nil {
			return err
		}
	}
	return nil
}

// union joins two lists of commits.
func union(a, b string) string {
	ids := slices.Concat(strings.Fields(a), strings.Fields(b))
	if len(ids) == 0 {
		return ""
	}
	slices.Sort(ids)
	return strings.Join(slices.Compact(ids), "\n") + "\n"
}

// Conversions describes all that decides which files a checkout writes, and their bytes, beside the tree itself.
func (s Source) Conversions(now State) string {
	bearing := slices.DeleteFunc(slices.Clone(now.Settings), func(setting Setting) bool {
		section, _, _ := strings.Cut(setting.Key, ".")
		return !slices.Contains([]string{"core", "filter", "index", "lfs"}, section)
	})
	info := s.infoFiles()
	return bearing.text() + info["info/attributes"] + info["info/sparse-checkout"]
}
