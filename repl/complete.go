package repl

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/commands"
	"meltemi/commands/view"
)

// complete returns the word at the end of typed, and what it could become.
func (in *interpreter) complete(c *commands.Call, typed string) (word string, all []commands.Completion) {
	word = lastWord(typed)
	first := word == strings.TrimLeft(typed, " ")
	attached := in.attachedTo()
	line := strings.TrimLeft(typed, " ")
	switch {
	case strings.HasPrefix(line, "/") && first:
		for _, verb := range verbs(c, strings.TrimLeft(word, "/")) {
			all = append(all, commands.Completion{Word: "/" + verb.Word, Description: verb.Description})
		}
		return word, startingWith(word, append(all, in.agentCommands(c, all)...))
	case strings.HasPrefix(line, "/"):
		line = line[1:]
	case attached == nil && strings.HasPrefix(line, "@") && first:
		earlier := word[:max(1, strings.LastIndex(word, ",")+1)]
		names, _ := c.Completions([]string{"attach", word[len(earlier):]})
		for _, name := range append(names, commands.Completion{
			Word:        "all",
			Description: "every session of this shell",
		}) {
			all = append(all, commands.Completion{Word: earlier + name.Word, Description: name.Description})
		}
		return word, startingWith(word, all)
	case attached != nil || strings.HasPrefix(line, "@") || (strings.HasPrefix(line, "!") && !first):
		return word, files(c, word)
	case strings.HasPrefix(line, "=") || strings.HasPrefix(line, "!"):
		return word, nil
	case first:
		return word, verbs(c, word)
	}
	return completeArgument(c, line)
}

// completeArgument is complete for a verb's line, where quotes group words.
func completeArgument(c *commands.Call, line string) (word string, all []commands.Completion) {
	word = lastArgument(line)
	words, _ := split(line)
	if word == "" {
		words = append(words, "")
	}
	if len(words) > 1 && words[0] == "meltemi" {
		words = words[1:]
	}
	all, mayBeFile := c.Completions(words)
	for i := range all {
		all[i].Word = quote(all[i].Word)
	}
	var flag string
	if strings.HasPrefix(word, "-") {
		flag = word[:strings.Index(word, "=")+1]
	}
	if len(all) == 0 && mayBeFile {
		all = files(c, word[len(flag):])
	}
	for i := range all {
		all[i].Word = flag + all[i].Word
	}
	return word, all
}

// lastArgument is what follows the last space that is neither escaped nor in quotes.
func lastArgument(line string) string {
	for start := len(line); ; start-- {
		start -= len(lastWord(line[:start]))
		if _, open := split(line[:start]); open == 0 {
			return line[start:]
		}
	}
}

// lastWord is what follows the last space that is not escaped.
func lastWord(typed string) string {
	for i := len(typed) - 1; i >= 0; i-- {
		escaped := i > 0 && typed[i-1] == '\\'
		if typed[i] == '\n' || (typed[i] == ' ' && !escaped) {
			return typed[i+1:]
		}
	}
	return typed
}

func startingWith(prefix string, all []commands.Completion) []commands.Completion {
	return slices.DeleteFunc(all, func(c commands.Completion) bool { return !strings.HasPrefix(c.Word, prefix) })
}

func verbs(c *commands.Call, prefix string) []commands.Completion {
	all, _ := c.Completions([]string{prefix})
	return startingWith(prefix, append(all, builtins...))
}

// agentCommands lists the attached agent's slash commands; one that a verb shadows takes a second slash.
func (in *interpreter) agentCommands(c *commands.Call, taken []commands.Completion) (all []commands.Completion) {
	for _, s := range c.Daemon.Sessions() {
		if attached := in.attachedTo(); attached == nil || s.Header().ID != attached.ID {
			continue
		}
		for _, command := range s.Commands() {
			word := "/" + string(view.Visible(command.Name).Fit(60))
			if slices.ContainsFunc(taken, func(v commands.Completion) bool { return v.Word == word }) {
				word = "/" + word
			}
			all = append(all, commands.Completion{
				Word:        word,
				Description: s.Header().Agent + ": " + command.Description,
			})
		}
	}
	return all
}

func files(c *commands.Call, word string) (all []commands.Completion) {
	words, _ := split(word)
	dir, prefix := filepath.Split(strings.Join(words, ""))
	folder := c.Path(expandHome(dir))
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, prefix) || (prefix == "" && name[0] == '.') {
			continue
		}
		if info, err := os.Stat(filepath.Join(folder, name)); err == nil && info.IsDir() { // through any link
			name += "/"
		}
		all = append(all, commands.Completion{Word: quote(dir + name)})
	}
	return all
}

// menu is the open list of completions.
type menu struct {
	items    []commands.Completion
	chosen   int    // -1 until one is
	inserted string // what stands before the cursor for it
}

func commonPrefix(items []commands.Completion) string {
	prefix := []rune(items[0].Word)
	for _, item := range items {
		for !strings.HasPrefix(item.Word, string(prefix)) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	return string(prefix)
}

// rows draws the part of the list around the chosen item.
func (m *menu) rows(most int) (rows []view.Styled) {
	if len(m.items) > most {
		most = max(1, most-1)
	}
	top := max(0, m.chosen-most+1)
	visible := m.items[top:min(len(m.items), top+most)]
	width := 0
	for _, item := range visible {
		width = max(width, view.Visible(item.Word).Width())
	}
	for i, item := range visible {
		word := view.Visible(item.Word)
		mark := view.Styled("  ")
		gap := strings.Repeat(" ", width-word.Width()+2)
		if top+i == m.chosen {
			word = view.Cyan(view.Bold(word))
			mark = view.Cyan("▸ ")
		}
		rows = append(rows, view.Sprintf("%s%s%s%s", mark, word, gap, view.Dim(item.Description)))
	}
	if more := len(m.items) - len(visible); more > 0 {
		rows = append(rows, view.Dim(view.Sprintf("  and %d more; Tab moves on", more)))
	}
	return rows
}
