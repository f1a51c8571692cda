package fleet

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// runners start another program, which a later word of the command names.
var runners = []string{"env", "node", "bun", "npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "exec", "dlx", "x", "uvx"}

// The word after one of a runner's valueFlags is never what it runs, and after one of its switches it
// is. After any other flag it may be either.
var (
	valueFlags = []string{"--prefix", "--package", "-p", "--from", "--cwd", "--chdir", "-C", "--directory"}
	switches   = []string{"--yes", "-y", "--quiet", "-q", "--bun", "-i", "--"}
)

// recognise finds the agent of the catalog that a command launches, by its program or its package,
// and the position of the word that names it.
func recognise(command []string) (known Entry, position int, found bool) {
	for i, word := range command {
		previous := ""
		if i > 0 {
			previous = command[i-1]
		}
		isRunners := isFlag(word) || isAssignment(word) || slices.Contains(valueFlags, previous)
		if word == "" || isRunners || slices.Contains(runners, programName(word)) {
			continue
		}
		for _, e := range Catalog() {
			if e.isNamedBy(word) {
				return e, i, true
			}
		}
		mayBeValue := isFlag(previous) && !strings.Contains(previous, "=") && !slices.Contains(switches, previous)
		if !mayBeValue { // it is some other program, and the rest are its arguments
			break
		}
	}
	return Entry{}, 0, false
}

// isNamedBy reports whether a word of a command is e's program, its package or a file of that package.
func (e Entry) isNamedBy(word string) bool {
	if e.Package != "" {
		isInPackage := strings.Contains(filepath.ToSlash(word), "node_modules/"+e.Package+"/")
		if isInPackage || unversioned(word) == e.Package {
			return true
		}
	}
	if len(e.Command) == 0 || strings.HasPrefix(word, "@") { // @scope/name is a package, and not a path
		return false
	}
	return slices.ContainsFunc(slices.Concat(e.Command[:1], e.Candidates), func(program string) bool {
		return programName(program) == programName(word)
	})
}

// programName is a program's name without its folder, or the extension that it has on Windows.
func programName(path string) string {
	name := strings.ToLower(filepath.Base(path))
	for _, extension := range []string{".exe", ".cmd", ".bat"} {
		name = strings.TrimSuffix(name, extension)
	}
	return name
}

// isAssignment reports whether word is NAME=value, as env takes it, and not uvx's package==version.
func isAssignment(word string) bool {
	name, value, found := strings.Cut(word, "=")
	return found && isVariableName(name) && !strings.HasPrefix(value, "=")
}

// gated gives an entry that launches an agent of the catalog that agent's gate. Otherwise another
// name for the same program would be a way round it.
func gated(e Entry) Entry {
	overridden, _ := listed(e.ID)
	known, position, found := recognise(e.Command)
	if e.pilots != "" {
		known, _, found = recognise([]string{e.pilots})
	}
	if !found || e.Level == LevelHeadless { // a headless command asks nothing, and is confined instead
		return e
	}
	standsForNative := e.Overrides && overridden.Level == LevelNative
	if standsForNative && (overridden.ID != known.ID || e.pilots != "") {
		return e // its id says which agent it stands for, and it has that one's gate
	}
	if known.Level != LevelNative || e.pilots != "" {
		// Only Meltemi's own way of starting it can switch a project's settings off.
		e.Gate = Gate{Bypass: known.Gate.Settings, Dotenv: known.Gate.Dotenv, Follows: known.Gate.Follows}
		return e
	}
	e.Gate = known.Gate
	e.Config = known.Config
	e.Quirks = cmp.Or(e.Quirks, known.Quirks)
	e.runnerWords = position
	// A person's own command is launched as written. So is that of an agent that was never measured:
	// its arguments are no part of its gate, and another program may have its name.
	if e.Source == SourceRegistry && known.Measured != "" {
		e.Command = slices.Concat(e.Command[:position+1], known.Command[1:])
	}
	return e
}
