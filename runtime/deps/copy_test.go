package deps

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"meltemi/internal/fspath"
)

func TestOnlyDependencyFoldersAreCopied(t *testing.T) {
	r := newRig(t)
	r.files(r.project, "web/node_modules/a", "vendor/bundle/b", "vendor/tracked", ".pnp.cjs", "dist/c", "env/d",
		".env/pyvenv.cfg", ".env/lib/e", "target/f", "rust/Cargo.toml", "rust/target/g", "gone/node_modules/h", "Pods")
	r.files(r.tree, "web/package.json", "rust/Cargo.toml")
	r.copy("web/node_modules/", "vendor/bundle/", ".pnp.cjs", "dist/", "env/", ".env/pyvenv.cfg", ".env/lib/",
		"target/", "rust/target/", "gone/node_modules/", "Pods", "../node_modules/")

	r.equal("paths", r.have.Paths(),
		[]string{".env/lib", ".env/pyvenv.cfg", ".pnp.cjs", "rust/target", "vendor/bundle", "web/node_modules"})
	r.equal("files", r.have.Files(), 6)
	r.equal("notices", len(r.have.Notices()), 0)
	r.holds("vendor/bundle/b", "vendor/bundle/b")
	r.lacks("vendor/tracked", "dist", "env", "target", "gone", "Pods")
}

func TestCopiesAreIndependentAndKeepModesAndTimes(t *testing.T) {
	r := newRig(t)
	r.files(r.project, "Cargo.toml", "target/locked/tool", "node_modules/newer")
	built := time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
	for _, name := range []string{"target/locked/tool", "target/locked"} {
		r.must(os.Chtimes(join(r.project, name), built, built))
		r.must(os.Chmod(join(r.project, name), 0o555))
	}
	t.Cleanup(func() {
		r.must(os.Chmod(join(r.project, "target/locked"), 0o755))
		r.must(os.Chmod(join(r.tree, "target/locked"), 0o755))
	})
	r.copy("target/", "node_modules/")

	for _, name := range []string{"target/locked/tool", "target/locked"} {
		info, err := os.Stat(join(r.tree, name))
		r.must(err)
		r.equal("mode of "+name, info.Mode().Perm(), fs.FileMode(0o555))
		r.equal("time of "+name, info.ModTime().UTC(), built)
	}
	r.equal("newest output", r.have.NewestOutput().UTC(), built)
	r.write(r.tree, "node_modules/newer", "the agent's")
	r.equal("the user's file", readText(join(r.project, "node_modules/newer")), "node_modules/newer")
}

func TestOnlyChangedFoldersAreCopiedAgain(t *testing.T) {
	const file = "node_modules/a/b/file"
	changes := map[string]func(name string) error{
		"size":    func(name string) error { return os.Truncate(name, 1) },
		"mode":    func(name string) error { return os.Chmod(name, 0o755) },
		"time":    func(name string) error { return os.Chtimes(name, time.Time{}, time.Unix(1, 0)) },
		"name":    func(name string) error { return os.Rename(name, name+"2") },
		"removal": os.Remove,
	}
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.files(r.project, file, "vendor/kept")
			r.copy("node_modules/", "vendor/")
			r.write(r.tree, "vendor/kept", "marked")
			r.must(change(join(r.project, file)))
			r.copy("node_modules/", "vendor/")

			r.equal("discarded", r.discarded, []string{"node_modules"})
			r.holds("vendor/kept", "marked")
			want, _ := readItem(join(r.project, file))
			got, _ := readItem(join(r.tree, file))
			r.equal("the copy", got, want)
		})
	}
}

func TestVanishedFoldersAreDiscardedAndLostCopiesRestored(t *testing.T) {
	r := newRig(t)
	r.files(r.project, ".venv/pyvenv.cfg", ".venv/lib/a", "vendor/b")
	r.copy(".venv/pyvenv.cfg", ".venv/lib/", "vendor/")
	r.must(os.RemoveAll(join(r.project, ".venv")))
	r.must(os.RemoveAll(join(r.tree, "vendor")))
	r.copy("vendor/")

	r.lacks(".venv")
	r.holds("vendor/b", "vendor/b")
}

func TestCopyOfAFolderThatBecameTrackedIsNotDiscarded(t *testing.T) {
	r := newRig(t)
	r.files(r.project, "vendor/a")
	r.copy("vendor/")
	_, err := r.survey().Copy(t.Context(), r.tree, r.have, ample, r.discard)

	r.equal("refused", errors.Is(err, ErrNoLongerIgnored), true)
	r.holds("vendor/a", "vendor/a")
}

