package fleet

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// runners start another program, which a later word of the command names.
var runners = []string{"env", "node", "bun", "npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "exec", "dlx", "x", "uvx"}

// recognise finds the agent of the catalog that a command launches, by its program or its package,
// and the position of the word that names it.
func recognise(command []string) (known Entry, position int, found bool) {
	for i, word := range command {
		program := strings.TrimSuffix(strings.TrimSuffix(filepath.Base(word), ".exe"), ".cmd")
		for _, e := range Catalog() {
			isProgram := len(e.Command) > 0 && e.Command[0] == program
			isPackage := e.Package != "" && word != "" && e.Package == unversioned(word)
			if isProgram || isPackage {
				return e, i, true
			}
		}
		isFlagsValue := i > 0 && isFlag(command[i-1])
		leadsOn := slices.Contains(runners, program) || isFlag(word) || isFlagsValue || strings.Contains(word, "=")
		if !leadsOn {
			break
		}
	}
	return Entry{}, 0, false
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
	if e.Overrides && overridden.Level == LevelNative && overridden.ID != known.ID {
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
	if e.Source == SourceRegistry { // a person's own command is launched as written
		e.Command = slices.Concat(e.Command[:position+1], known.Command[1:])
	}
	return e
}
