package sandbox

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"meltemi/fleet"
	"meltemi/internal/enclosure"
	"meltemi/internal/shellword"
	"meltemi/sessions/grant"
)

// Endpoint is the socket by which a meltemi in a sandbox reaches its own session, and no other.
const Endpoint = ownFolder + "/socket"

// EndpointVariable is set, to Endpoint, in every sandbox.
const EndpointVariable = "MELTEMI_ENDPOINT"

// variablesFile sets the variables that were granted after the agent had started. Bash and zsh read it as they start.
const variablesFile = ownFolder + "/variables"

// environment returns env as the run gets it, and notes what it withholds.
func (r *Run) environment(env []string) (kept []string) {
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		switch {
		case isProxyVariable(name):
		case fleet.IsInheritedSecret(name, value) && !r.Agent.Keeps(name) && !r.isGranted(name):
			r.withheld = append(r.withheld, name)
		default:
			kept = append(kept, variable)
		}
	}
	r.usersStartup = valueIn(env, "BASH_ENV")
	for name, value := range r.Agent.Env {
		kept = append(kept, name+"="+strings.ReplaceAll(value, "{history}", r.records()))
	}
	if valueIn(env, "TMPDIR") != "" {
		kept = append(kept, "TMPDIR=/tmp")
	}
	// No key for signing is inside; `land` signs.
	const unsigned = "'commit.gpgsign=false' 'tag.gpgsign=false'"
	return append(append(kept, proxyVariables(env)...),
		"GIT_CONFIG_PARAMETERS="+strings.TrimSpace(valueIn(env, "GIT_CONFIG_PARAMETERS")+" "+unsigned),
		"BASH_ENV="+variablesFile,
		EndpointVariable+"="+Endpoint,
		"MELTEMI_DATA_DIR=/run/meltemi-data",
	)
}

func valueIn(env []string, name string) string {
	for _, variable := range slices.Backward(env) {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

func isProxyVariable(name string) bool {
	name = strings.TrimPrefix(strings.ToLower(name), "npm_config_")
	return slices.Contains(strings.Fields("http_proxy https_proxy all_proxy no_proxy noproxy proxy pip_proxy"), name)
}

func proxyVariables(env []string) (variables []string) {
	address := "http://" + proxyAddress.String()
	const own = "localhost,127.0.0.1,::1,0.0.0.0"
	for _, variable := range []string{"HTTP_PROXY=" + address, "HTTPS_PROXY=" + address, "NO_PROXY=" + own} {
		variables = append(variables, variable, strings.ToLower(variable))
	}
	var forJava string
	for _, scheme := range []string{"http", "https"} {
		forJava += " -D" + scheme + ".proxyHost=" + proxyAddress.Addr().String() +
			" -D" + scheme + ".proxyPort=" + strconv.Itoa(int(proxyAddress.Port()))
	}
	for _, name := range []string{"GRADLE_OPTS", "MAVEN_OPTS"} {
		variables = append(variables, name+"="+strings.TrimSpace(valueIn(env, name)+forJava))
	}
	return variables
}

func (s *Sandbox) isGranted(variable string) bool {
	granted := s.grants()
	return granted.Covers(grant.Of(grant.Variable, variable)) ||
		slices.ContainsFunc(granted.Values(grant.Bundled), func(name string) bool {
			bundle := grant.BundleNamed(name)
			return bundle != nil && isOf(bundle, variable)
		})
}

func isOf(bundle *grant.Bundle, variable string) bool {
	return slices.ContainsFunc(bundle.Variables, func(glob string) bool {
		matches, _ := path.Match(glob, variable)
		return matches
	})
}

// secretsOf lists the variables of a bundle that this process has, and that a sandbox withholds.
func secretsOf(bundle *grant.Bundle) (names []string) {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); isOf(bundle, name) && fleet.IsInheritedSecret(name, value) {
			names = append(names, name)
		}
	}
	return names
}

// stageVariables writes variablesFile. It is in memory, so no value reaches a disk.
func (r *Run) stageVariables() error {
	var script strings.Builder
	for _, name := range r.withheld {
		if r.isGranted(name) {
			script.WriteString("export " + shellword.Quote(name+"="+os.Getenv(name)) + "\n")
		}
	}
	if r.usersStartup != "" && r.usersStartup != variablesFile {
		script.WriteString(`[ -z "$BASH_VERSION" ] || . ` + shellword.Quote(r.usersStartup) + "\n")
	}
	const next = stagedOwn + "/variables.next"
	if err := enclosure.WriteFile(r.box.Stage, next, script.String()); err != nil {
		return err
	}
	return r.box.Stage.Rename(next, stagedOwn+"/"+path.Base(variablesFile))
}
