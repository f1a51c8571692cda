package deps

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"meltemi/internal/fspath"
	"meltemi/internal/jsonx"
	"meltemi/internal/prose"
)

// manifests are the files that can name a dependency by its path. One that does not parse names none:
// its own tool reports that better.
var manifests = []struct {
	name  string
	paths func(text string) []string
}{
	{"go.mod", goPaths},
	{"go.work", goPaths},
	{"package.json", nodePaths},
	{"Cargo.toml", tomlPaths},
	{"pyproject.toml", tomlPaths},
}

// Outside returns one sentence for each relative path in the top-level manifests that leads out of the
// project, and so does not exist from tree.
func Outside(tree string) []string {
	var sentences []string
	for _, manifest := range manifests {
		paths := manifest.paths(readText(filepath.Join(tree, manifest.name)))
		slices.Sort(paths)
		for _, name := range slices.Compact(paths) {
			if isMissingOutside(tree, name) {
				sentences = append(sentences, fmt.Sprintf("%s refers to %s, which is outside the project; "+
					"the session works in a copy elsewhere, so that path is not there: "+
					"use an absolute path, or start the session with --here.", manifest.name, prose.Visible(name)))
			}
		}
	}
	return sentences
}

func isMissingOutside(tree, name string) bool {
	name = path.Clean(filepath.ToSlash(name))
	if path.Base(name) == ".." {
		return true // the tree has parents too, but they are not the project's
	}
	return strings.HasPrefix(name, "../") && !fspath.Exists(join(tree, name))
}

// goPath matches the path after the arrow of a replace, after use, or alone on a line of a use block.
var goPath = regexp.MustCompile(`(?:=>|^\s*use\b\s*\(?|^)\s*(?:"(\.[^"]*)"|(\.[^\s)]*))`)

func goPaths(text string) []string {
	var paths []string
	for line := range strings.Lines(text) {
		code, _, _ := strings.Cut(line, "//")
		if match := goPath.FindStringSubmatch(code); match != nil {
			paths = append(paths, match[1]+match[2])
		}
	}
	return paths
}

func nodePaths(text string) []string {
	var manifest struct {
		Dependencies map[string]string `json:"dependencies"`
		Development  map[string]string `json:"devDependencies"`
		Optional     map[string]string `json:"optionalDependencies"`
		Resolutions  map[string]string `json:"resolutions"`
	}
	if err := jsonx.Unmarshal([]byte(text), &manifest); err != nil {
		return nil
	}
	var paths []string
	groups := []map[string]string{manifest.Dependencies, manifest.Development, manifest.Optional, manifest.Resolutions}
	for _, group := range groups {
		for _, version := range group {
			protocol, name, hasProtocol := strings.Cut(version, ":")
			switch {
			case !hasProtocol:
				paths = append(paths, version) // npm takes a bare ../lib too
			case protocol == "file" || protocol == "link" || protocol == "portal":
				paths = append(paths, name)
			}
		}
	}
	return paths
}

func tomlPaths(text string) []string {
	var document map[string]any // dependency tables lie at many depths, under names of the user's choosing
	if _, err := toml.Decode(text, &document); err != nil {
		return nil
	}
	return pathsIn(document)
}

// pathsIn returns the value of every key named path in a decoded TOML value.
func pathsIn(value any) []string {
	var paths []string
	switch value := value.(type) {
	case map[string]any:
		if name, isString := value["path"].(string); isString {
			paths = append(paths, name)
		}
		for _, child := range value {
			paths = append(paths, pathsIn(child)...)
		}
	case []map[string]any:
		for _, child := range value {
			paths = append(paths, pathsIn(child)...)
		}
	case []any:
		for _, child := range value {
			paths = append(paths, pathsIn(child)...)
		}
	}
	return paths
}
