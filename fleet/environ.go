package fleet

import (
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"

	"meltemi/internal/fault"
)

// environ is an environment that has each name once.
type environ map[string]string

func inherited() environ {
	env := environ{}
	for _, variable := range os.Environ() {
		// Windows has names that start with "=".
		if i := strings.IndexByte(variable[min(1, len(variable)):], '='); i >= 0 {
			env.set(variable[:i+1], variable[i+2:])
		}
	}
	return env
}

func foldName(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}

func (e environ) get(name string) string { return e[foldName(name)] }
func (e environ) set(name, value string) { e[foldName(name)] = value }
func (e environ) unset(name string)      { delete(e, foldName(name)) }

func (e environ) setAll(values map[string]string) {
	for name, value := range values {
		e.set(name, value)
	}
}

func (e environ) list() []string {
	all := make([]string, 0, len(e))
	for _, name := range slices.Sorted(maps.Keys(e)) {
		all = append(all, name+"="+e[name])
	}
	return all
}

func isWordRune(r rune) bool {
	return r == '_' || ('0' <= r && r <= '9') || ('a' <= r && r <= 'z') || ('A' <= r && r <= 'Z')
}

func isVariableName(name string) bool {
	return name != "" && (name[0] < '0' || name[0] > '9') && !strings.ContainsFunc(name, func(r rune) bool {
		return !isWordRune(r)
	})
}

// substitute replaces each ${NAME} in text with value(NAME), and each $${ with ${. What it puts in
// is not read again. It returns false for a malformed reference.
func substitute(text string, value func(name string) string) (string, bool) {
	var b strings.Builder
	for {
		before, rest, found := strings.Cut(text, "${")
		b.WriteString(before)
		if !found {
			return b.String(), true
		}
		if strings.HasSuffix(before, "$") {
			b.WriteByte('{')
			text = rest
			continue
		}
		name, after, closed := strings.Cut(rest, "}")
		if !closed || !isVariableName(name) {
			return "", false
		}
		b.WriteString(value(name))
		text = after
	}
}

// verbatim is the text that substitute turns into value.
func verbatim(value string) string { return strings.ReplaceAll(value, "${", "$${") }

// expander resolves references from this process's environment. It remembers the first one that is
// unset, and the values that must stay out of logs.
type expander struct {
	unset   string
	secrets []string
}

// expand resolves the references in the value of the setting called name.
func (x *expander) expand(name, text string) string {
	text, _ = substitute(text, func(variable string) string {
		value := os.Getenv(variable)
		if value == "" && x.unset == "" {
			x.unset = variable
		}
		if isSecret(name, value) {
			x.secrets = append(x.secrets, value)
		}
		return value
	})
	return text
}

func (x *expander) expandAll(values map[string]string) map[string]string {
	expanded := make(map[string]string, len(values))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		expanded[name] = x.expand(name, values[name])
	}
	return expanded
}

// err reports a reference that could not be resolved for owner. An empty variable counts as unset:
// an empty login folder or key would quietly mean another account.
func (x *expander) err(owner string) error {
	if x.unset == "" {
		return nil
	}
	return fault.Config.Errorf("%s needs ${%s}, which is not set", owner, x.unset).
		Try("set %s in the environment that meltemi starts from", x.unset)
}

// checkVariables checks the env or headers table of a configuration file.
func checkVariables(table string, values map[string]string) *fault.Error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !isVariableName(strings.ReplaceAll(name, "-", "_")) {
			return fault.Config.Errorf("%s has a key that is not a name", table).
				Try("use letters, digits and underscores")
		}
		if err := checkValue(table+"."+name, name, values[name]); err != nil {
			return err
		}
	}
	return nil
}

// checkValue refuses a malformed reference or a secret in the setting at key, without showing it.
func checkValue(key, name, value string) *fault.Error {
	references := 0
	literal, ok := substitute(value, func(string) string {
		references++
		return " "
	})
	switch {
	case !ok || strings.ContainsRune(value, 0):
		return fault.Config.Errorf("%s is malformed", key).Try("write a reference as ${NAME}, and a literal ${ as $${")
	case references == 0 && isSecret(name, literal), holdsToken(literal):
		return fault.Config.Errorf("%s looks like a secret, and configuration files hold none", key).
			Try(`keep it in an environment variable, and write "${THAT_VARIABLE}" here`)
	}
	return nil
}
