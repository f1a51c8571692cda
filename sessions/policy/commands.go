package policy

import (
	"path/filepath"
	"slices"
	"strings"
)

// commandPattern is one `command` of a rule.
type commandPattern struct {
	words   []word
	program string // as restrictions know it
	exact   string // the whole command, if no other will do
}

func (w *word) fits(text string) bool {
	return w.text == text || (w.pattern != "" && matchesWord(w.pattern, text))
}

// allows matches the leading words, exactly as they stand.
func (p *commandPattern) allows(s *Subject, a *Action) bool {
	words := a.cmd.words
	if !p.words[0].fits(words[0]) {
		return false
	}
	// ./test.sh in another folder is another program.
	isRelative := strings.Contains(words[0], "/") && !filepath.IsAbs(words[0])
	runsElsewhere := a.cmd.dir != s.Dir && a.cmd.dir != s.Tree
	climbsOut := p.words[0].text != words[0] && strings.Contains(words[0], "..")
	if isRelative && (runsElsewhere || climbsOut) {
		return false
	}
	if p.exact != "" {
		return p.exact == a.Command
	}
	if len(words) < len(p.words) {
		return false
	}
	for i := 1; i < len(p.words); i++ {
		if !p.words[i].fits(words[i]) {
			return false
		}
	}
	return true
}

// restricts matches a command, its wrappers and what it may launch.
func (p *commandPattern) restricts(cmd *command) bool {
	if cmd.programs == nil {
		cmd.programs = []string{programName(cmd.words[0])}
		for _, words := range cmd.disguise {
			cmd.programs = append(cmd.programs, programName(words[0]))
		}
	}
	for i, program := range cmd.programs {
		if program != p.program && (p.words[0].pattern == "" || !matchesWord(p.program, program)) {
			continue
		}
		args := cmd.words[1:]
		if i > 0 {
			args = cmd.disguise[i-1][1:]
		}
		if p.matchesArguments(args, program) {
			return true
		}
	}
	return false
}

func (p *commandPattern) matchesArguments(args []string, program string) bool {
	if p.exact != "" {
		return slices.Equal(args, texts(p.words[1:]))
	}
	return p.occursIn(args, program)
}

// occursIn finds the pattern's options anywhere in args, and its other words in order, past options and their values.
func (p *commandPattern) occursIn(args []string, program string) bool {
	// fits[i] says that the pattern so far can end just before args[i].
	fits := make([]bool, len(args)+1)
	fits[0] = true
	for w := 1; w < len(p.words); w++ {
		wanted := &p.words[w]
		if !isOption(wanted.text) {
			fits = p.advance(fits, w, args, program)
		} else if !hasOption(args, wanted, program) {
			return false
		}
	}
	return slices.Contains(fits, true)
}

// advance takes the places where the pattern's word w may be looked for, and returns those where it ends.
func (p *commandPattern) advance(starts []bool, w int, args []string, program string) (ends []bool) {
	wanted := &p.words[w]
	ends = make([]bool, len(args)+1)
	amongGitOptions := program == "git" && w == 1
	// A word that follows an option, or looks like a path, is an operand and need not be the first one.
	floats := isOption(p.words[w-1].text) || (w > 1 && strings.ContainsAny(wanted.text, "/.*"))
	for i, arg := range args {
		if !starts[i] {
			continue
		}
		ends[i+1] = wanted.fits(arg) || strings.EqualFold(wanted.text, arg)
		if !isOption(arg) && !strings.HasPrefix(arg, "+") {
			starts[i+1] = starts[i+1] || floats
			continue
		}
		takesValue := amongGitOptions && slices.Contains(gitValued, arg)
		mayTakeValue := !amongGitOptions && !strings.Contains(arg, "=")
		starts[i+1] = starts[i+1] || !takesValue
		if (takesValue || mayTakeValue) && i+2 < len(starts) {
			starts[i+2] = true
		}
	}
	return ends
}

// synonyms pairs the long and short spellings of the options that rules most often name.
var synonyms = [][2]string{{"--force", "f"}, {"--recursive", "r"}, {"--recursive", "R"}, {"--global", "g"}}

// hasOption accepts an option abbreviated, with a value, or with its letters in any grouping.
func hasOption(args []string, wanted *word, program string) bool {
	if slices.ContainsFunc(args, func(arg string) bool {
		return wanted.fits(arg) || strings.HasPrefix(arg, wanted.text+"=")
	}) {
		return true
	}
	long := func(name string) bool {
		return slices.ContainsFunc(args, func(arg string) bool {
			return len(arg) > len("--") && strings.HasPrefix(name, arg)
		})
	}
	short := func(letter string) bool {
		return slices.ContainsFunc(args, func(arg string) bool {
			if message := strings.IndexByte(arg, 'm'); program == "git" && message > 0 && strings.Contains(arg, " ") {
				arg = arg[:message+1] // -m"Some words"
			}
			return isOption(arg) && arg[1] != '-' && strings.Contains(arg, letter)
		})
	}
	spelled := func(name string) bool {
		return slices.ContainsFunc(synonyms, func(pair [2]string) bool {
			return pair[0] == name && (long(name) || short(pair[1]))
		})
	}
	if strings.HasPrefix(wanted.text, "--") {
		return long(wanted.text) || spelled(wanted.text)
	}
	if program == "go" || program == "find" { // their options are whole words after one dash
		return slices.ContainsFunc(args, func(arg string) bool {
			return arg == "-"+wanted.text || strings.HasPrefix(arg, "-"+wanted.text+"=")
		})
	}
	return all(strings.Split(wanted.text[1:], ""), func(letter string) bool {
		return short(letter) || slices.ContainsFunc(synonyms, func(pair [2]string) bool {
			return pair[1] == letter && spelled(pair[0])
		})
	})
}
