// Release builds the archives: the binary with its completions, man page, manual, changelog and examples.
// Run it from the repository's root:
//
//	go run ./tools/release [-version 1.2.3] [-out dist] [OS/ARCH...]
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"meltemi/commands"
	"meltemi/commands/view"
	"meltemi/internal/version"
	"meltemi/tools/reference"
)

var (
	number = flag.String("version", version.Number, "the release's number")
	out    = flag.String("out", "dist", "the folder to write to")
)

func main() {
	flag.Parse()
	targets := flag.Args()
	if len(targets) == 0 {
		targets = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64"}
	}
	if err := release(targets); err != nil {
		log.Fatal(err)
	}
}

func release(targets []string) error {
	if err := os.MkdirAll(*out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, target := range targets {
		name, archive, err := build(target)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		if err := os.WriteFile(filepath.Join(*out, name), archive, 0o644); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(*out, name))
	}
	return os.WriteFile(filepath.Join(*out, "SHA256SUMS"), sums, 0o644)
}

// build returns one platform's archive, which unpacks to a folder laid out like /usr/local.
func build(target string) (name string, archive []byte, err error) {
	goos, goarch, _ := strings.Cut(target, "/")
	name = fmt.Sprintf("meltemi-%s-%s-%s", *number, goos, goarch)
	stage, err := os.MkdirTemp("", "meltemi-release")
	if err != nil {
		return "", nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(stage)) }()
	root := filepath.Join(stage, name)
	compile := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w -X meltemi/internal/version.Number="+*number,
		"-o", filepath.Join(root, "bin")+"/", ".")
	compile.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	compile.Stderr = os.Stderr
	if err := errors.Join(compile.Run(), addShared(filepath.Join(root, "share"))); err != nil {
		return "", nil, err
	}
	var packed bytes.Buffer
	if goos == "windows" {
		w := zip.NewWriter(&packed)
		err = errors.Join(w.AddFS(os.DirFS(stage)), w.Close())
		return name + ".zip", packed.Bytes(), err
	}
	compressed := gzip.NewWriter(&packed)
	w := tar.NewWriter(compressed)
	err = errors.Join(w.AddFS(os.DirFS(stage)), w.Close(), compressed.Close())
	return name + ".tar.gz", packed.Bytes(), err
}

func addShared(share string) error {
	readme, err := os.ReadFile("README.md")
	if err != nil {
		return err
	}
	changelog, err := os.ReadFile("CHANGELOG.md")
	if err != nil {
		return err
	}
	appArmor, err := os.ReadFile("runtime/sandbox/meltemi.apparmor")
	if err != nil {
		return err
	}
	for path, content := range map[string][]byte{
		"meltemi/meltemi.apparmor":               appArmor,
		"man/man1/meltemi.1":                     reference.Man(*number),
		"bash-completion/completions/meltemi":    completion("bash"),
		"zsh/site-functions/_meltemi":            completion("zsh"),
		"fish/vendor_completions.d/meltemi.fish": completion("fish"),
		"doc/meltemi/README.md":                  readme,
		"doc/meltemi/CHANGELOG.md":               changelog,
	} {
		path = filepath.Join(share, path)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), fs.ModePerm), os.WriteFile(path, content, 0o644))
		if err != nil {
			return err
		}
	}
	return errors.Join(
		os.CopyFS(filepath.Join(share, "doc/meltemi/docs"), os.DirFS("docs")),
		os.CopyFS(filepath.Join(share, "doc/meltemi/examples"), os.DirFS("examples")))
}

func completion(shell string) []byte {
	var script bytes.Buffer
	call := commands.Call{
		App:     &commands.App{},
		Console: &commands.Console{Out: &view.Stream{To: &script}, Err: &view.Stream{To: os.Stderr}},
	}
	call.Execute([]string{"completion", shell})
	return script.Bytes()
}
