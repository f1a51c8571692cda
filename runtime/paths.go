package runtime

import (
	"cmp"
	"os"
	"path/filepath"
	goruntime "runtime"

	"meltemi/internal/fault"
)

// Paths are the user's two folders.
type Paths struct {
	Config string `json:"config"` // what the user writes
	Data   string `json:"data"`   // what Meltemi keeps: logs, worktrees, accounts, trust records
}

// FindPaths returns the platform's folders, unless MELTEMI_CONFIG_DIR or MELTEMI_DATA_DIR name others.
func FindPaths() (Paths, error) {
	configRoot, _ := os.UserConfigDir()
	var dataRoot string
	switch home, _ := os.UserHomeDir(); goruntime.GOOS {
	case "windows":
		dataRoot = os.Getenv("LocalAppData")
	case "darwin":
		dataRoot = under(configRoot, "meltemi-data")
	default:
		dataRoot = cmp.Or(os.Getenv("XDG_DATA_HOME"), under(home, ".local/share"))
	}
	config := cmp.Or(os.Getenv("MELTEMI_CONFIG_DIR"), under(configRoot, "meltemi"))
	data := cmp.Or(os.Getenv("MELTEMI_DATA_DIR"), under(dataRoot, "meltemi"))
	if config == "" || data == "" {
		return Paths{}, fault.Config.Errorf("there is no home folder to keep files in").
			Try("set HOME, or both MELTEMI_CONFIG_DIR and MELTEMI_DATA_DIR")
	}
	return Paths{Config: Canonical(config), Data: Canonical(data)}, nil
}

func under(root, name string) string {
	if root == "" {
		return ""
	}
	return filepath.Join(root, name)
}

// Canonical makes path absolute and follows its links, as far as it exists.
func Canonical(path string) string {
	path, _ = filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(Canonical(parent), filepath.Base(path))
	}
	return path
}

// InData returns a path inside the data folder.
func (p Paths) InData(elements ...string) string {
	return filepath.Join(p.Data, filepath.Join(elements...))
}
