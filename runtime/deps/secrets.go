package deps

import (
	"bytes"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"meltemi/sessions/policy"
)

// keyEndings are the secret endings that packages also use for public files, such as certifi's
// cacert.pem. The content decides for these. Nothing tells a harmless prod.env or .tfstate from a secret one.
var keyEndings = []string{".pem", ".key", ".p12", ".pfx", ".jks", ".keystore"}

// isSecretByName judges an item that is named from its dependency folder. So that folder's own name
// does not count: a virtual environment may be called .env.
func isSecretByName(each item) bool {
	name := strings.ToLower(each.name)
	if policy.HasSecretName(name) {
		return true
	}
	return !each.mode.IsDir() && slices.Contains(policy.SecretEndings, path.Ext(name)) && !mayHoldKey(name)
}

func mayHoldKey(name string) bool {
	return slices.Contains(keyEndings, strings.ToLower(path.Ext(name)))
}

// holdsKey reports whether content has a private key as text, or is binary and so may be a key store.
func holdsKey(content []byte) bool {
	return !isText(content) || bytes.Contains(content, []byte("PRIVATE KEY"))
}

func isText(content []byte) bool {
	return bytes.IndexByte(content, 0) < 0 && utf8.Valid(content)
}
