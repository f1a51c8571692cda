package policy

import (
	"path"
	"slices"
	"strings"
	"sync"

	"meltemi/fleet"
)

// GuardedNames are the files and folders, at any depth, that grant rights or run code later: those
// of git, editors and shells, and every agent's settings.
var GuardedNames = sync.OnceValue(func() []string {
	return append([]string{
		".git", ".gitconfig", ".githooks", ".husky", ".config/git", ".envrc", ".meltemi",
		".vscode/settings.json", ".vscode/tasks.json", ".vscode/mcp.json",
		".bashrc", ".bash_profile", ".bash_login", ".profile", ".zshrc", ".zshenv", ".zprofile",
		".zlogin", ".config/fish", ".ssh",
	}, fleet.GuardedSettings()...)
})

// SecretNames are the files and folders, at any depth, that usually hold secrets.
var SecretNames = []string{
	".env", ".envrc", ".ssh", ".aws", ".azure", ".gnupg", ".kube", ".config/gcloud",
	".config/gh", ".docker/config.json",
	".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", ".vault-token", ".htpasswd", ".dev.vars",
	"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "credentials.json", ".credentials.json",
	"credentials.toml", "oauth_creds.json",
	".codex/auth.json", "opencode/auth.json", "agent/auth.json", "secrets.json", "secrets.yaml",
	"secrets.yml", "secrets.toml",
}

// SecretEndings are the endings of other such files. Any .env.NAME is one too, unless it is a template.
var SecretEndings = []string{".env", ".pem", ".key", ".p12", ".pfx", ".jks", ".keystore", ".tfstate", ".tfvars"}

var templateEndings = []string{".example", ".sample", ".template", ".dist", ".defaults"}

// hasElements reports whether name holds any of the runs of whole path elements.
func hasElements(name string, runs []string) bool {
	for ; name != ""; _, name, _ = strings.Cut(name, "/") {
		for _, run := range runs {
			if run[0] != name[0] { // a cheap test that rules out nearly every run
				continue
			}
			if rest, found := strings.CutPrefix(name, run); found && (rest == "" || rest[0] == '/') {
				return true
			}
		}
	}
	return false
}

// classify reports whether any name of a's path is among own, or passes test. Inside the tree only
// the part below its root counts, since the tree itself may live in Meltemi's data folder.
func (s *Subject) classify(a *Action, own []string, test func(name string) bool) bool {
	if len(a.names) == 0 {
		return false
	}
	tree := fold(s.Tree)
	for _, name := range a.names {
		rest, inside := below(tree, name)
		if test(rest) {
			return true
		}
		for _, root := range own {
			root = fold(root)
			_, listed := below(root, name)
			_, holdsTree := below(root, tree)
			listedOnlyWithTheTree := inside && holdsTree && root != tree
			if listed && !listedOnlyWithTheTree {
				return true
			}
		}
	}
	return false
}

func (s *Subject) guards(a *Action) bool {
	return s.classify(a, s.Guarded, func(name string) bool {
		if before, rest, found := strings.Cut("/"+name, "/.meltemi/"); found && isMethodFile(rest) {
			name = before + "/" + rest
		}
		return hasElements(name, GuardedNames())
	})
}

// isMethodFile reports whether a path in .meltemi is a document of the method, which grants nothing.
func isMethodFile(name string) bool {
	first, _, nested := strings.Cut(name, "/")
	if first == "changes" || first == "specs" {
		return !strings.HasSuffix(name, ".lua")
	}
	return !nested && strings.HasPrefix(name, "constitution") && strings.HasSuffix(name, ".md")
}

func (s *Subject) hides(a *Action) bool {
	return s.classify(a, s.Secret, func(name string) bool {
		base := path.Base(name)
		// In a word that is only guessed to be a path, these are more likely fields in code, as in item.key.
		readsLikeField := path.Ext(name) == ".key" || base == "process.env" || base == "import.meta.env"
		if a.role == guess && readsLikeField {
			return HasSecretName(name)
		}
		return IsSecretFile(name)
	})
}

// IsSecretFile reports whether a path with slashes is taken to hold secrets, by its name or its ending.
func IsSecretFile(name string) bool {
	ending := path.Ext(name)
	return HasSecretName(name) || (ending != path.Base(name) && slices.Contains(SecretEndings, ending))
}

// IsGuarded reports whether a path holds one of GuardedNames.
func IsGuarded(name string) bool { return hasElements(fold(name), GuardedNames()) }

// HasSecretName reports whether a path with slashes holds one of SecretNames, or is a .env.NAME that
// is no template. It leaves SecretEndings to the caller.
func HasSecretName(name string) bool {
	isDotenv := strings.HasPrefix(path.Base(name), ".env.") && !slices.Contains(templateEndings, path.Ext(name))
	return isDotenv || hasElements(name, SecretNames)
}
