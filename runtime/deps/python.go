package deps

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"meltemi/internal/fspath"
)

// sitePatterns lead from an installation of Python, or a user's base folder, to its installed packages.
var sitePatterns = []string{
	"lib/py*/site-packages", "lib64/py*/site-packages", "Lib/site-packages", "Python*/site-packages",
	"lib/python*/dist-packages", "local/lib/python*/dist-packages", // Debian
}

var (
	finderMapping = regexp.MustCompile(`(?m)^MAPPING\b[^=\n]*=\s*\{.*`)
	mappingPair   = regexp.MustCompile(`'([\w.]+)':\s*(?:'([^']*)'|"([^"]*)")`)
	seesSystem    = regexp.MustCompile(`(?mi)^include-system-site-packages\s*=\s*true`)
	baseFolder    = regexp.MustCompile(`(?m)^home\s*=\s*([^\r\n]+)`)
)

// editableFolders returns the folders from which the active Python imports its editable installs.
func editableFolders(env variables) []string {
	var folders []string
	for _, prefix := range slices.Concat(activePrefixes(env), userBases(env)) {
		for _, site := range glob(prefix, sitePatterns...) {
			for _, file := range glob(site, "*.pth", "*.egg-link") {
				folders = append(folders, listedFolders(file)...)
			}
			for _, file := range glob(site, "__editable__*.py") {
				folders = append(folders, mappedFolders(file)...)
			}
		}
	}
	return folders
}

// activePrefixes returns the top folders of the Python installation that a command would use.
func activePrefixes(env variables) []string {
	for _, name := range []string{"VIRTUAL_ENV", "CONDA_PREFIX"} {
		if prefix := env.get(name); prefix != "" {
			return withBase(prefix)
		}
	}
	program := findPython(env)
	if program == "" {
		return nil
	}
	dir := filepath.Dir(program)
	prefix := filepath.Dir(dir)
	switch {
	case fspath.Exists(prefix, "pyvenv.cfg"):
		return withBase(prefix)
	case filepath.Base(dir) == "shims":
		// Only running a shim of pyenv, asdf or mise would tell which version it picks, so all of them count.
		return glob(prefix, "versions/*", "installs/python/*")
	default:
		realPrefix := filepath.Dir(filepath.Dir(fspath.Canonical(program)))
		return slices.Compact([]string{dir, prefix, realPrefix}) // on Windows the program lies in the top folder
	}
}

// withBase adds the installation that a virtual environment was made from, if it sees that one's packages.
func withBase(prefix string) []string {
	settings := readText(filepath.Join(prefix, "pyvenv.cfg"))
	home := baseFolder.FindStringSubmatch(settings)
	if home == nil || !seesSystem.MatchString(settings) {
		return []string{prefix}
	}
	return []string{prefix, home[1], filepath.Dir(home[1])}
}

func findPython(env variables) string {
	for _, name := range []string{"python3", "python.exe", "python"} {
		for _, dir := range filepath.SplitList(env.get("PATH")) {
			if filepath.IsAbs(dir) && fspath.Exists(dir, name) {
				return filepath.Join(dir, name)
			}
		}
	}
	return ""
}

// userBases returns the folders under which `pip install --user` installs.
func userBases(env variables) []string {
	if base := env.get("PYTHONUSERBASE"); base != "" {
		return []string{base}
	}
	return slices.Concat(glob(env.get("HOME"), ".local", "Library/Python/*"), glob(env.get("APPDATA"), "Python"))
}

// listedFolders reads a .pth or .egg-link file: a folder to a line, among comments and imports.
func listedFolders(file string) []string {
	var folders []string
	for line := range strings.Lines(readText(file)) {
		// A relative line lies in the installation itself, which is not the project's code.
		if line = strings.TrimSpace(line); filepath.IsAbs(line) {
			folders = append(folders, line)
		}
	}
	return folders
}

// mappedFolders reads the finder that setuptools writes, whose MAPPING has each package's own path.
// It returns the folders above those. A package whose folder has another name has no such folder.
func mappedFolders(file string) []string {
	var folders []string
	for _, pair := range mappingPair.FindAllStringSubmatch(finderMapping.FindString(readText(file)), -1) {
		location := strings.ReplaceAll(pair[2]+pair[3], `\\`, `\`)
		packagePath := filepath.FromSlash("/" + strings.ReplaceAll(pair[1], ".", "/"))
		if above, isNamesake := strings.CutSuffix(strings.TrimSuffix(location, ".py"), packagePath); isNamesake {
			folders = append(folders, above)
		}
	}
	return folders
}

// glob matches patterns below dir, whose own name is taken literally.
func glob(dir string, patterns ...string) []string {
	if dir == "" {
		return nil
	}
	var found []string
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are constants, and valid
		for _, name := range names {
			found = append(found, join(dir, name))
		}
	}
	return found
}

// readText returns a small regular file's content, and nothing for any other path.
func readText(name string) string {
	info, err := os.Stat(name)
	if err != nil || !info.Mode().IsRegular() || info.Size() > largestInspected {
		return ""
	}
	content, _ := os.ReadFile(name) // a file that cannot be read says nothing
	return string(content)
}
