package sandbox

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"meltemi/internal/parallel"
	"meltemi/internal/scope"
	"meltemi/sessions/grant"
)

// Package sources are taken from the user's own tools, so that a mirror counts and no list of hosts can go out of date.

// sourceQueries are the commands that print them. Each prints its default where the user has set none.
var sourceQueries = [][]string{
	{"npm", "config", "get", "registry"},
	{"yarn", "config", "get", "registry"},
	{"go", "env", "GOPROXY", "GOSUMDB"},
	{"gem", "sources"},
	{"python3", "-I", "-c", pipSources},
}

// pipSources prints pip's indexes, with the host from which its default one serves files.
const pipSources = `
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
options, _ = create_command("install").parse_args([])
print(options.index_url, *options.extra_index_urls)
if options.index_url == PyPI.simple_url: print(PyPI.file_storage_domain)`

// sourceFiles, at home, and sourceVariables name more.
var (
	sourceFiles = strings.Fields(`.npmrc .yarnrc .yarnrc.yml .bunfig.toml .cargo/config.toml .config/uv/uv.toml
		.config/pip/pip.conf .pip/pip.conf .condarc`)
	sourceVariables = strings.Fields(`npm_config_registry NPM_CONFIG_REGISTRY YARN_NPM_REGISTRY_SERVER GOPROXY
		PIP_INDEX_URL PIP_EXTRA_INDEX_URL UV_INDEX UV_INDEX_URL UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL`)
)

// knownSources has the answer for each home and PATH. The tools are asked when a host is first in question.
var knownSources sync.Map

// sources are the places from which the user's tools take packages.
type sources struct {
	things    grant.Set
	addresses []string // HOST:PORT
}

func (s sources) serveAt(host, port string) bool {
	return slices.Contains(s.addresses, net.JoinHostPort(host, port))
}

// add takes a URL, or a host that is reached over https.
func (s *sources) add(address string) {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	thing, named := grant.ToReach(address)
	parsed, err := url.Parse(address)
	if !named || err != nil {
		return
	}
	port := cmp.Or(parsed.Port(), map[string]string{"http": "80", "https": "443"}[parsed.Scheme])
	s.things = s.things.With(thing)
	s.addresses = append(s.addresses, net.JoinHostPort(strings.ToLower(parsed.Hostname()), port))
}

func packageSources(home string) grant.Set { return sourcesOf(home).things }

func sourcesOf(home string) sources {
	findOnce := sync.OnceValue(func() sources { return findSources(home) })
	find, _ := knownSources.LoadOrStore(home+os.Getenv("PATH"), findOnce)
	return find.(func() sources)() //nolint:forcetypeassert // stored above
}

func findSources(home string) (found sources) {
	said := make([]string, len(sourceQueries))
	_ = parallel.Each(len(said), len(said), func(i int) error {
		said[i] = askTool(sourceQueries[i])
		return nil
	})
	for _, variable := range sourceVariables {
		said = append(said, os.Getenv(variable))
	}
	for _, name := range sourceFiles {
		text, _ := os.ReadFile(filepath.Join(home, name))
		lines := sourceLine().FindAllString(string(text), -1)
		said = append(said, slices.DeleteFunc(lines, notASource().MatchString)...)
	}
	for _, address := range sourceAddress().FindAllString(strings.Join(said, "\n"), -1) {
		found.add(address)
	}
	return found
}

var (
	sourceLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?im)^[^#;/\n]*(registry|index|url|channel|- )[^#;\n]*https?://[^#\n]*`)
	})
	// notASource matches the settings that look like one, but say who the user is or where they publish.
	notASource = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^[^=:]*(author|publish|proxy)[^=:]*[=:]`)
	})
	// sourceAddress matches a URL, or a host that has a line to itself.
	sourceAddress = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)https?://[^\s,|"'/]+|^[a-z0-9-]+(\.[a-z0-9-]+)+$`)
	})
)

// askTool runs a query far from any project, whose settings the tool would read, and lets it download nothing.
func askTool(query []string) string {
	const patience = 10 * time.Second
	program, err := exec.LookPath(query[0])
	if err != nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	process, err := scope.Start(scope.Command{
		Argv: append([]string{program}, query[1:]...),
		Dir:  "/",
		Env: append(os.Environ(),
			"COREPACK_ENABLE_NETWORK=0", "GOTOOLCHAIN=local", "npm_config_update_notifier=false"),
	})
	if err != nil {
		return ""
	}
	defer process.Stdout.Close()
	defer process.Stop(0)
	defer context.AfterFunc(ctx, func() { process.Stop(0) })()
	printed, _ := io.ReadAll(process.Stdout)
	return string(printed)
}