func TestHooksComeWhateverTheLimit(t *testing.T) {
	for _, ignored := range [][]string{{".husky/_/h", ".husky/_/pre-commit"}, {".husky/_/"}, {".husky/"}} {
		r := newRig(t)
		r.hooks = "./.husky/_/"
		r.limit = 0
		r.files(r.project, ".husky/_/h", ".husky/_/pre-commit", "node_modules/a")
		r.copy(append(ignored, "node_modules/")...)

		r.holds(".husky/_/pre-commit", ".husky/_/pre-commit")
		r.lacks("node_modules")
		r.equal("notices", len(r.have.Notices()), 0)
	}
}

func TestHooksInsideADependencyComeWithIt(t *testing.T) {
	r := newRig(t)
	r.hooks = "node_modules/tool/hooks"
	r.files(r.project, "node_modules/tool/hooks/pre-commit", "node_modules/a")
	r.limit = 0
	r.copy("node_modules/")
	r.equal("paths with no room", r.have.Paths(), []string{r.hooks})
	r.limit = ample
	r.copy("node_modules/")
	r.equal("paths with room", r.have.Paths(), []string{"node_modules"})
	r.equal("files", r.have.Files(), 2)
}

func TestSmallestFoldersFillTheLimit(t *testing.T) {
	r := newRig(t)
	useClone(t, func(*os.File, string) error { return errors.ErrUnsupported })
	r.write(r.project, "node_modules/a", strings.Repeat("x", 3<<19))
	r.write(r.project, "vendor/b", strings.Repeat("x", 1<<20))
	r.limit = 2 << 20
	for range 2 { // a kept folder takes its room too
		r.copy("node_modules/", "vendor/")
		r.equal("paths", r.have.Paths(), []string{"vendor"})
		r.lacks("node_modules")
		r.equal("notices", r.have.Notices(), []string{"node_modules (1.5 MB) was not copied to the session because " +
			"it exceeds what smaller folders left of the limit of 2 MB: raise `copy-limit-mb` under [sessions] " +
			"in config.toml, or install it with `setup` under [project]."})
	}
	r.limit = 1
	r.copy("node_modules/", "vendor/")
	r.lacks("vendor")
	r.equal("notices", len(r.have.Notices()), 2)
}

func TestClonedBytesDoNotCount(t *testing.T) {
	r := newRig(t)
	useClone(t, func(source *os.File, target string) error {
		if strings.HasSuffix(target, "other-disk") {
			return errors.ErrUnsupported
		}
		content, err := io.ReadAll(source)
		return errors.Join(err, os.WriteFile(target, content, 0o600))
	})
	r.files(r.project, "node_modules/a", "vendor/a", "vendor/other-disk")
	r.limit = 1
	r.copy("node_modules/", "vendor/")

	names, err := fspath.Names(r.tree)
	r.must(err)
	r.equal("the tree", names, []string{"node_modules"})
	r.holds("node_modules/a", "node_modules/a")
	r.equal("notices", len(r.have.Notices()), 1)
}

func TestAbsurdFolderIsNotMeasuredToItsEnd(t *testing.T) {
	r := newRig(t)
	r.files(r.project, "vendor/sparse", "vendor/deeper/unseen")
	r.must(os.Truncate(join(r.project, "vendor/sparse"), 2*absurdBytes))
	r.copy("vendor/")

	r.lacks("vendor")
	const want = "vendor (at least 32768 MB in 3 files) was not copied to the session because it exceeds the limit"
	if notices := r.have.Notices(); len(notices) != 1 || !strings.HasPrefix(notices[0], want) {
		t.Errorf("notices: %q", notices)
	}
}

func TestSecretsStayBehind(t *testing.T) {
	r := newRig(t)
	secrets := []string{".env", ".env.local", ".npmrc", "ID_RSA", ".aws/config", "prod.env", "a.tfstate", ".env.d/a/b"}
	for _, name := range secrets {
		r.files(r.project, "vendor/"+name)
	}
	r.write(r.project, "vendor/server.pem", "-----BEGIN RSA PRIVATE KEY-----")
	r.write(r.project, "vendor/store.p12", "\x30\x82\x00")
	r.write(r.project, "vendor/certifi/cacert.pem", "-----BEGIN CERTIFICATE-----")
	r.files(r.project, "vendor/.env.example", "Pods/.env")
	r.copy("vendor/", "Pods/.env")

	r.holds("vendor/certifi/cacert.pem", "-----BEGIN CERTIFICATE-----")
	r.holds("vendor/.env.example", "vendor/.env.example")
	r.equal("files", r.have.Files(), 2)
	r.equal("paths", r.have.Paths(), []string{"vendor"})
	r.lacks("vendor/server.pem", "vendor/store.p12", "vendor/.aws", "vendor/.env", "Pods/.env")
}

