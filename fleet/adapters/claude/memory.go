package claude

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/fspath"
	"meltemi/internal/userfile"
)

// projectMemory returns the folder in which claude keeps its notes on the user's project, or nothing if
// claude will find that by itself. It files them by repository, and a session's tree is a repository of
// its own, so every session would otherwise start without them and keep its own for nobody.
func projectMemory(s *agentside.Session) string {
	home, err := os.UserHomeDir()
	if err != nil || !s.HasOwnTree() {
		return ""
	}
	own := cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude"))
	usersSettings, _ := userfile.Read(filepath.Join(own, "settings.json")) // claude reports what is wrong with it
	if gjson.Get(usersSettings, "autoMemoryDirectory").Exists() || !filepath.IsAbs(own) {
		return ""
	}
	return cmp.Or(s.Notes, MemoryFolder(own, s.MainTree()))
}

// MemoryFolder returns where, in its own folder, claude keeps its notes on a project.
func MemoryFolder(own, project string) string {
	return filepath.Join(own, "projects", folderName(mainCheckout(project)), "memory")
}

// mainCheckout returns the checkout that project is a linked worktree of, or else project.
func mainCheckout(project string) string {
	pointer, err := userfile.Read(filepath.Join(project, ".git"))
	if err != nil {
		return project
	}
	gitFolder := strings.TrimSpace(strings.TrimPrefix(pointer, "gitdir:")) // COMMON/worktrees/NAME
	if !filepath.IsAbs(gitFolder) {
		gitFolder = filepath.Join(project, gitFolder)
	}
	if !fspath.Exists(gitFolder, "commondir") { // a submodule
		return project
	}
	common := filepath.Dir(filepath.Dir(gitFolder))
	if filepath.Base(common) != ".git" { // a bare repository
		return common
	}
	return filepath.Dir(common)
}

// folderName is claude's name for a path: every UTF-16 unit but an ASCII letter or digit becomes a dash, and
// a long name is cut and ends with a hash of the path.
func folderName(path string) string {
	const longest = 200
	var name []byte
	var hash int32
	for _, unit := range utf16.Encode([]rune(path)) {
		hash = 31*hash + int32(unit)
		switch {
		case 'a' <= unit && unit <= 'z', 'A' <= unit && unit <= 'Z', '0' <= unit && unit <= '9':
			name = append(name, byte(unit))
		default:
			name = append(name, '-')
		}
	}
	if len(name) <= longest {
		return string(name)
	}
	return string(name[:longest]) + "-" + strconv.FormatInt(max(int64(hash), -int64(hash)), 36)
}
