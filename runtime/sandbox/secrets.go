package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/internal/fspath"
	"meltemi/sessions/grant"
	"meltemi/sessions/policy"
)

// secrets are hidden at home, beside those of the bundles, the agents' logins and policy.SecretNames.
var secrets = strings.Fields(`
	.gnupg .password-store .local/share/keyrings .local/share/kwalletd .pki .Xauthority .config/op .config/sops
	.config/age .config/rclone .s3cfg .boto .oci .config/doctl .config/hub .config/stripe .supabase/access-token
	.my.cnf .mylogin.cnf .config/composer/auth.json .composer/auth.json .bundle/config .nuget/NuGet
	.huggingface/token .cache/huggingface/token .config/helm/registry .config/github-copilot .local/share/uv/credentials
	.mozilla .thunderbird .config/google-chrome .config/chromium .config/BraveSoftware .config/microsoft-edge
	.config/vivaldi .var/app snap .config/Slack .config/discord .config/Signal .config/1Password .config/Bitwarden
	.config/Code .config/Cursor .cursor .config/cursor .kiro .augment .local/share/kilo .local/share/kiro-cli
	.bash_history .zsh_history .histfile .local/share/fish .local/share/atuin .python_history .psql_history
	.mysql_history .node_repl_history .viminfo .local/share/Trash`)

// secretPaths lists what is hidden outside the project. Some of it may not exist.
func (s *Sandbox) secretPaths() []string {
	return slices.DeleteFunc(s.allSecretPaths(), func(path string) bool {
		return s.isAgents(path) || s.isTooBroad(path) || isWithin(s.Project, path)
	})
}

func (s *Sandbox) allSecretPaths() []string {
	paths := slices.Concat(s.Logins, s.hide, []string{s.Paths.Config})
	for _, bundle := range grant.Bundles {
		paths = append(paths, s.pathsOf(bundle.Files)...)
	}
	if s.home == "" {
		return paths
	}
	for _, name := range slices.Concat(secrets, policy.SecretNames) {
		if path := filepath.Join(s.home, name); fspath.Exists(path) {
			paths = append(paths, fspath.Canonical(path))
		}
	}
	names, _ := fspath.Names(s.home)
	for _, name := range names {
		if policy.IsSecretFile(name) || strings.HasPrefix(name, ".claude.json.") {
			paths = append(paths, fspath.Canonical(filepath.Join(s.home, name)))
		}
	}
	return paths
}

// pathsOf resolves the paths of a bundle, and returns those that exist.
func (s *Sandbox) pathsOf(written []string) (paths []string) {
	for _, text := range written {
		for _, path := range s.expand(text) {
			if _, err := os.Stat(path); err == nil && filepath.IsAbs(path) {
				paths = append(paths, fspath.Canonical(path))
			}
		}
	}
	return paths
}

// expand fills in ~ or a leading variable, which may hold a list of paths or the address of a socket.
func (s *Sandbox) expand(text string) (paths []string) {
	reference, isVariable := strings.CutPrefix(text, "$")
	if !isVariable {
		return []string{fspath.UnderHome(s.home, text)}
	}
	name, rest, _ := strings.Cut(reference, "/")
	value := os.Getenv(name)
	if address, isSocket := strings.CutPrefix(value, "unix:"); isSocket {
		value, _, _ = strings.Cut(strings.TrimPrefix(strings.TrimPrefix(address, "//"), "path="), ",")
	}
	for _, path := range filepath.SplitList(value) {
		if filepath.IsAbs(path) && path != os.DevNull {
			paths = append(paths, filepath.Join(path, rest))
		}
	}
	return paths
}

// services lists the sockets on which something listens. One that is visible can be connected to even on a
// read-only mount, and its server would act with the user's rights.
func services() (paths []string) {
	const listening = "00010000"
	table, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		before, path, hasPath := strings.Cut(strings.TrimSuffix(line, "\n"), " /")
		if hasPath && strings.Contains(before, " "+listening+" ") && !strings.HasPrefix(path, "proc/") {
			paths = append(paths, "/"+path)
		}
	}
	return paths
}

// standIn is the text that a hidden file seems to have. Of ~/.npmrc that is the settings which name registries,
// without any login, since npm would otherwise fetch a company's packages from the public one.
func standIn(path string) string {
	if filepath.Base(path) != ".npmrc" {
		return ""
	}
	text, _ := os.ReadFile(path)
	var kept strings.Builder
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(strings.TrimPrefix(line, "\ufeff"), "=")
		key = strings.TrimSpace(key)
		isWanted := strings.HasSuffix(key, "registry") || slices.Contains(harmlessNpmSettings, key)
		if isWanted && !strings.ContainsAny(value, "@$") {
			kept.WriteString(key + "=" + strings.TrimSpace(value) + "\n")
		}
	}
	return kept.String()
}

var harmlessNpmSettings = strings.Fields(`prefix cache cafile strict-ssl ignore-scripts save-exact save-prefix audit
	fund legacy-peer-deps engine-strict min-release-age store-dir update-notifier`)