func TestLinksNeverLeadToTheProject(t *testing.T) {
	r := newRig(t)
	r.files(r.project, "packages/lib/a")
	r.link(r.base, "global/lib", join(r.project, "packages/lib"))
	links := []struct{ name, original, want string }{
		{"workspace", "../packages/lib", "../packages/lib"},
		{"absolute", join(r.project, "packages/lib"), "../packages/lib"},
		{"out-and-back", "../../app/packages/lib", "../packages/lib"},
		{"through-another", join(r.base, "global/lib"), "../packages/lib"},
		{"project", r.project, ".."},
		{"sibling", "../../app-lib", r.project + "-lib"},
		{"system", "/no/such/python3", "/no/such/python3"},
	}
	for _, link := range links {
		r.link(r.project, "node_modules/"+link.name, link.original)
	}
	r.copy("node_modules/")
	for _, link := range links {
		got, err := os.Readlink(join(r.tree, "node_modules/"+link.name))
		r.must(err)
		r.equal(link.name, got, link.want)
	}
}

func TestLinkedFolderIsCopiedByContent(t *testing.T) {
	r := newRig(t)
	store := join(r.base, "store")
	r.write(store, ".bin/tool", "exec "+store+"/a")
	r.write(store, "a", "the user's")
	r.link(store, "b", join(store, "a"))
	r.link(r.project, "node_modules", store)
	r.link(r.project, "vendor", ".")
	r.copy("node_modules", "vendor")

	r.write(r.tree, "node_modules/b", "the agent's")
	r.holds("node_modules/a", "the agent's")
	r.equal("the user's file", readText(join(store, "a")), "the user's")
	r.holds("node_modules/.bin/tool", "exec "+r.tree+"/node_modules/a")
	r.lacks("vendor")
}

func TestCheckoutIsNeverOverwrittenNorItsLinksFollowed(t *testing.T) {
	r := newRig(t)
	elsewhere := join(r.base, "elsewhere")
	r.files(elsewhere, "node_modules/precious")
	r.files(r.project, "web/node_modules/a", "vendor/bundle/b", "Pods/c")
	r.files(r.tree, "web/package.json")
	r.write(r.tree, "Pods/c", "tracked")
	r.link(r.tree, "vendor", elsewhere)
	ignored := []string{"web/node_modules/", "vendor/bundle/", "Pods/"}
	r.copy(ignored...)
	r.equal("paths", r.have.Paths(), []string{"web/node_modules"})

	r.must(os.RemoveAll(join(r.tree, "web")))
	r.link(r.tree, "web", elsewhere)
	r.files(r.project, "web/node_modules/new")
	r.copy(ignored...)

	r.equal("discarded", len(r.discarded), 0)
	r.equal("items behind the links", len(readFolder(elsewhere))+len(readFolder(join(elsewhere, "node_modules"))), 2)
	r.holds("Pods/c", "tracked")
}

func TestWhatCannotBeReadIsPassedOver(t *testing.T) {
	r := newRig(t)
	r.files(r.project, "vendor/stays", "vendor/vanishes", "vendor/unreadable")
	r.must(os.Chmod(join(r.project, "vendor/unreadable"), 0))
	t.Chdir(r.project) // a socket's path must be short
	socket, err := net.Listen("unix", "vendor/socket")
	r.must(err)
	defer func() { r.must(socket.Close()) }()
	found := r.survey("vendor/")
	r.must(os.Remove(join(r.project, "vendor/vanishes")))
	r.copyFound(found)

	r.holds("vendor/stays", "vendor/stays")
	r.lacks("vendor/vanishes", "vendor/socket")
	if os.Getuid() != 0 {
		r.lacks("vendor/unreadable")
	}
}

func TestScriptsNameTheTreeAlsoAfterARename(t *testing.T) {
	r := newRig(t)
	shim := func(root string) string {
		return `NODE_PATH="` + root + `/a:` + root + `" file://` + root + " " + r.project + "-old /mnt" + r.project
	}
	r.write(r.project, "node_modules/.bin/tool", shim(r.project))
	r.write(r.project, "node_modules/.bin/binary", "\x00 "+r.project)
	r.copy("node_modules/")
	r.holds("node_modules/.bin/tool", shim(r.tree))
	r.holds("node_modules/.bin/binary", "\x00 "+r.project)

	r.renameTree("data/renamed")
	r.copy("node_modules/")
	r.holds("node_modules/.bin/tool", shim(r.tree))
	r.equal("discarded", len(r.discarded), 0)
}

func TestCancellingStopsSurveyAndCopy(t *testing.T) {
	r := newRig(t)
	r.files(r.project, "vendor/a")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Survey(ctx, r.project, []string{"vendor/"}, "")
	r.equal("Survey's error", err, context.Canceled)
	_, err = r.survey("vendor/").Copy(ctx, r.tree, Copies{}, ample, r.discard)
	r.equal("Copy's error", err, context.Canceled)
	r.lacks("vendor")
}
