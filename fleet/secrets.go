package fleet

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// noKey is sent to a provider that takes no key, so that the agent does not send its own.
const noKey = "none"

// isSecret reports whether value, under that name, is probably a credential.
func isSecret(name, value string) bool {
	return holdsToken(value) || (namesSecret(name) && !isPlaceholder(value) && !isPath(value))
}

func namesSecret(name string) bool {
	name = "_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	switch name[strings.LastIndexByte(name, '_')+1:] {
	case "KEY", "APIKEY", "TOKEN", "AUTHTOKEN", "PASS", "PASSWD", "PASSPHRASE", "PAT", "CREDENTIAL", "CREDENTIALS",
		"AUTHORIZATION", "COOKIE":
		return true
	case "FILE", "PATH", "DIR", "URL", "ID", "NAME", "MS", "HELPER", "STORE":
		return false
	}
	return strings.Contains(name, "_API_KEY") || strings.Contains(name, "_SECRET") || strings.Contains(name, "PASSWORD")
}

// isPlaceholder recognises switches, and the words that local servers take for a key.
func isPlaceholder(value string) bool {
	return slices.Contains([]string{
		"", "0", "1", "true", "false", noKey, "empty", "dummy", "unused", "local", "ollama", "lm-studio",
	}, strings.ToLower(value))
}

func isPath(value string) bool {
	if !filepath.IsAbs(value) {
		return strings.HasPrefix(value, "~/")
	}
	_, err := os.Stat(value) // a base64 key may start with a slash too
	return err == nil
}

// holdsToken reports whether text has something in it that is shaped as a credential, whatever its name.
func holdsToken(text string) bool {
	if strings.Contains(text, "://") {
		if u, err := url.Parse(text); err == nil {
			if _, has := u.User.Password(); has {
				return true
			}
		}
	}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool {
		return !isWordRune(r) && !strings.ContainsRune(`-./\`, r)
	}) {
		if (len(word) >= 16 && hasTokenPrefix(word)) || (len(word) >= 32 && looksRandom(word)) {
			return true
		}
	}
	return strings.Contains(text, "PRIVATE KEY-----")
}

func hasTokenPrefix(word string) bool {
	prefixes := []string{
		"sk-", "sk_", "fk-", "xai-", "gsk_", "ghp_", "gho_", "ghu_", "ghs_", "github_pat_", "glpat-", "xoxb-", "xoxp-",
		"AIza", "AKIA", "ya29.", "eyJ",
	}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(word, prefix) })
}

// looksRandom is true of an unbroken run that mixes both cases with digits, which hashes, paths
// and the names of models are not.
func looksRandom(word string) bool {
	return !strings.ContainsAny(word, `-_./\`) && strings.ContainsAny(word, "0123456789") &&
		word != strings.ToLower(word) && word != strings.ToUpper(word)
}

// secrets lists the values in e that look like credentials.
func (e environ) secrets() (values []string) {
	for name, value := range e {
		if isSecret(name, value) {
			values = append(values, value)
		}
	}
	return values
}
