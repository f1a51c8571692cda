package deps

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestEnvironmentMovesPathsThatTheTreeHas(t *testing.T) {
	r := newRig(t)
	r.files(r.tree, ".venv/bin/a", "src/b")
	r.link(r.base, "alias", r.project)
	environment := func(root, aliased string) []string {
		return []string{
			"PATH=" + root + "/.venv/bin::relative:" + r.project + "/absent:" + r.project + "-old/src",
			"VIRTUAL_ENV=" + root + "/.venv", "PYTHONPATH=" + root, "NODE_PATH=" + aliased + "/src",
			"OTHER=" + r.project,
		}
	}
	given := environment(r.project, join(r.base, "alias"))
	r.equal("the result", Environment(given, r.project, r.tree), environment(r.tree, r.tree))
	r.equal("the argument", given, environment(r.project, join(r.base, "alias")))
}

func TestEditableInstallsAreFoundWhereverPythonLooks(t *testing.T) {
	const site = "lib/python3.12/site-packages"
	cases := []struct{ variable, value, site string }{
		{"CONDA_PREFIX", "conda", "conda/" + site},
		{"HOME", "home", "home/.local/" + site},
		{"PYTHONUSERBASE", "base", "base/" + site},
		{"PATH", "usr/bin", "usr/local/lib/python3.12/dist-packages"},
		{"PATH", "pyenv/shims", "pyenv/versions/3.12.1/" + site},
	}
	for _, c := range cases {
		r := newRig(t)
		r.files(r.base, "usr/bin/python3", "pyenv/shims/python3")
		r.files(r.tree, "src/app.py")
		r.write(r.base, c.site+"/app.egg-link", r.project+"/src\n.")
		r.write(r.base, c.site+"/other.pth", r.project+"-other\nimport os\n")
		env := Environment([]string{c.variable + "=" + join(r.base, c.value), "PYTHONPATH=/mine"}, r.project, r.tree)
		r.equal(c.site, variables(env).get("PYTHONPATH"), r.tree+"/src:/mine")
	}
}

// editableInstalls are the two ways in which setuptools installs the package app from a folder.
var editableInstalls = map[string]func(r *rig, site, source string){
	"path file": func(r *rig, site, source string) { r.write(site, "__editable__.app.pth", source+"\n") },
	"finder": func(r *rig, site, source string) {
		r.write(site, "__editable__.app.pth", "import __editable___app_finder\n")
		r.write(site, "__editable___app_finder.py", fmt.Sprintf(finder, source))
	},
}

const finder = `import importlib.util, sys
MAPPING: "dict[str, str]" = {'app': '%s/app'}
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py')
sys.meta_path.append(Finder)
`

// makeVenv makes a real virtual environment, and returns its folder of packages.
func (r *rig) makeVenv(dir string) string {
	r.Helper()
	if _, err := exec.LookPath("python3"); err != nil {
		r.Skip("no python3")
	}
	if output, err := exec.Command("python3", "-m", "venv", "--without-pip", dir).CombinedOutput(); err != nil {
		r.Skipf("python3 makes no virtual environment: %v: %s", err, output)
	}
	return glob(dir, "lib/python*/site-packages")[0]
}

// shell runs a command in the tree, and returns all that it printed.
func (r *rig) shell(env []string, script string) (string, error) {
	command := exec.CommandContext(r.Context(), "/bin/sh", "-c", script)
	command.Dir = r.tree
	command.Env = slices.Concat([]string{"PATH=/usr/bin:/bin", "HOME=" + r.base}, env)
	output, err := command.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func TestCopiedVirtualEnvironmentRunsTheTreesCode(t *testing.T) {
	for name, install := range editableInstalls {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			venv := join(r.project, ".venv")
			install(r, r.makeVenv(venv), join(r.project, "src"))
			r.write(r.project, "src/app/__init__.py", "")
			r.write(r.tree, "src/app/__init__.py", "")
			r.write(venv, "bin/tool", "#!"+venv+"/bin/python\nimport app, sys\nprint(sys.prefix, app.__file__)\n")
			r.must(os.Chmod(join(venv, "bin/tool"), 0o755))
			runsFrom := func(root string) {
				output, err := r.shell(nil, ". '"+root+"/.venv/bin/activate' && tool")
				r.equal("error", err, nil)
				r.equal("output", output, root+"/.venv "+root+"/src/app/__init__.py")
			}

			runsFrom(r.project) // this leaves bytecode that names the project
			r.copy(".venv/")
			runsFrom(r.tree)
			r.renameTree("data/two")
			r.copy(".venv/")
			runsFrom(r.tree)
			r.equal("discarded", len(r.discarded), 0)
		})
	}
}

func TestSyntaxErrorInTheTreeFailsDespiteAnEditableInstall(t *testing.T) {
	for name, install := range editableInstalls {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.write(r.project, "src/app/__init__.py", "")
			r.write(r.tree, "src/app/__init__.py", "def broken(")
			// The second lies in the project but was not copied, as when it exceeds the limit.
			for _, venv := range []string{join(r.base, "venv"), join(r.project, ".venv")} {
				install(r, r.makeVenv(venv), join(r.project, "src"))
				path := "PATH=" + venv + "/bin"
				for _, env := range [][]string{{path}, {path, "VIRTUAL_ENV=" + venv}} {
					_, err := r.shell(env, "python3 -c 'import app'")
					r.equal("error with the user's environment", err, nil)
					output, err := r.shell(Environment(env, r.project, r.tree), "python3 -c 'import app'")
					if err == nil || !strings.Contains(output, "SyntaxError") {
						t.Errorf("with %q: got %v: %s", env, err, output)
					}
				}
			}
		})
	}
}

func TestAPathWithAQuoteIsRewrittenAsScriptsSpellIt(t *testing.T) {
	r := newRelocation("/src/it's", "/trees/one", folder{path: ".venv", source: "/src/it's/.venv"})
	got := string(r.rewrite([]byte(`A='/src/it'"'"'s/.venv' B='/src/it'\''s' C = '/src/it\'s/pkg'`)))
	if want := `A='/trees/one/.venv' B='/trees/one' C = '/trees/one/pkg'`; got != want {
		t.Errorf("got %s", got)
	}
}
