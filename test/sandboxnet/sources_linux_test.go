package sandboxnet

import (
	"archive/tar"
	"compress/gzip"
	"fmt"
	"net/http"
	"testing"
)

func TestPackageSourcesAreTheUsers(t *testing.T) {
	u := newUser(t)
	site := u.site(publicAddress)
	private := u.site(privateAddress)
	other := u.site(privateAddress)
	local := u.site("127.0.0.1")
	u.Write("../bin/npm", "#!/bin/sh\nsed -n s/registry=//p .npmrc 2>/dev/null\necho https://one.test/\n")
	u.Write("../bin/go", "#!/bin/sh\necho http://intranet.test"+private.port+",direct\necho sub.one.test\n")
	u.Write("../home/.npmrc",
		"@mine:registry=http://localhost"+local.port+"/\ninit-author-url=https://three.test\n")
	u.Write(".npmrc", "registry=https://two.test/\n")
	u.Git("add", "-A")
	u.Git("commit", "-qm", "registry")
	u.open("a")
	u.direct("a", no, "run probe get one.test"+site.port+" sub.one.test"+site.port+" intranet.test"+private.port+
		" localhost"+local.port).asks()
	u.direct("a", no, "run probe get two.test"+site.port+" three.test"+site.port+" "+privateAddress+other.port).
		asks("two.test", "three.test", privateAddress)
	u.direct("a", no, "run probe get intranet.test"+other.port).asks().prints("403")
	u.wantHits(site, 2)
	u.wantHits(private, 1)
	u.wantHits(local, 1)
}

func TestNpmInstallsFromTheUsersRegistryUnasked(t *testing.T) {
	for host, address := range map[string]string{"localhost": "127.0.0.1", "intranet.test": privateAddress} {
		t.Run(host, func(t *testing.T) {
			u := newUser(t)
			u.install("node")
			u.install("npm")
			registry := u.serve(address+":0", http.HandlerFunc(serveOnePackage))
			u.Write("../home/.npmrc", "registry=http://"+host+registry.port+"/\n")
			u.Write("package.json", `{"dependencies": {"tiny": "1.0.0"}}`)
			u.open("a")
			u.direct("a", no, "run npm install && cat node_modules/tiny/package.json").asks().prints("arrived")
		})
	}
}

func serveOnePackage(w http.ResponseWriter, r *http.Request) {
	const manifest = `{"name": "tiny", "version": "1.0.0", "description": "arrived"}`
	switch r.URL.Path {
	case "/tiny":
		fmt.Fprintf(w, `{"name": "tiny", "versions": {"1.0.0":
			{"name": "tiny", "version": "1.0.0", "dist": {"tarball": "http://%s/tiny.tgz"}}}}`, r.Host)
	case "/tiny.tgz":
		zipped := gzip.NewWriter(w)
		archive := tar.NewWriter(zipped)
		_ = archive.WriteHeader(&tar.Header{Name: "package/package.json", Mode: 0o644, Size: int64(len(manifest))})
		fmt.Fprint(archive, manifest)
		_ = archive.Close()
		_ = zipped.Close()
	default:
		http.NotFound(w, r)
	}
}
