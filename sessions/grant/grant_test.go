//go:build unix

package grant

import "testing"

func TestParse(t *testing.T) {
	where := Where{Home: "/no-home", Dir: "/no-project/app"}
	for text, want := range map[string]Thing{
		"~/data/": "/no-home/data", "../lib": "/no-project/lib", "write:~/out": "write:/no-home/out",
		":05432": ":5432", "localhost:5432": ":5432", "http://127.0.0.1:8080/x": ":8080", "[::1]:80": ":80",
		"API.Example.com.": "api.example.com", "https://example.com:8443/a": "example.com",
		"*.example.com": "*.example.com",
		"10.0.0.1":      "10.0.0.1", "fd00::1": "host:fd00::1", "host:intranet": "host:intranet",
		"env:MY_KEY": "env:MY_KEY", "docker": "docker",
		"": "", "dokcer": "", "data/file.csv": "", "localhost": "", "127.0.0.1": "", ":0": "", ":70000": "", "env:": "",
		"env:A=b": "", "write:example.com": "", "example.com/a": "", "a b.com": "",
	} {
		got, err := where.Parse(text)
		if got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q and %v, want %q", text, got, err, want)
		}
		if again, _ := where.Parse(string(got)); again != got {
			t.Errorf("%q is read back as %q", got, again)
		}
	}
}

func TestCovers(t *testing.T) {
	held := Set{"write:/a/b", "*.example.com", "example.org", ":80"}
	for thing, want := range map[Thing]bool{
		"write:/a/b/c": true, "write:/a/bc": false, "write:/a": false,
		"api.example.com": true, "example.com": false, "api.example.org": false, ":80": true, ":8080": false,
	} {
		if held.Covers(thing) != want {
			t.Errorf("%s: want %v", thing, want)
		}
	}
}
